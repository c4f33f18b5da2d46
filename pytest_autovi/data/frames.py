"""Any library's table as named columns."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.errors import CannotCheck, choices


def columns_of(table: Any) -> list[tuple[Any, Any]] | None:
    """The (name, column) pairs of a mapping or a frame; None for anything else.

    Only pandas columns keep an index, since rows of other libraries have no labels to align by.
    """
    if isinstance(table, Mapping | pd.DataFrame):
        return list(table.items())
    if isinstance(table, np.ndarray | pd.Series | list | tuple) or table is None:
        return None
    if is_dmatrix(table):
        return _dmatrix_columns(table)
    import narwhals as nw

    frame = nw.from_native(table, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise CannotCheck(f"This {type(table).__name__} is lazy. Collect or compute it first.")
    if not isinstance(frame, nw.DataFrame):
        return None
    return [(name, column.array) for name, column in frame.to_pandas().items()]


def frame_of(table: Any) -> pd.DataFrame | None:
    """A pandas frame with the rows numbered from 0, for a table that has named columns."""
    if isinstance(table, pd.DataFrame):
        return table.reset_index(drop=True)
    columns = columns_of(table)
    if columns is None:
        return None
    return pd.DataFrame({name: getattr(column, "array", column) for name, column in columns})


def by_name(table: Any, names: Sequence[Any]) -> Any:
    """The columns that a model was fitted on, in its order. A matrix has no names to go by."""
    frame = frame_of(table)
    if frame is None:
        return table
    if lacking := [name for name in names if name not in frame]:
        raise CannotCheck(
            f"X has no column {lacking[0]!r}, which the model was fitted on. "
            f"{choices(lacking[0], frame)} To go by position, pass X.to_numpy()."
        )
    return frame[list(names)]


def copy_of(table: Any) -> Any:
    """A copy of a table that could be changed in place. Any other object is given back as it is.

    Copying an unknown object is unsafe: one that wraps a C handle would free it twice.
    """
    if isinstance(table, dict):
        return {name: copy_of(column) for name, column in table.items()}
    sparse = sys.modules.get("scipy.sparse")
    known = isinstance(table, np.ndarray | pd.DataFrame | pd.Series | list)
    return table.copy() if known or (sparse and sparse.issparse(table)) else table


def is_dmatrix(table: Any) -> bool:
    xgboost = sys.modules.get("xgboost")
    return xgboost is not None and isinstance(table, xgboost.DMatrix)


def _dmatrix_columns(table: Any) -> list[tuple[Any, Any]]:
    """XGBoost stores only the cells that aren't missing."""
    cells = table.get_data().tocsc()
    count = table.num_col()
    names = table.feature_names or [f"x{j + 1}" for j in range(count)]
    columns = []
    for j, (name, kind) in enumerate(zip(names, table.feature_types or [""] * count, strict=True)):
        stored = slice(cells.indptr[j], cells.indptr[j + 1])
        values = np.full(table.num_row(), np.nan)
        values[cells.indices[stored]] = cells.data[stored]
        columns.append((name, pd.Categorical(pd.array(values, "Int64")) if kind == "c" else values))
    return columns
