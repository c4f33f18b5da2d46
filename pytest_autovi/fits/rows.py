"""Which of the user's rows a fit holds, so that other columns can be lined up with them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.frames import columns_of
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.variables import Variable, named_columns, variable, variables, vector


@dataclass(frozen=True, eq=False)
class Rows:
    given: int  # how many rows the user gave
    kept: Ints | None = None  # the position of each of the fit's rows among them; None for all
    labels: Any = None  # the pandas index of the fit's rows, if they came with one
    dropped: int = 0  # how many were left out for missing values
    unpredicted: int = 0  # how many of those had an outcome, but no prediction or no weight

    def take(self, rows: Ints) -> "Rows":
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, kept=rows if self.kept is None else self.kept[rows], labels=labels)

    def positions(self, column: Any, name: str) -> Ints | None:
        """Where the fit's rows are in `column`: by label if both have labels, else by position."""
        n = self.given if self.kept is None else len(self.kept)
        if self.labels is not None and isinstance(column, pd.Series | pd.DataFrame):
            index = column.index
            if index.equals(self.labels):
                return None
            kept = self.kept
            if kept is not None and len(index) == self.given and index[kept].equals(self.labels):
                return kept
            if index.is_unique and (found := index.get_indexer(self.labels)).min(initial=0) >= 0:
                return np.asarray(found)
            raise CannotCheck(
                f"The index of {name!r} doesn't match the model's rows. Give it the same index, "
                "or pass its values in the same order with .to_numpy()."
            )
        if len(column) == self.given:
            return self.kept
        if len(column) == n:
            return None
        raise CannotCheck(f"{name!r} has {len(column):,} rows, but the data has {self.given:,}.")

    def aligned(self, table: Any) -> dict[str, Variable]:
        """The columns of `extra`, on the fit's rows."""
        if table is not None and columns_of(table) is None:
            table = {getattr(table, "name", None) or "extra": table}
        found = {}
        for name, column in named_columns(table, "extra"):
            whole = variable(column, name)
            rows = self.positions(column, name)
            found[name] = whole if rows is None else whole.take(rows)
        return found


def paired(X: Any, **given: Any) -> tuple[dict[str, Floats], dict[str, Variable], Rows]:
    """Numeric columns and features that belong together row by row, less incomplete rows."""
    given = {name: values for name, values in given.items() if values is not None}
    vectors = {name: vector(values, name) for name, values in given.items()}
    first, n = next((name, len(values)) for name, values in vectors.items())
    for name, values in vectors.items():
        if len(values) != n:
            raise CannotCheck(f"{first} has {n:,} rows, but {name} has {len(values):,}.")
    features = variables(X, n)
    parts = [*given.items(), *(X.items() if isinstance(X, Mapping) else [("X", X)])]
    rows = Rows(n, labels=_shared_index(parts))
    missing = np.logical_or.reduce([np.isnan(values) for values in vectors.values()])
    if not missing.any():
        return vectors, features, rows
    kept = np.flatnonzero(~missing)
    return (
        {name: values[kept] for name, values in vectors.items()},
        {name: feature.take(kept) for name, feature in features.items()},
        replace(rows.take(kept), dropped=n - len(kept)),
    )


def _shared_index(parts: list[tuple[str, Any]]) -> Any:
    indexed = [(name, p.index) for name, p in parts if isinstance(p, pd.Series | pd.DataFrame)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise CannotCheck(
                f"{indexed[0][0]} and {name} have different indexes, so it isn't clear which rows "
                "belong together. Align them with .loc, or pair them by position with .to_numpy()."
            )
    return indexed[0][1] if indexed else None
