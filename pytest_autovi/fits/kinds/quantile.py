"""statsmodels' QuantReg, which is held to its coverage in every view."""

from typing import Any

import numpy as np

from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.nulls.design import Design


def in_sample(results: Any) -> Fit:
    model, fields = results.model, stored.common(results)
    fitted = model.exog @ np.asarray(results.params)
    return Fit(
        fitted=fitted,
        resid=model.endog - fitted,
        y=model.endog,
        design=Design(model.exog, coefficients=stored.coefficients(results)),
        quantile=float(results.q),
        name=f"QuantReg at {results.q:g}",
        **fields,
    )


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    predictions = new_rows.predicted(results, X)
    return new_rows.new_rows_fit(results, X, y, predictions, None, quantile=float(results.q))
