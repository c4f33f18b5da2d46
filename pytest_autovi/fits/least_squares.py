"""OLS, WLS and GLS."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.fits import stored
from pytest_autovi.fits.fit import Fit, Origin
from pytest_autovi.fits.variables import Variable


def from_least_squares(results: Any) -> Fit:
    model, params = results.model, np.asarray(results.params)
    rows = stored.stored_rows(model)
    allowed, notes = stored.declared(results)
    X = stored.predictors(model, rows)
    y, fitted = np.asarray(model.endog, np.float64), model.exog @ params
    name = type(model).__name__
    design, resid, weights = model.wexog, y - fitted, None
    if name == "GLS" and np.ndim(model.sigma) == 2:
        # statsmodels whitens by a Cholesky factor, which depends on the order of the rows.
        values, vectors = np.linalg.eigh(model.sigma)
        whitened = vectors @ (
            vectors.T @ np.column_stack([resid, model.exog]) / np.sqrt(values)[:, None]
        )
        resid, design = whitened[:, 0], whitened[:, 1:]
    elif name != "OLS":
        resid = model.wendog - design @ params
    if name == "WLS":
        weights = np.broadcast_to(model.weights, y.shape)
        if not weights.all():
            kept = np.flatnonzero(weights)
            notes += (f"{len(y) - len(kept):,} rows of zero weight were left out.",)
            y, fitted, resid, design, weights = (
                values[kept] for values in (y, fitted, resid, design, weights)
            )
            X, rows = {k: v.take(kept) for k, v in X.items()}, rows.take(kept)
    origin = Origin(
        y=y,
        rows=rows,
        weights=weights,
        target=stored.target_name(model),
        family="normal",
        unit={"OLS": "residual", "WLS": "weighted residual"}.get(name, "whitened residual"),
        notes=notes,
        allowed=allowed,
        design=design,
    )
    return least_squares_fit(name, fitted, resid, X, origin, model.exog if name == "GLS" else None)


def least_squares_fit(
    name: str,
    fitted: Floats,
    resid: Floats,
    X: dict[str, Variable],
    origin: Origin,
    exog: Floats | None = None,
) -> Fit:
    """A fit whose `resid` is orthogonal to `origin.design`; both are whitened.

    `exog` is the design before whitening, where that was more than a weight for each row.
    """

    def refit(rows: Ints) -> Fit:
        assert origin.design is not None
        design = origin.design[rows]
        change = np.linalg.lstsq(design, resid[rows], rcond=None)[0]
        taken_out = design @ change
        moved = taken_out if exog is None else exog[rows] @ change
        if origin.weights is not None:
            moved = moved / np.sqrt(origin.weights[rows])
        resampled = replace(origin, y=None, rows=None, weights=None, design=design)
        return Fit(fitted=fitted[rows] + moved, resid=resid[rows] - taken_out, origin=resampled)

    return Fit(fitted=fitted, resid=resid, X=X, refit=refit, name=name, origin=origin)
