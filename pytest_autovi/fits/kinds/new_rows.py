"""What statsmodels results have in common on rows that they were not fitted to."""

from typing import Any

import numpy as np

from pytest_autovi.data.columns import vector
from pytest_autovi.data.frames import columns_of, copy_of, frame_of
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import stored
from pytest_autovi.fits.kinds.predictions import predictions_fit


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    return new_rows_fit(
        results, X, y, predicted(results, X), Family.named(family) if family else None
    )


def new_rows_fit(
    results: Any, X: Any, y: Any, predictions: Any, family: Family | None, **fields: Any
) -> Fit:
    model = results.model
    frame = stored.stored_frame(model)
    _require_same_scale(model, frame, y)
    if frame and (columns := dict(columns_of(X) or ())):
        used = stored.columns_used(model.exog_names, frame) + fields.pop("also", [])
        X = {name: columns[name] for name in used if name in columns}
    fields.pop("also", None)
    claims = stored.declared(results) | fields
    claims.pop("arrangement", None)  # that of the rows that it was fitted to
    return predictions_fit(y, predictions, X, family, f"{type(model).__name__}, held out", **claims)


def predicted(model: Any, X: Any, *, as_frame: bool = True, **keywords: Any) -> Any:
    """statsmodels puts rows with missing values back by label, so it gets them numbered."""
    if X is None:
        raise CannotCheck("Give both X and y to check new rows, or neither to check the fit's own.")
    frame = frame_of(X) if as_frame else None
    try:
        # On a copy: a step with copy=False would otherwise change the user's data.
        return np.asarray(model.predict(copy_of(X) if frame is None else frame, **keywords))
    except Exception as error:
        raise CannotCheck(
            f"{type(model).__name__}.predict(X) raised {type(error).__name__}: {error}\n"
            "The model must be fitted, and X must have the columns that it was fitted on."
        ) from error


def refuse_for_lack_of(results: Any, what: str, keywords: str) -> CannotCheck:
    return CannotCheck(
        f"This {type(results.model).__name__} has {what}, which X and y don't give "
        "for the new rows. "
        f"Use from_predictions(y, predictions, X=X, {keywords})."
    )


def _require_same_scale(model: Any, frame: dict[str, Any], y: Any) -> None:
    """A model of log(price) predicts log(price), and is easily given the prices themselves."""
    column = stored.outcome_column(model, frame)
    if column is None or column == model.endog_names or model.endog is None or y is None:
        return
    raw, given = vector(frame[column], column), vector(y, "y")
    if np.isnan(given).all():
        return
    new, plain, fitted = (np.nanquantile(v, [0.1, 0.5, 0.9]) for v in (given, raw, model.endog))
    if 3 * np.abs(new - plain).sum() < np.abs(new - fitted).sum():
        raise CannotCheck(
            f"The model predicts {model.endog_names}, but y looks like plain {column}. "
            f"Pass {model.endog_names} as y."
        )
