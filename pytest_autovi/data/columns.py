"""Users' lists, arrays and frames as plain vectors and named variables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.frames import columns_of
from pytest_autovi.errors import CannotCheck

MAX_ROWS = 100_000_000
MAX_MAGNITUDE = 1e50  # fourth powers must stay finite
MISSING_LEVEL = "(missing)"
FITTED = "fitted"
WIDTH, LIKELIEST = OF_PREDICTIONS = ("interval width", "likeliest class")  # views that we derive
MOST_ROWS_NAMED = 20

_ZERO_DECIMALS = re.compile(r"(?<=\d)\.0+$")
_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES = {"date", "datetime", "datetime64", "period"}


@dataclass(frozen=True, eq=False)
class Variable:
    """A column to plot residuals against."""

    values: (
        Floats  # NaN where missing; a factor's codes; a date's days since 1970, by its own clock
    )
    levels: tuple[str, ...] | None = None
    is_date: bool = False

    def take(self, rows: Ints | slice) -> "Variable":
        return Variable(self.values[rows], self.levels, self.is_date)

    @property
    def is_identifier(self) -> bool:
        """Text that mostly differs from row to row, which no plot can use."""
        return self.levels is not None and len(self.levels) > max(32, len(self.values) / 2)

    @property
    def missing(self) -> Floats:
        if self.levels is None:
            return np.asarray(np.isnan(self.values))
        code = self.levels.index(MISSING_LEVEL) if MISSING_LEVEL in self.levels else -1
        return np.asarray(self.values == code)


def vector(values: Any, name: str) -> Floats:
    """One column of numbers as float64, with NaN where missing."""
    column = _array(values, name)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise CannotCheck(
            f"{name} must be one column, but has shape {column.shape}. "
            "For several outputs, give from_predictions a column for each in y_true and y_pred."
        )
    return numbers(column, name)


def numbers(array: Floats, name: str) -> Floats:
    """An array of any shape as float64. Text and infinite values are refused."""
    if array.size and len(array) > MAX_ROWS:
        raise CannotCheck(
            f"{name} has {len(array):,} rows; the limit is {MAX_ROWS:,}. Sample them."
        )
    if array.dtype.kind not in "fiub":
        flat = pd.Series(array.ravel())
        if flat.notna().any() and pd.api.types.infer_dtype(flat) not in {*_NUMERIC, "boolean"}:
            is_text = flat.notna() & pd.to_numeric(flat, errors="coerce").isna()
            at = int((is_text if is_text.any() else flat.notna()).argmax())
            raise CannotCheck(
                f"{name} must hold numbers, but holds a {type(flat[at]).__name__} "
                f"at position {at}. "
                "For classes, give their probabilities with family='multinomial'."
            )
        array = flat.astype(object).where(flat.notna(), np.nan).to_numpy().reshape(array.shape)
    array = np.asarray(array, np.float64)
    if _is_too_large(array):
        where = tuple(np.argwhere(np.abs(array) > MAX_MAGNITUDE)[0])
        raise CannotCheck(
            f"{name} holds {array[where]:g} at position {where[-1]}. Values must be finite and "
            f"within {MAX_MAGNITUDE:g}: mend or drop that row."
        )
    return array


def variable(values: Any, name: str) -> Variable:
    """A column of numbers, dates, text or categories."""
    if isinstance(values, Variable):
        return values
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = _array(values, name)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise CannotCheck(f"{name!r} must be one column, but has shape {values.shape}.")
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu":
        return Variable(_plottable(np.ascontiguousarray(values, np.float64)))
    column = values if isinstance(values, pd.Series) else pd.Series(values)
    kind = pd.api.types.infer_dtype(column)
    if kind in _NUMERIC:
        return Variable(_plottable(column.astype("Float64").to_numpy(np.float64, na_value=np.nan)))
    if kind in _DATES:
        return Variable(_days(column.dt.to_timestamp() if kind == "period" else column), None, True)
    if kind.startswith("timedelta"):
        return Variable(pd.to_timedelta(column).dt.total_seconds().to_numpy(np.float64))
    if kind not in ("string", "categorical", "boolean"):
        column = column.map(str, na_action="ignore")
    return factor(column)


def factor(column: Any) -> Variable:
    codes, found = pd.factorize(column, sort=True)
    levels = tuple(map(str, found.tolist()))
    if (codes < 0).any():
        codes, levels = np.where(codes < 0, len(levels), codes), (*levels, MISSING_LEVEL)
    return Variable(codes, levels)


def level_spelling(level: str) -> str:
    """The same from any source: a missing cell turns 1 into 1.0, and an export True into 1."""
    return {"true": "1", "false": "0"}.get(level.casefold(), _ZERO_DECIMALS.sub("", level))


def level_key(level: str) -> str:
    """The same, in any letter case."""
    return level_spelling(level).casefold()


def named_columns(table: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The columns of a frame, mapping, matrix or single column, under distinct names."""
    if table is None:
        return
    columns = columns_of(table)
    if columns is None and getattr(table, "name", None):
        columns = [(table.name, table)]
    elif columns is None:
        matrix = _array(table, name)
        if matrix.ndim not in (1, 2):
            raise CannotCheck(f"{name} must be a frame, a mapping or a matrix of rows by columns.")
        columns = [(f"x{j}", c) for j, c in enumerate(np.atleast_2d(matrix.T), 1)]
    taken = {FITTED}
    for label, column in columns:
        label = str(label)
        while label in taken or (label in OF_PREDICTIONS and not isinstance(column, Variable)):
            label += " (column)"
        taken.add(label)
        yield label, column


def variables(table: Any, n: int, name: str = "X") -> dict[str, Variable]:
    found = {label: variable(column, label) for label, column in named_columns(table, name)}
    for label, column in found.items():
        if (size := len(column.values)) != n:
            raise CannotCheck(f"{name}'s column {label!r} has {size:,} rows, but there are {n:,}.")
    return found


def _array(values: Any, name: str) -> Floats:
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(values.astype(np.float64), np.nan))
    if is_lazy(values):
        raise CannotCheck(f"{name} is a Dask collection. Give the predictions as one too.")
    try:
        if isinstance(values, list | tuple) and values and isinstance(values[0], str):
            return np.asarray(values, object)
        is_pandas = isinstance(values, pd.Series | pd.DataFrame | pd.api.extensions.ExtensionArray)
        return np.asarray(values.to_numpy() if is_pandas else values)
    except (TypeError, ValueError) as error:
        raise CannotCheck(f"{name} can't be read as an array: {error}") from None


def is_lazy(values: Any) -> bool:
    return hasattr(type(values), "__dask_graph__")


def _days(times: Any) -> Floats:
    """By the local clock, so that a day's rows are those that its owner calls that day's."""
    times = pd.to_datetime(times, utc=times.dtype == object)
    stamps = times.dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.asarray((stamps - np.datetime64(0, "us")) / np.timedelta64(1, "D"))


def _is_too_large(values: Floats) -> bool:
    return bool(values.size and np.fmax.reduce(np.abs(values), None) > MAX_MAGNITUDE)


def _plottable(values: Floats) -> Floats:
    """An infinite predictor has no place on an axis, so it counts as missing."""
    if _is_too_large(values):
        return np.where(np.abs(values) > MAX_MAGNITUDE, np.nan, values)
    return values
