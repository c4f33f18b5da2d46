"""pyfixest's `feols`, with instruments or without, and `fepois`. Fixed effects are absorbed."""

from typing import Any

import numpy as np

from pytest_autovi.data.frames import columns_of
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.counts import is_whole
from pytest_autovi.fits.families import Family, Poisson
from pytest_autovi.fits.fit import Fit, Regression
from pytest_autovi.fits.kinds import glm, instruments, new_rows, stored
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import DISPERSION, SPREAD_AND_SHAPE
from pytest_autovi.views.arrangement import Arrangement, codes_of


def in_sample(model: Any) -> Fit:
    if model._lean or not model._store_data or model._weights_type == "fweights":
        raise CannotCheck(
            "This fit kept no rows (lean=True or store_data=False), or has frequency weights. "
            "Refit it without those."
        )
    data, names = model._data.reset_index(drop=True), [str(name) for name in model._coefnames]
    n, dropped = len(data), np.array(sorted(model._na_index), np.intp)
    kept = np.delete(np.arange(n + len(dropped)), dropped)
    if len(separated := np.asarray(model.na_index if model._method == "fepois" else [], np.intp)):
        dropped = np.union1d(dropped, separated)  # fepois drops groups that have only zeros
        kept = np.delete(np.arange(n + len(dropped)), dropped)
    rows = Rows(n + len(dropped), kept, dropped=len(dropped), relabelled=data)
    y, params = model._Y_untransformed.to_numpy(np.float64).ravel(), np.ravel(model._beta_hat)
    weights = np.ravel(model._weights) if model._has_weights else np.ones(n)
    root = np.sqrt(weights) if model._has_weights else None
    absorbed = (
        tuple(map(codes_of, np.asarray(model._fe).reshape(n, -1).T)) if model._has_fixef else ()
    )
    coefficients = dict(zip(names, params.tolist(), strict=True))
    viewed = [str(name) for name in model._coefnames_z] if model._is_iv else names
    X = {name: data[name] for name in stored.columns_used(viewed, data)}
    fields = {"X": X, "rows": rows, "target": model._depvar, **_declared(model, data)}

    def unweighted(matrix: Any, weights: Any) -> Any:
        return np.asarray(matrix).reshape(n, -1) / np.sqrt(weights)[:, None]

    if model._method == "fepois":
        mu = np.ravel(model._Y_hat_response)
        y = mu + np.ravel(model._u_hat_response)
        y = np.rint(y) if is_whole(y, 1) else y.clip(0)
        design = Design(
            unweighted(model._X, np.ravel(model._irls_weights)), mu, absorbed, coefficients
        )
        if not is_whole(y * weights):
            fields["allow"] = fields.get("allow", frozenset()) | SPREAD_AND_SHAPE
        fields["regression"] = Regression(model.se, np.log(mu), lambda v: (np.exp(v),) * 2)
        fields["remedies"] = {DISPERSION: Fact("weigh", "robust standard errors (vcov='hetero')")}
        return glm.mean_fit(y, mu, Poisson(), weights, design, name="fepois", **fields)
    resid, within = np.ravel(model.resid()), unweighted(model._X, weights)
    if model._is_iv:
        Z = Design(unweighted(model._Z, weights), root, absorbed)
        excluded = set(X) - set(stored.columns_used(names, data))
        return instruments.instrumented(
            y, resid, within, Z, params, excluded, name="feols", **fields
        )
    return least_squares_fit(
        y - resid,
        resid * np.sqrt(weights),
        Design(within, root, absorbed, coefficients),
        y=y,
        weights=None if root is None else weights,
        name="feols",
        regression=Regression(model.se) if names else None,
        unit="residual" if root is None else "weighted residual",
        **fields,
    )


def held_out(model: Any, X: Any, y: Any, family: str | None) -> Fit:
    if model._is_iv:
        return instruments.held_out(model, X, y, family)
    if hasattr(model, "_data"):
        fitted = model._Y_untransformed.to_numpy(np.float64)
        new_rows.require_same_scale(model._depvar, dict(model._data.items()), fitted, X, y)
    predictions, columns = new_rows.predicted(model, X, type="response"), dict(columns_of(X) or ())
    features = {k: columns[k] for k in stored.columns_used(list(model._coefnames), columns)}
    claims = _declared(model, None)
    chosen = Family.named(family) if family else None
    return predictions_fit(y, predictions, features, chosen, f"{model._method}, held out", **claims)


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
