"""Instrumental variables. The errors go with the fitted values, but not with the instruments."""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.errors import refitted
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import stored
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import HETEROSKEDASTICITY, NON_NORMALITY
from pytest_autovi.views.arrangement import Arrangement

_INVALID = (
    "another look at the instrument {name:name}: either it has an effect of its own, or that of "
    "the endogenous column isn't a straight line"
)


def in_sample(results: Any) -> Fit:
    model, params = results.model, np.asarray(results.params)
    if hasattr(model, "instrument"):  # statsmodels'
        fields, X, Z = stored.common(results), model.exog, np.asarray(model.instrument, np.float64)
        Z = Z.reshape(len(X), -1)
        own = {
            column.tobytes(): name
            for name, column in zip(stored.column_names(model), X.T, strict=True)
        }
        given = model.instrument_names
        given = [f"z{k + 1}" for k in range(Z.shape[1])] if given is None else map(str, given)
        names = [own.get(column.tobytes(), name) for name, column in zip(given, Z.T, strict=True)]
        fields["X"] = stored.predictors(dict(zip(names, Z.T, strict=True)), {}, fields["rows"])
        y, excluded = model.endog, set(names) - set(own.values())
        return instrumented(
            y, y - X @ params, X, Design(Z), params, excluded, name="IV2SLS", **fields
        )

    kept, weights = np.flatnonzero(~model.isnull), model.weights.ndarray[:, 0]
    rows = Rows(len(model.isnull), kept, model.dependent.pandas.index, int(np.sum(model.isnull)))
    columns = dict(zip([*model.exog.cols, *model.instruments.cols], model._z.T, strict=True))
    return instrumented(
        model.dependent.ndarray[:, 0],
        results.resids.to_numpy(),
        model._x,
        Design(model._z, np.sqrt(weights) if np.ptp(weights) else None),
        params,
        set(model.instruments.cols),
        X=stored.predictors(columns, {}, rows),
        name=type(model).__name__,
        target=str(model.dependent.cols[0]),
        rows=rows,
        **_declared(results, len(kept)),
    )


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    raise CannotCheck(
        "An instrumental-variable fit doesn't claim to predict, so it is checked on the rows that "
        "it was fitted to. Leave X and y out."
    )


def instrumented(
    y: Floats,
    resid: Floats,
    exog: Floats,
    Z: Design,
    params: Floats,
    excluded: set[str],
    /,
    **fields: Any,
) -> Fit:
    """`Z` has the exogenous columns and the instruments, which are `excluded` from the model."""
    root = np.ones(len(y)) if Z.scale is None else Z.scale
    explained = exog - Z.projection().residuals(exog.T * root).T / root[:, None]
    design = Design(explained, Z.scale, Z.absorbed)
    remedies = {name: Fact("invalid_instrument", _INVALID, name=name) for name in excluded}
    remedies[HETEROSKEDASTICITY] = Fact("weigh", "robust standard errors")
    fields["allow"] = fields.get("allow", frozenset()) | {NON_NORMALITY}
    fields["notes"] = (*fields.get("notes", ()), Fact("instruments"))
    return Fit(
        fitted=y - resid,
        resid=refitted(resid * root, design),
        y=y,
        design=design,
        family=Family(),
        axis=explained @ params,
        weights=None if Z.scale is None else root**2,
        unit="structural residual",
        remedies=remedies,
        **fields,
    )


def _declared(results: Any, n: int) -> dict[str, Any]:
    kind = str(results.cov_type)
    if (clusters := results.cov_config.get("clusters")) is not None:
        return stored.robust_errors(kind, stored.clustered(np.asarray(clusters)))
    if kind == "kernel":
        return stored.robust_errors("HAC", Arrangement(time=np.arange(float(n))))
    return {} if kind in ("unadjusted", "homoskedastic") else stored.robust_errors(kind)
