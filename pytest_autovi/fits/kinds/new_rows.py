"""What statsmodels results have in common on rows that they were not fitted to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import variable, vector
from pytest_autovi.data.frames import by_name, columns_of, copy_of, frame_of
from pytest_autovi.data.rows import Table
from pytest_autovi.data.terms import names_in
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import stored
from pytest_autovi.fits.kinds.held_out import predictions_fit


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    return new_rows_fit(
        results, X, y, predicted(results, X), Family.named(family) if family else None
    )


def new_rows_fit(
    results: Any, X: Any, y: Any, predictions: Any, family: Family | None, **fields: Any
) -> Fit:
    model = results.model
    frame = stored.stored_frame(model)
    if frame:
        require_same_scale(model.endog_names, frame, model.endog, X, y)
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
    frame = frame_of(as_fitted(getattr(model, "model", None), X)) if as_frame else None
    try:
        # On a copy: a step with copy=False would otherwise change the user's data.
        return np.asarray(model.predict(copy_of(X) if frame is None else frame, **keywords))
    except Exception as error:
        raise CannotCheck(
            f"{type(model).__name__}.predict(X) raised {type(error).__name__}: {error}\n"
            "The model must be fitted, and X must have the columns that it was fitted on."
        ) from error


def as_fitted(model: Any, X: Any) -> Any:
    """Without a formula, statsmodels takes a frame's columns by position, whatever their names."""
    data = getattr(model, "data", None)
    # An ARIMA puts its trend among the predictors, and keeps those that it was given apart.
    exog = getattr(model, "_input_exog", getattr(data, "orig_exog", None))
    if getattr(data, "frame", None) is not None or (columns := columns_of(exog)) is None:
        return X
    return by_name(X, [name for name, _ in columns])


def following(model: Any, X: Any, y: Any) -> Floats:
    """The outcomes of the rows that continue a time series."""
    if y is None:
        raise CannotCheck("One-step predictions need the outcomes before them, so give y.")
    table, fitted = Table.of(X, y=y), model.data.row_labels
    labels, is_dated = table.rows.labels, isinstance(fitted, pd.DatetimeIndex | pd.PeriodIndex)
    in_order = labels is None or fitted is None or not fitted.is_monotonic_increasing
    in_order = in_order or labels.is_monotonic_increasing
    if is_dated and isinstance(labels, type(fitted)) and len(labels):
        whole = fitted.append(labels)
        in_order = whole.is_monotonic_increasing and whole.is_unique
        if step := getattr(getattr(model, "_index", fitted), "freq", None):
            in_order = in_order and bool((whole[len(fitted) - 1 : -1] + step == labels).all())
    if not in_order:
        raise CannotCheck(
            "By their index, the new rows aren't those that follow the fitted ones, in order and "
            "with no gap. Sort them, and give any missing time a row with NaN as its outcome."
        )
    return table.numbers["y"]


def matrix(model: Any, X: Any) -> Floats:
    """New predictors (rows, columns), in the model's order."""
    exog = as_fitted(model, X)
    frame = frame_of(exog)
    values = np.asarray(exog if frame is None else frame, np.float64)
    return values.reshape(len(values), -1)


def refuse_for_lack_of(results: Any, what: str, keywords: str) -> CannotCheck:
    return CannotCheck(
        f"This {type(results.model).__name__} has {what}, which X and y don't give "
        "for the new rows. "
        f"Use from_predictions(y, predictions, X=X, {keywords})."
    )


def require_same_scale(target: Any, frame: Mapping[str, Any], fitted: Any, X: Any, y: Any) -> None:
    """A model of log(price) predicts log(price), and is easily given the prices themselves.

    `frame` holds the columns that it was fitted on, and `fitted` the values of its `target` there.
    """
    if not isinstance(target, str) or y is None or fitted is None:
        return
    columns = dict(columns_of(X) or ()) | dict(frame)
    used = [name for name in names_in(target) if name in columns and target not in columns]
    if not used or np.isnan(given := vector(y, "y")).all():
        return
    for column in used:
        if (raw := variable(columns[column], column)).levels is not None:
            continue
        new, plain, own = (np.nanquantile(v, [0.1, 0.5, 0.9]) for v in (given, raw.values, fitted))
        if 3 * np.abs(new - plain).sum() < np.abs(new - own).sum():
            raise CannotCheck(
                f"The model predicts {target}, but y looks like plain {column}. Pass {target} as y."
            )
