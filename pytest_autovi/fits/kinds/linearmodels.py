"""linearmodels' `PanelOLS`, whose entity and time effects are absorbed."""

from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.frames import by_name
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit, Regression
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.views.arrangement import Arrangement, codes_of


def in_sample(results: Any) -> Fit:
    model, params = results.model, results.params
    entities, times = (
        codes_of(ids.ravel()) for ids in (model.exog.entity_ids, model.exog.time_ids)
    )
    absorbed = [entities] if model.entity_effects else []
    absorbed += [times] if model.time_effects else []
    if model.other_effects:
        absorbed += map(codes_of, model._other_effect_cats.values2d.T)
    y, resid = model.dependent.values2d[:, 0], results.idiosyncratic.to_numpy()[:, 0]
    weights = model.weights.values2d[:, 0]
    root = np.sqrt(weights) if np.ptp(weights) else None
    exog, given = model.exog.dataframe[params.index], len(model.not_null)
    kept = np.flatnonzero(model.not_null)
    rows = Rows(given, kept if len(kept) == len(y) else None, exog.index, given - len(y))
    return least_squares_fit(
        y - resid,
        resid if root is None else resid * root,
        Design(exog.to_numpy(np.float64), root, tuple(absorbed), params.to_dict()),
        y=y,
        X=stored.predictors({str(k): v.to_numpy() for k, v in exog.items()}, {}, rows),
        weights=None if root is None else weights,
        name="PanelOLS",
        regression=Regression(lambda: results.std_errors),
        target=str(model.dependent.vars[0]),
        unit="residual" if root is None else "weighted residual",
        rows=rows,
        **_declared(results, Arrangement(time=times * 1.0, groups=entities, groups_name="entity")),
    )


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    """New rows of the same entities, indexed by entity and time."""
    model, names = results.model, list(results.params.index)
    if model.time_effects or model.other_effects:
        raise CannotCheck("New rows have no time effects yet. Check this PanelOLS in sample.")
    if not isinstance(X, pd.DataFrame) or X.index.nlevels != 2:
        raise CannotCheck("X must be a frame whose index holds the entity and the time.")
    by_formula = {"data": X} if model.formula else {"exog": by_name(X, names).set_axis(X.index)}
    new_rows.require_same_scale(model.dependent.vars[0], {}, model.dependent.values2d, X, y)
    effects = results.estimated_effects.iloc[:, 0].groupby(level=0).mean()
    predictions = results.predict(**by_formula).iloc[:, 0].reindex(X.index)
    predictions += effects.reindex(X.index.get_level_values(0)).to_numpy()
    # An entity's rows share the error in its estimated effect.
    claims = stored.robust_errors("entity-effects", Arrangement())
    chosen, features = (
        Family.named(family) if family else None,
        X[stored.columns_used(names, dict(X))],
    )
    fit = predictions_fit(y, predictions, features, chosen, "PanelOLS, held out", **claims)
    return fit.arranged(Arrangement(groups=codes_of(fit.rows.labels.codes[0])))


def _declared(results: Any, panel: Arrangement) -> dict[str, Any]:
    kind = results._cov_type
    if kind == "Unadjusted":
        return {"arrangement": panel}
    if kind == "Driscoll-Kraay":
        return stored.robust_errors(kind, Arrangement(time=panel.time))
    clusters = getattr(results._deferred_cov.__self__, "_clusters", None)
    if kind == "Robust" or (clusters is not None and len(np.unique(clusters)) == len(clusters)):
        return {**stored.robust_errors(kind), "arrangement": panel}
    by_entity = Arrangement(groups=panel.groups)
    return stored.robust_errors(kind, by_entity if clusters is None else stored.clustered(clusters))
