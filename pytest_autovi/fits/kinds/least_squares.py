"""OLS, WLS and GLS."""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.facts import Fact
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit, Regression
from pytest_autovi.fits.kinds import stored
from pytest_autovi.nulls.design import Design

_NORMAL = Family()


def in_sample(results: Any) -> Fit:
    model, params = results.model, np.asarray(results.params)
    fields, name = stored.common(results), type(model).__name__
    y, fitted = np.asarray(model.endog, np.float64), model.exog @ params
    design, resid, weights = model.exog if name == "WLS" else model.wexog, y - fitted, None
    if name == "GLS" and np.ndim(model.sigma) == 2:
        # statsmodels whitens by a Cholesky factor, which depends on the order of the rows.
        values, vectors = np.linalg.eigh(model.sigma)
        both = np.column_stack([resid, model.exog])
        whitened = vectors @ (vectors.T @ both / np.sqrt(values)[:, None])
        resid, design = whitened[:, 0], whitened[:, 1:]
    elif name != "OLS":
        resid = model.wendog - model.wexog @ params
    if name == "WLS":
        weights = np.broadcast_to(model.weights, y.shape)
        if not weights.all():
            kept = np.flatnonzero(weights)
            fields = taken(fields, kept)
            fields["notes"] += (Fact("zero_weights", count=len(y) - len(kept)),)
            y, fitted, resid, design, weights = (
                v[kept] for v in (y, fitted, resid, design, weights)
            )
    unit = {"OLS": "residual", "WLS": "weighted residual"}.get(name, "whitened residual")
    root = None if weights is None else np.sqrt(weights)
    design = Design(design, root, coefficients=stored.coefficients(results))
    if name != "GLS":
        fields["regression"] = Regression(lambda: results.bse)
    return least_squares_fit(
        fitted, resid, design, y=y, weights=weights, name=name, unit=unit, **fields
    )


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    from pytest_autovi.fits.kinds import new_rows

    if family and type(results.model).__name__ != "OLS":
        raise new_rows.refuse_for_lack_of(results, "weights", "family=..., weights=...")
    return new_rows.held_out(results, X, y, family)


def taken(fields: dict[str, Any], rows: Ints) -> dict[str, Any]:
    """The fields from `stored.common`, for some of the rows."""
    by_row: dict[str, Any] = {
        key: fields[key].take(rows) for key in ("rows", "arrangement") if key in fields
    }
    return {**fields, **by_row, "X": {name: v.take(rows) for name, v in fields["X"].items()}}


def least_squares_fit(fitted: Floats, resid: Floats, design: Design, **fields: Any) -> Fit:
    """A fit whose `resid` is orthogonal to `design`, both being whitened."""

    def refit(rows: Ints) -> Fit:
        part = design.take(rows)
        return Fit(fitted=fitted[rows], resid=part.solve(resid[rows])[1], design=part)

    return Fit(fitted=fitted, resid=resid, design=design, family=_NORMAL, refit=refit, **fields)
