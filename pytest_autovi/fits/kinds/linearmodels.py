"""linearmodels' panel models. Entity and time effects are absorbed, whitened or differenced."""

from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.frames import by_name
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit, Regression
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import DEPENDENCE, HETEROSKEDASTICITY
from pytest_autovi.views.arrangement import Arrangement, codes_of


def in_sample(results: Any) -> Fit:
    model, params = results.model, results.params
    entities, times = (
        codes_of(ids.ravel()) for ids in (model.exog.entity_ids, model.exog.time_ids)
    )
    name, exog = type(model).__name__, model.exog.dataframe[params.index]
    y, weights = model.dependent.values2d[:, 0], model.weights.values2d[:, 0]
    given, kept = len(model.not_null), np.flatnonzero(model.not_null)
    rows = Rows(given, kept if len(kept) == len(y) else None, exog.index, given - len(y))
    panel = Arrangement(time=times * 1.0, groups=entities, groups_name="entity")
    X = stored.predictors({str(k): v.to_numpy() for k, v in exog.items()}, {}, rows)
    fields = {"X": X, "rows": rows, **_declared(results, panel)}
    fields |= {"name": name, "target": str(model.dependent.vars[0])}

    clustered = Fact("for_dependence", "cov_type='clustered', with cluster_entity=True")
    fields["remedies"] = {
        DEPENDENCE: clustered,
        HETEROSKEDASTICITY: Fact("weigh", "cov_type='robust'"),
    }

    if name in ("RandomEffects", "FirstDifferenceOLS"):
        last_step, fitted = results._deferred_cov.__self__, exog.to_numpy() @ params.to_numpy()
        resid = last_step._y[:, 0] - last_step._x @ params.to_numpy()
        if name == "FirstDifferenceOLS":  # each difference stands with its later row
            later = exog.index.get_indexer(results.resids.index)
            fields |= _declared(results, panel.take(later))
            fields |= {"rows": rows.take(later), "X": {k: v.take(later) for k, v in X.items()}}
            y, fitted = y[later], y[later] - results.resids.to_numpy()
            fields["axis"] = last_step._x @ params.to_numpy()
        design = Design(last_step._x, coefficients=params.to_dict())
        return least_squares_fit(fitted, resid, design, y=y, unit="whitened residual", **fields)

    absorbed = [entities] if getattr(model, "entity_effects", False) else []
    absorbed += [times] if getattr(model, "time_effects", False) else []
    if getattr(model, "other_effects", False):
        absorbed += map(codes_of, model._other_effect_cats.values2d.T)
    resid, root = (
        results.idiosyncratic.to_numpy()[:, 0],
        np.sqrt(weights) if np.ptp(weights) else None,
    )
    return least_squares_fit(
        y - resid,
        resid if root is None else resid * root,
        Design(exog.to_numpy(np.float64), root, tuple(absorbed), params.to_dict()),
        y=y,
        weights=None if root is None else weights,
        regression=Regression(lambda: results.std_errors),
        unit="residual" if root is None else "weighted residual",
        **fields,
    )


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    """New rows, indexed by entity and time. Only fixed effects need the entities to be known."""
    model, names = results.model, list(results.params.index)
    name = type(model).__name__
    if name == "FirstDifferenceOLS" or any(
        getattr(model, k, 0) for k in ("time_effects", "other_effects")
    ):
        raise CannotCheck(f"This {name} can't predict new rows' levels. Check it in sample.")
    if not isinstance(X, pd.DataFrame) or X.index.nlevels != 2:
        raise CannotCheck("X must be a frame whose index holds the entity and the time.")
    by_formula = {"data": X} if model.formula else {"exog": by_name(X, names).set_axis(X.index)}
    new_rows.require_same_scale(model.dependent.vars[0], {}, model.dependent.values2d, X, y)
    effects = results.estimated_effects.iloc[:, 0].fillna(0).groupby(level=0).mean()
    predictions = results.predict(**by_formula).iloc[:, 0].reindex(X.index)
    effects = effects.reindex(X.index.get_level_values(0))
    predictions += (
        effects if getattr(model, "entity_effects", False) else effects.fillna(0)
    ).to_numpy()
    # An entity's rows share the error in its estimated effect.
    claims = stored.robust_errors("entity-effects", Arrangement())
    chosen, features = (
        Family.named(family) if family else None,
        X[stored.columns_used(names, dict(X))],
    )
    fit = predictions_fit(y, predictions, features, chosen, f"{name}, held out", **claims)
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
