"""Residuals of a least-squares fit that was made elsewhere."""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.fit import Fit, Origin
from pytest_autovi.fits.least_squares import least_squares_fit
from pytest_autovi.fits.rows import paired
from pytest_autovi.fits.variables import Variable

# Least squares leaves no trend against a column that it used, up to the rounding of a saved file.
# A trend of more than this many standard errors means that the column was not in the model.
_NO_TREND = 0.05
_MAX_DUMMY_CELLS = 200_000_000


def from_residuals(*, fitted: Any, resid: Any, X: Any = None) -> Fit:
    """The fitted values and residuals of an ordinary least-squares fit from any tool.

    `X` holds predictors to plot against. Those that the residuals are orthogonal to are taken to
    be in the model, and the null plots are made orthogonal to them too.

    Examples
    --------
    >>> from_residuals(fitted=[1.0, 2.0, 3.0, None], resid=[0.5, -1.0, 0.5, None])
    <Fit: least squares, 3 rows>
    """
    columns, features, rows = paired(X, fitted=fitted, resid=resid)
    fitted, resid = columns["fitted"], columns["resid"]
    terms = [np.ones(len(resid)), fitted]
    if len(resid):
        terms = _fitted_terms(resid, [Variable(fitted), *features.values()])
    design = np.array(terms).reshape(len(terms), len(resid)).T
    origin = Origin(rows=rows, family="normal", design=design)
    return least_squares_fit("least squares", fitted, resid, features, origin)


def _fitted_terms(resid: Floats, candidates: list[Variable]) -> list[Floats]:
    n = len(resid)
    limit = _NO_TREND * np.sqrt(resid @ resid / n)
    has_intercept = abs(resid.sum()) <= limit * np.sqrt(n)
    terms = [np.ones(n)] * int(has_intercept)
    for candidate in candidates:
        values = candidate.values
        if candidate.levels is None:
            values = values - has_intercept * values.mean()
            if abs(values @ resid) <= limit * np.sqrt(values @ values):
                terms.append(values)
        elif len(candidate.levels) * n <= _MAX_DUMMY_CELLS:
            sizes = np.bincount(values)
            if (np.abs(np.bincount(values, resid)) <= limit * np.sqrt(sizes)).all():
                terms += [(values == level) * 1.0 for level in np.flatnonzero(sizes)[1:]]
    return terms
