"""Residuals of a least-squares fit that was made elsewhere."""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, rms
from pytest_autovi.data.columns import Variable
from pytest_autovi.data.rows import Table
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design

# Least squares leaves no trend against a column that it used, up to the rounding of a saved file.
# A trend of more than this many standard errors means that the column was not in the model.
_NO_TREND = 0.05
_ROUNDING = 0.05  # of the residuals' size: what a file's few digits can account for


def from_residuals(*, fitted: Any, resid: Any, X: Any = None) -> Fit:
    """The fitted values and residuals of an ordinary least-squares fit from any tool.

    `X` holds predictors to plot against. Those that the residuals are orthogonal to are taken to
    be in the model, and the null plots are made orthogonal to them too. The outcome is skipped.

    Examples
    --------
    >>> from_residuals(fitted=[1.0, 2.0, 3.0, None], resid=[0.5, -1.0, 0.5, None])
    <Fit: least squares, 3 rows>
    """
    table = Table.of(X, fitted=fitted, resid=resid).complete()
    fitted, resid = table.numbers["fitted"], table.numbers["resid"]
    # A whole export often still holds the outcome, and residuals always rise with that.
    features = {
        name: column
        for name, column in table.features.items()
        if column.levels or not rms(column.values - fitted - resid) < _ROUNDING * rms(resid)
    }
    design = _design_behind(resid, [Variable(fitted), *features.values()])
    return least_squares_fit(
        fitted,
        resid,
        design,
        y=fitted + resid,
        X=features,
        rows=table.rows,
        name="least squares",
    )


def _design_behind(resid: Floats, candidates: list[Variable]) -> Design:
    n, limit = len(resid), _NO_TREND * rms(resid)
    has_intercept = n > 0 and abs(resid.sum()) <= limit * np.sqrt(n)
    columns, absorbed = [np.ones(n)] if has_intercept else [], []
    for candidate in candidates if n else ():
        values = candidate.values
        if candidate.levels is None:
            values = values - values.mean() if has_intercept else values
            if abs(values @ resid) <= limit * np.sqrt(values @ values):
                columns.append(values)
        elif (np.abs(np.bincount(values, resid)) <= limit * np.sqrt(np.bincount(values))).all():
            absorbed.append(values)
    return Design(np.array(columns).reshape(len(columns), n).T, absorbed=tuple(absorbed))
