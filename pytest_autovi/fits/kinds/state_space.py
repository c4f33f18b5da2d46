"""ARIMA, SARIMAX and UnobservedComponents, by their one-step innovations."""

from typing import Any

import numpy as np

from pytest_autovi.data.columns import variables
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.errors import refitted
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.views.arrangement import Arrangement


def in_sample(results: Any) -> Fit:
    stored.require_converged(results)
    return _innovations(results, held_out=False)


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    """The new rows are those that follow the fitted ones."""
    outcome = new_rows.following(results.model, X, y)
    exog = None if X is None else new_rows.matrix(results.model, X)
    try:
        extended = results.extend(outcome, exog)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise CannotCheck(f"The model can't be extended by these rows: {error}") from None
    return _innovations(extended, held_out=True, names=results.model.exog_names)


def _innovations(results: Any, *, held_out: bool, names: list[str] | None = None) -> Fit:
    model = results.model
    if results.standardized_forecasts_error is None or results.forecasts_error_cov is None:
        raise CannotCheck("This fit kept no innovations. Refit it without low_memory=True.")
    y, fitted = model.endog[:, 0], results.forecasts[0]
    # The first rows only start the filter off. An extended model still reports them, wrongly.
    burn = 0 if held_out else max(results.loglikelihood_burn, results.nobs_diffuse)
    kept = np.flatnonzero(~np.isnan(y) & (np.arange(len(y)) >= burn))
    rows = Rows(len(y), labels=model.data.row_labels, dropped=int(np.isnan(y).sum())).take(kept)
    exog = np.empty((len(y), 0)) if model.exog is None else model.exog
    columns = dict(zip(names or model.exog_names or (), exog[kept].T, strict=False))
    X = {name: values for name, values in columns.items() if np.ptp(values) > 0}

    terms = []
    if not held_out:
        # Each fitted value holds earlier innovations, which tilts the plot as fitting a slope does.
        terms = [fitted[kept] - fitted[kept].mean(), np.ones(len(kept))]
        steps = 0
        if hasattr(model, "k_diff"):
            terms[1:] = model._trend_data[kept].T
            steps = model.k_diff if not model.simple_differencing else 0
        terms += [np.diff(exog, steps, axis=0, prepend=exog[:1].repeat(steps, 0))[kept]]
    design = Design(np.column_stack([np.empty((len(kept), 0)), *terms]))
    resid = results.standardized_forecasts_error[0, kept]
    variance = results.forecasts_error_cov[0, 0, kept]
    name = type(model).__name__
    return least_squares_fit(
        fitted[kept],
        refitted(resid * np.sqrt(np.median(variance)), design),
        design,
        y=y[kept],
        X=variables(X, len(kept)),
        name=f"{name}, held out" if held_out else name,
        target=model.endog_names if rows.labels is not None else None,
        unit="innovation",
        rows=rows,
        held_out=held_out,
        arrangement=Arrangement(time=kept * 1.0),
    )
