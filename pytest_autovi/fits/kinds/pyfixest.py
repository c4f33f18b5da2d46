"""pyfixest's `feols`, whose fixed effects are absorbed."""

from typing import Any

import numpy as np

from pytest_autovi.data.frames import columns_of
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit, Regression
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.views.arrangement import Arrangement, codes_of


def in_sample(model: Any) -> Fit:
    if model._lean or not model._store_data or model._weights_type == "fweights":
        raise CannotCheck(
            "This feols fit kept no rows (lean=True or store_data=False), or has frequency "
            "weights. Refit it without those, or check its predictions on held-out rows."
        )
    data, names = model._data.reset_index(drop=True), [str(name) for name in model._coefnames]
    n, dropped = len(data), np.array(sorted(model._na_index), np.intp)
    kept = np.delete(np.arange(n + len(dropped)), dropped)
    rows = Rows(n + len(dropped), kept, dropped=len(dropped), relabelled=data)
    y, resid = model._Y_untransformed.to_numpy(np.float64).ravel(), np.ravel(model.resid())
    weights = np.ravel(model._weights) if model._has_weights else None
    root = np.ones(n) if weights is None else np.sqrt(weights)
    effects = model._fe if model._has_fixef else data[[]]
    within = np.asarray(model._X).reshape(n, -1) / root[:, None]
    design = Design(
        within,
        None if weights is None else root,
        tuple(codes_of(codes.to_numpy()) for _, codes in effects.items()),
        dict(zip(names, np.ravel(model._beta_hat).tolist(), strict=True)),
    )
    used = stored.columns_used(names, data)
    return least_squares_fit(
        y - resid,
        resid * root,
        design,
        y=y,
        X={name: data[name] for name in used},
        weights=weights,
        name="feols",
        regression=Regression(model.se) if names else None,
        target=model._depvar,
        unit="residual" if weights is None else "weighted residual",
        rows=rows,
        **_declared(model, data),
    )


def held_out(model: Any, X: Any, y: Any, family: str | None) -> Fit:
    if hasattr(model, "_data"):
        fitted = model._Y_untransformed.to_numpy(np.float64)
        new_rows.require_same_scale(model._depvar, dict(model._data.items()), fitted, X, y)
    predictions, columns = new_rows.predicted(model, X), dict(columns_of(X) or ())
    features = {k: columns[k] for k in stored.columns_used(list(model._coefnames), columns)}
    claims = _declared(model, None)
    chosen = Family.named(family) if family else None
    return predictions_fit(y, predictions, features, chosen, "feols, held out", **claims)


def _declared(model: Any, data: Any) -> dict[str, Any]:
    """Without `data`, the arrangement is left for the caller to give."""
    kind = model._vcov_type_detail
    if model._vcov_type in ("iid", ""):  # a model of effects alone has no standard errors
        return {}
    if model._vcov_type == "hetero":
        return stored.robust_errors(kind)
    if data is None:
        return stored.robust_errors(kind, Arrangement())
    if model._is_clustered:
        labels = [data[name].factorize(sort=True)[0] for name in model._clustervar]
        return stored.robust_errors(kind, stored.clustered(np.column_stack(labels)))
    panel = data[model._panel_id] if model._panel_id and kind != "DK" else None
    return stored.robust_errors(
        kind, Arrangement.of(Rows(len(data)), data[model._time_id], panel, None)
    )
