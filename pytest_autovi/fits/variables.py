"""Users' lists, arrays and frames as plain vectors and named variables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.frames import columns_of
from pytest_autovi.errors import CannotCheck
from pytest_autovi.wording import number, printable

MAX_ROWS = 100_000_000
MAX_MAGNITUDE = 1e50  # fourth powers must stay finite
MISSING_LEVEL = "(missing)"
FITTED = "fitted"

_NUMERIC = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


@dataclass(frozen=True, eq=False)
class Variable:
    """A column to plot residuals against."""

    values: Floats  # NaN where missing; a factor's codes; a date's days since 1970
    levels: tuple[str, ...] | None = None
    is_date: bool = False

    def take(self, rows: Ints | slice) -> "Variable":
        return replace(self, values=self.values[rows])

    @property
    def is_identifier(self) -> bool:
        """Text that mostly differs from row to row, which no plot can use."""
        return self.levels is not None and len(self.levels) > max(32, len(self.values) / 2)

    def label(self, value: float, resolution: float = 0.0) -> str:
        """One value in the user's terms, to within about `resolution`."""
        if self.levels is not None:
            return printable(self.levels[round(value)], 30)
        if self.is_date:
            unit: Any = "D" if resolution == 0 or resolution >= 0.5 else "m"
            return str(np.datetime_as_string(np.datetime64(round(value * 86_400), "s"), unit))
        digits = np.ceil(np.log10(max(abs(value) / resolution, 1))) if resolution else 3
        return number(value, int(np.clip(digits, 2, 15)))


def vector(values: Any, name: str) -> Floats:
    """One column of numbers as float64, with NaN where missing."""
    array = _array(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise CannotCheck(
            f"{name} must be one column, but has shape {array.shape}. "
            "Check several outputs one at a time, each with from_predictions."
        )
    return numbers(array, name)


def numbers(array: Floats, name: str) -> Floats:
    """An array of any shape as float64. Text and infinite values are refused."""
    if array.size and len(array) > MAX_ROWS:
        raise CannotCheck(
            f"{name} has {len(array):,} rows; the limit is {MAX_ROWS:,}. Sample them."
        )
    if array.dtype.kind not in "fiub":
        flat = pd.Series(array.ravel())
        if array.size and pd.api.types.infer_dtype(flat) not in {*_NUMERIC, "boolean"}:
            text = flat[flat.notna() & pd.to_numeric(flat, errors="coerce").isna()]
            example = next(iter(text if len(text) else flat.dropna()), None)
            raise CannotCheck(
                f"{name} must hold numbers, but holds {printable(repr(example))}. Code two classes "
                "as 0 and 1, and give probabilities as their predictions."
            )
        array = flat.astype(object).where(flat.notna(), np.nan).to_numpy().reshape(array.shape)
    array = np.asarray(array, np.float64)
    if array.size and (
        np.fmax.reduce(array, None) > MAX_MAGNITUDE or np.fmin.reduce(array, None) < -MAX_MAGNITUDE
    ):
        at = tuple(np.argwhere(np.abs(array) > MAX_MAGNITUDE)[0])
        raise CannotCheck(
            f"{name} holds {array[at]:g} at position {at[-1]}. Values must be finite and within "
            f"{MAX_MAGNITUDE:g}: mend or drop that row."
        )
    return array


def variable(values: Any, name: str) -> Variable:
    """A column of numbers, dates, text or categories."""
    if not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = _array(values, name)
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim != 1:
            raise CannotCheck(f"{name!r} must be one column, but has shape {values.shape}.")
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu":
        return Variable(_plottable(np.asarray(values, np.float64)))
    column = pd.Series(values)
    kind = pd.api.types.infer_dtype(column)
    if kind in _NUMERIC:
        return Variable(_plottable(column.astype("Float64").to_numpy(np.float64, na_value=np.nan)))
    if kind in ("date", "datetime", "datetime64", "period"):
        times = column.dt.to_timestamp() if kind == "period" else column
        since = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
        return Variable((since / pd.Timedelta(days=1)).to_numpy(np.float64), is_date=True)
    if kind.startswith("timedelta"):
        return Variable(pd.to_timedelta(column).dt.total_seconds().to_numpy(np.float64))
    if kind not in ("string", "categorical", "boolean"):
        column = column.map(str, na_action="ignore")
    return factor(column)


def factor(column: Any) -> Variable:
    codes, found = pd.factorize(column, sort=True)
    levels = tuple(map(str, found))
    if (codes < 0).any():
        codes, levels = np.where(codes < 0, len(levels), codes), (*levels, MISSING_LEVEL)
    return Variable(codes, levels)


def level_key(level: str) -> str:
    """A level without its spelling: a missing cell turns 1 into 1.0, and an export True into 1."""
    level = level.casefold()
    return {"true": "1", "false": "0"}.get(level, re.sub(r"(?<=\d)\.0+$", "", level))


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
        while label in taken:
            label += " (column)"
        taken.add(label)
        yield label, column


def variables(table: Any, n: int, name: str = "X") -> dict[str, Variable]:
    found = {}
    for label, column in named_columns(table, name):
        found[label] = column if isinstance(column, Variable) else variable(column, label)
        if (size := len(found[label].values)) != n:
            raise CannotCheck(f"{name}'s column {label!r} has {size:,} rows, but there are {n:,}.")
    return found


def _array(values: Any, name: str) -> Floats:
    if isinstance(values, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(values.astype(np.float64), np.nan))
    try:
        if isinstance(values, list | tuple) and values and isinstance(values[0], str):
            return np.asarray(values, object)
        return np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)
    except (TypeError, ValueError) as error:
        raise CannotCheck(f"{name} can't be read as an array: {error}") from None


def _plottable(values: Floats) -> Floats:
    """An infinite predictor has no place on an axis, so it counts as missing."""
    values = np.ascontiguousarray(values)
    wild = np.abs(values) > MAX_MAGNITUDE
    return np.where(wild, np.nan, values) if wild.any() else values
