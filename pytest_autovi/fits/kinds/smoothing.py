"""statsmodels' ETSModel, by its one-step innovations."""

from typing import Any

import numpy as np

from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.errors import refitted
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import new_rows
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import DEPENDENCE, HETEROSKEDASTICITY
from pytest_autovi.views.arrangement import Arrangement

_REMEDIES = {
    DEPENDENCE: Fact("for_dependence", "a trend or a seasonal part, or an ARIMA"),
    HETEROSKEDASTICITY: Fact("other_variance", "the other kind of error, 'add' or 'mul'"),
}


def in_sample(results: Any) -> Fit:
    model, fitted = results.model, np.asarray(results.fittedvalues)
    # Each fitted value holds earlier innovations, which tilts the plot as fitting a slope does.
    design = Design(np.column_stack([np.ones(len(fitted)), fitted - fitted.mean()]))
    rows = Rows(len(fitted), labels=model.data.row_labels)
    return _innovations(model, np.ravel(model.endog), fitted, design, name="ETSModel", rows=rows)


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    """The new rows are those that follow the fitted ones."""
    model, outcome = results.model, new_rows.following(results.model, X, y)
    if np.isnan(outcome).any():
        raise CannotCheck("An ETSModel can't go on past a missing outcome.")
    start = {
        k: getattr(results, k, None) for k in ("initial_level", "initial_trend", "initial_seasonal")
    }
    settings = {
        k: getattr(model, k)
        for k in ("error", "trend", "damped_trend", "seasonal", "seasonal_periods")
    }
    longer = type(model)(
        np.r_[np.ravel(model.endog), outcome], initialization_method="known", **settings, **start
    )
    smoothed = longer.smooth(np.asarray(results.params)[: longer.k_params])
    fitted = np.asarray(smoothed.fittedvalues)[-len(outcome) :]
    design = Design(np.empty((len(outcome), 0)))
    return _innovations(model, outcome, fitted, design, name="ETSModel, held out", held_out=True)


def _innovations(model: Any, y: Any, fitted: Any, design: Design, **fields: Any) -> Fit:
    resid = (y - fitted) * (np.median(fitted) / fitted if model.error == "mul" else 1)
    return least_squares_fit(
        fitted,
        refitted(resid, design),
        design,
        y=y,
        unit="innovation",
        arrangement=Arrangement(time=np.arange(float(len(y)))),
        remedies=_REMEDIES,
        **fields,
    )
