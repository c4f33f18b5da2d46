"""AutoReg and GLSAR, which are least squares on lagged rows, by their one-step innovations."""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import new_rows, stored
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.fits.kinds.least_squares import least_squares_fit, taken
from pytest_autovi.nulls.design import Design
from pytest_autovi.views.arrangement import Arrangement


def in_sample(results: Any) -> Fit:
    model, params = results.model, np.asarray(results.params)
    name = type(model).__name__
    if name == "GLSAR":
        matrix, resid = model.wexog, model.wendog - model.wexog @ params
        kept = np.arange(len(model.endog) - len(resid), len(model.endog))
        fields = taken(stored.common(results), kept)
    else:
        matrix, resid = model._x, model._y[:, 0] - model._x @ params
        kept = np.arange(model.hold_back, len(model.endog))
        rows = Rows(len(model.endog), labels=model.data.row_labels).take(kept)
        columns = dict(zip(model.exog_names, matrix.T, strict=True))
        seasons = [term for term in columns if term.startswith("s(")]
        X = stored.predictors({k: v for k, v in columns.items() if k not in seasons}, {}, rows)
        fields = {"rows": rows, "X": X, **_declared(results, matrix, resid)}
    y = np.asarray(model.endog, np.float64).ravel()[kept]
    fields.setdefault("arrangement", Arrangement(time=kept * 1.0))
    design = Design(matrix, coefficients=stored.coefficients(results))
    return least_squares_fit(y - resid, resid, design, y=y, name=name, unit="innovation", **fields)


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    """The new rows are those that follow the fitted ones."""
    model = results.model
    outcome = new_rows.following(model, X, y)
    if type(model).__name__ == "GLSAR":
        level = new_rows.predicted(results, X)
        errors = np.r_[model.endog - model.exog @ np.asarray(results.params), outcome - level]
        predictions = (
            level + np.convolve(errors, np.r_[0, model.rho])[len(model.endog) : len(errors)]
        )
    else:
        exog = None if X is None else np.vstack([model.exog, new_rows.matrix(model, X)])
        try:
            whole = results.apply(np.r_[np.ravel(model.endog), outcome], exog)
        except (ValueError, TypeError) as error:
            raise CannotCheck(f"The model can't be extended by these rows: {error}") from None
        predictions = np.asarray(whole.fittedvalues)[-len(outcome) :]
    name = f"{type(model).__name__}, held out"
    fit = predictions_fit(y, predictions, X, Family.named(family or "normal"), name)
    return fit.arranged(Arrangement(time=np.arange(float(fit.n))))


def _declared(results: Any, matrix: Floats, resid: Floats) -> dict[str, Any]:
    """AutoReg doesn't record its kind of standard errors, so each kind is tried against its own."""
    inverse = np.linalg.pinv(matrix)
    unexplained = (1 - np.einsum("ij,ji->i", matrix, inverse)).clip(1e-12)

    def rests_on(variances: Floats) -> bool:
        ratios = np.diag(results.cov_params()) / (np.square(inverse) @ variances)
        # Small-sample corrections differ, but are the same for every coefficient.
        correction = len(resid) / max(len(resid) - matrix.shape[1], 1)
        return any(np.allclose(ratios, factor, rtol=1e-6) for factor in (1, correction))

    squares = resid * resid
    if not matrix.shape[1] or rests_on(np.full(len(resid), squares.mean())):
        return {}
    if any(rests_on(squares / unexplained**power) for power in (0, 1, 2)):
        return stored.robust_errors("robust")
    return stored.robust_errors("HAC", Arrangement(time=np.arange(float(len(resid)))))
