"""How rows are arranged in time, in groups or in space, and so which may depend on each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import Variable
from pytest_autovi.data.rows import Rows
from pytest_autovi.errors import CannotCheck

_RUNS = 4  # of neighbouring rows, in a sample


@dataclass(frozen=True, eq=False)
class Arrangement:
    time: Floats | None = None
    groups: Ints | None = None  # coded 0, 1, 2, ...
    coords: Floats | None = None  # (rows, 2)
    time_name: str = "time"
    groups_name: str = "groups"
    is_dated: bool = False

    @classmethod
    def of(cls, rows: Rows, time: Any, groups: Any, coords: Any) -> "Arrangement":
        """From the user's columns, aligned with the fit's rows."""
        found: dict[str, Any] = {}
        if time is not None:
            found["time_name"], column = _one_column(rows, time, "time")
            if column.levels is not None:
                raise CannotCheck(
                    "time must hold dates or numbers. Convert text with pandas.to_datetime."
                )
            found["time"], found["is_dated"] = column.values, column.is_date
        if groups is not None:
            found["groups_name"], column = _one_column(rows, _as_codes(groups), "groups")
            found["groups"] = codes_of(column.values)
        if coords is not None:
            axes = list(rows.columns(coords, "coords").values())
            if len(axes) != 2 or any(axis.levels or axis.missing.any() for axis in axes):
                raise CannotCheck("coords must be two columns of numbers, with none missing.")
            found["coords"] = np.column_stack([axis.values for axis in axes])
        return cls(**found)

    def __bool__(self) -> bool:
        return any(part is not None for part in (self.time, self.groups, self.coords))

    def take(self, rows: Ints) -> "Arrangement":
        return Arrangement(
            None if self.time is None else self.time[rows],
            None if self.groups is None else codes_of(self.groups[rows]),
            None if self.coords is None else self.coords[rows],
            self.time_name,
            self.groups_name,
            self.is_dated,
        )

    def keys(self) -> list[Floats]:
        """Columns that tell rows apart, the most telling first."""
        axes = [] if self.coords is None else list(self.coords.T)
        return [key for key in (self.groups, self.time, *axes) if key is not None]

    def neighbours_sample(self, order: Ints, most: int) -> Ints:
        """Up to `most` of the rows in `order`, in a few runs that keep neighbours together."""
        if len(order) <= most:
            return order
        keys = self.keys() if self.coords is None else [_tiles(self.coords, 16 * _RUNS)]
        arranged = order[np.lexsort([key[order] for key in reversed(keys)])]
        starts = np.linspace(0, len(order) - most // _RUNS, _RUNS).astype(np.intp)
        return np.asarray(arranged[(starts[:, None] + np.arange(most // _RUNS)).ravel()])

    def clusterings(self, blocks: int) -> list[Ints]:
        """Ways to cut the rows into parts that are all but independent of each other."""
        ways = [] if self.groups is None else [self.groups]
        if self.time is not None:
            steps = codes_of(self.time)
            count = int(steps.max()) + 1
            # A panel's groups already keep its serial correlation, so a short one needs no blocks.
            if self.groups is None or count >= blocks:
                ways.append(codes_of(steps * blocks // count))
        if self.coords is not None:
            ways.append(_tiles(self.coords, blocks))
        return ways

    def tiles(self, count: int) -> Ints:
        assert self.coords is not None
        return _tiles(self.coords, count)


def codes_of(values: Floats) -> Ints:
    return np.asarray(np.unique(values, return_inverse=True)[1])


def _as_codes(labels: Any) -> Any:
    """Ids of 16 digits or more would run together as floats."""
    if isinstance(labels, pd.DataFrame):
        return labels.apply(_as_codes)
    if np.ndim(labels) != 1 or pd.api.types.infer_dtype(column := pd.Series(labels)) != "integer":
        return labels
    if column.abs().max() < 2**53:
        return labels
    codes = column.rank(method="dense")
    return codes if isinstance(labels, pd.Series) else codes.to_numpy()


def _tiles(coords: Floats, count: int) -> Ints:
    """About `count` rectangles with as many rows in each: strips, each cut across."""
    across = max(int(np.ceil(count**0.5)), 1)

    def parts(values: Floats) -> Ints:
        return np.searchsorted(np.sort(values), values) * across // len(values)

    strips = parts(coords[:, 0])
    tiles = strips * across
    for strip in np.unique(strips):
        tiles[strips == strip] += parts(coords[strips == strip, 1])
    return codes_of(tiles)


def _one_column(rows: Rows, values: Any, option: str) -> tuple[str, Variable]:
    if isinstance(values, str):
        raise CannotCheck(f"{option} takes a column's values, as in {option}=data[{values!r}].")
    columns = rows.columns(values, option)
    if len(columns) != 1:
        raise CannotCheck(f"{option} must be one column, but has {len(columns)}.")
    [(name, column)] = columns.items()
    if column.missing.any():
        at = rows.as_given(np.flatnonzero(column.missing)[:1])[0]
        raise CannotCheck(f"{option} is missing at position {at}. Every row needs a value.")
    return name, column
