"""Which of the user's rows a fit holds, so that other columns can be lined up with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data import hashing
from pytest_autovi.data.columns import Variable, named_columns, variable, variables, vector
from pytest_autovi.data.frames import columns_of
from pytest_autovi.errors import CannotCheck, choices


@dataclass(frozen=True, eq=False)
class Rows:
    given: int  # how many rows the user gave
    kept: Ints | None = None  # the position of each of the fit's rows among them; None for all
    labels: Any = None  # the pandas index of the fit's rows, if they came with one
    dropped: int = 0  # how many were left out for missing values
    relabelled: Any = None  # the fit's own frame, if its library threw the rows' labels away

    def take(self, rows: Ints) -> "Rows":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, kept=self.positions_given(rows), labels=labels)

    def positions_given(self, rows: Ints) -> Ints:
        """The positions of some of the fit's rows, in the data as it was given."""
        return rows if self.kept is None else self.kept[rows]

    def as_given(self, rows: Ints) -> tuple[int, ...]:
        """Those positions for a message, each once."""
        return tuple(dict.fromkeys(self.positions_given(rows).tolist()))

    def column(self, values: Any, name: str) -> Variable:
        """A column on the fit's rows: by label if both have labels, or else by position."""
        whole, rows = variable(values, name), self._positions(values, name)
        column = whole if rows is None else whole.take(rows)
        if self.relabelled is not None and isinstance(values, pd.Series):
            own = self.relabelled.get(values.name)
            if own is None or not _same_column(column, variable(own, name)):
                raise CannotCheck(
                    f"This model keeps no row labels, and {name!r} isn't a column of its data in "
                    "the order that it was fitted on. Take it from that frame, or pass values in "
                    "that order with .to_numpy()."
                )
        return column

    def columns(self, table: Any, name: str) -> dict[str, Variable]:
        if table is None:
            return {}
        if columns_of(table) is None and np.ndim(table) == 1:
            table = {getattr(table, "name", None) or name: table}
        return {label: self.column(values, label) for label, values in named_columns(table, name)}

    def ids(self, key: Any, features: dict[str, Variable]) -> Ints:
        """Hashes of a key of one column or several, or of those features that it names."""
        key = [key] if isinstance(key, str) else key
        if isinstance(key, pd.MultiIndex):
            key = key.to_frame(index=False).to_dict("list")
        is_columns = isinstance(key, list | tuple) and len(key) != self.given
        if is_columns and key and all(isinstance(name, str) for name in key):
            return hashing.of_ids(_cells(name, features) for name in key)
        columns = key if is_columns else [values for _, values in columns_of(key) or ()]
        if not columns:
            columns = list(np.asarray(key).T) if np.ndim(key) == 2 else [key]
        taken = []
        for column in columns:
            rows, values = (
                self._positions(column, "row_id"),
                pd.Series(getattr(column, "array", column)),
            )
            taken.append(values if rows is None else values.iloc[rows])
        return hashing.of_ids(taken)

    def _positions(self, column: Any, name: str) -> Ints | None:
        if self.labels is not None and isinstance(column, pd.Series | pd.DataFrame):
            index, kept = column.index, self.kept
            if index.equals(self.labels):
                return None
            if kept is not None and len(index) == self.given and index[kept].equals(self.labels):
                return kept
            if index.is_unique and (found := index.get_indexer(self.labels)).min(initial=0) >= 0:
                return np.asarray(found)
            raise CannotCheck(
                f"The index of {name!r} doesn't match the model's rows. Give it the same index, "
                "or pass its values in the same order with .to_numpy()."
            )
        if self.relabelled is None and isinstance(column, pd.Series) and _is_shuffled(column.index):
            raise CannotCheck(
                f"{name!r} has been shuffled, by its index, and the model's rows have no labels to "
                "match it by. Pass its values in the model's order with .to_numpy()."
            )
        size = len(column.values if isinstance(column, Variable) else column)
        if size == self.given:
            return self.kept
        if self.kept is not None and size == len(self.kept):
            return None
        raise CannotCheck(f"{name!r} has {size:,} rows, but the data has {self.given:,}.")


@dataclass(frozen=True, eq=False)
class Table:
    """Numeric columns and features that belong together row by row."""

    numbers: dict[str, Floats]
    features: dict[str, Variable]
    rows: Rows
    ids: Ints | None = None  # hashes of the rows' keys

    @classmethod
    def of(cls, X: Any, **given: Any) -> "Table":
        given = {name: values for name, values in given.items() if values is not None}
        vectors = {name: vector(values, name) for name, values in given.items()}
        first, n = next((name, len(values)) for name, values in vectors.items())
        for name, values in vectors.items():
            if len(values) != n:
                raise CannotCheck(f"{first} has {n:,} rows, but {name} has {len(values):,}.")
        parts = [*given.items(), *(X.items() if isinstance(X, Mapping) else [("X", X)])]
        return cls(vectors, variables(X, n), Rows(n, labels=_shared_index(parts)))

    def complete(self) -> "Table":
        """Less the rows that lack one of the numbers. A missing feature is no reason."""
        missing = np.logical_or.reduce([np.isnan(values) for values in self.numbers.values()])
        if not missing.any():
            return self
        kept = np.flatnonzero(~missing)
        return Table(
            {name: values[kept] for name, values in self.numbers.items()},
            {name: feature.take(kept) for name, feature in self.features.items()},
            replace(self.rows.take(kept), dropped=len(missing) - len(kept)),
        )


def _is_shuffled(index: Any) -> bool:
    """Whether it holds the row numbers 0, 1, 2 and so on, in another order."""
    if index.dtype.kind != "i" or index.is_monotonic_increasing:
        return False
    return bool(index.min() == 0 and index.max() == len(index) - 1)


def _same_column(a: Variable, b: Variable) -> bool:
    def cells(column: Variable) -> Any:
        levels = column.levels
        return pd.Series(column.values if levels is None else np.array(levels)[column.values])

    return bool(cells(a).equals(cells(b)))


def _shared_index(parts: list[tuple[str, Any]]) -> Any:
    indexed = [(name, p.index) for name, p in parts if isinstance(p, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise CannotCheck(
                f"{indexed[0][0]} and {name} have different indexes, so it isn't clear which rows "
                "belong together. Align them with .loc, or pair them by position with .to_numpy()."
            )
    return indexed[0][1] if indexed else None


def _cells(name: str, features: dict[str, Variable]) -> Any:
    if name not in features:
        raise CannotCheck(f"X has no column {name!r} for row_id. {choices(name, features)}")
    column = features[name]
    if column.levels is not None:
        return pd.Series(np.array(column.levels, object)[column.values]).mask(column.missing)
    if column.is_date:
        return pd.to_datetime(np.rint(column.values * 86_400_000), unit="ms")
    return column.values
