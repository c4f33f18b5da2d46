"""How a column is cut into bins, and which runs of those bins are segments."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from msgspec import Struct
from scipy import sparse

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import MISSING_LEVEL, Variable, level_key
from pytest_autovi.facts import Region
from pytest_autovi.views.bins import BINS, bins_between
from pytest_autovi.views.view import COMMON_ROWS

# The file is committed, so every figure in it covers at least this many rows.
LEAST_ROWS = COMMON_ROWS
MAX_LEVELS = 20_000
RANGES = 16  # of a number, at most; runs of bins start and end only at that many places
# A range ends this many mean excesses beyond its 20th outermost row: past nearly any honest value,
# but without telling any row's own.
_REACH = 6


class Axis(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, dict=True):
    """The last bin holds missing numbers, or all levels that have no bin of their own."""

    bounds: tuple[float, ...] = ()  # of a number: its range's ends, with the edges between
    whole: bool = False  # whether its numbers were all whole
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        rising = (np.diff(self.bounds) > 0).all() and np.isfinite(self.bounds).all()
        if not rising or len(self.bounds) == 1:
            raise ValueError("a view's bins don't add up")

    @classmethod
    def of_levels(cls, sizes: dict[str, int], most: int = MAX_LEVELS) -> "Axis":
        common = sorted((-size, level) for level, size in sizes.items() if size >= LEAST_ROWS)
        return cls(levels=tuple(sorted(level for _, level in common[:most])))

    @classmethod
    def of_numbers(cls, x: Floats, ranges: int = RANGES, sampled: float = 1.0) -> "Axis":
        """`sampled` is the share of all rows that `x` holds.

        Whole numbers may be codes, as of shops. If their values are common, each gets its own bin.
        """
        x = np.sort(x[~np.isnan(x)]) if not np.isnan(x).all() else np.zeros(1)
        whole, n = bool((x == np.rint(x)).all()), len(x)
        least = max(1e-9 * abs(float(x[n // 2])), 1e-100)
        values, sizes = np.unique(x, return_counts=True) if whole else (x, np.ones(1))
        are_codes = sizes[sizes >= LEAST_ROWS * sampled].sum() > n / 2 and abs(values).max() < 1e15
        if (
            whole
            and are_codes
            and ranges == RANGES
            and len(values) <= MAX_LEVELS
            and sizes.mean() > 2
        ):
            starts = np.array(group_starts(sizes, LEAST_ROWS * sampled)[1:], np.intp)
            is_common = sizes >= LEAST_ROWS * sampled  # then it is closed on both sides, to name it
            edges = [*values[starts - 1] + 0.5, *values[-1:][is_common[-1:]] + 0.5]
            edges = np.array([*values[:1][is_common[:1]] - 0.5, *edges]).tolist()
        else:
            edges = _quantile_edges(x, min(max(n // (2 * LEAST_ROWS), 2), ranges), least)
        low, high = -_end(-x[::-1]), _end(x)
        low, high = min([low, *edges]), max([high, *edges])
        step = max((high - low) / 20, least, 1e-3 * abs(high) * (high == low))
        ends = rounded(low, step, -1), rounded(high, step, 1)
        return cls(bounds=(ends[0], *edges, ends[1]), whole=whole)

    @property
    def size(self) -> int:
        return len(self.bounds) or len(self.levels) + 1

    def numbers(self, column: Variable) -> Floats | None:
        """A column for a numeric axis; None if it is now text. Flags may be True and False."""
        if column.levels is None:
            return column.values
        flags = {"0": 0.0, "1": 1.0, MISSING_LEVEL: np.nan}
        if not all(level_key(level) in flags for level in column.levels):
            return None
        return np.asarray(np.array([flags[level_key(k)] for k in column.levels])[column.values])

    def bins(self, name: str, columns: dict[str, Variable]) -> Ints | int:
        """Each row's bin. A column that is gone, or is now text, has all its rows in the last."""
        column, last = columns.get(name), self.size - 1
        if column is None:
            return last
        if not self.bounds:
            codes, levels = as_levels(column)
            return np.asarray(self.places(levels)[codes])
        if (x := self.numbers(column)) is None:
            return last
        edges = self.bounds[1:-1]
        bins = bins_between(edges, x) if len(edges) < BINS else np.searchsorted(edges, x)
        bins[np.isnan(x)] = last
        return bins

    def places(self, levels: tuple[str, ...]) -> Ints:
        """The bin of each level, whatever its spelling."""
        known = self.__dict__
        if "exact" not in known:
            known["loose"] = {level_key(level): k for k, level in enumerate(self.levels)}
            known["exact"] = {level: k for k, level in enumerate(self.levels)}
        exact, loose, last = known["exact"], known["loose"], self.size - 1
        found = [exact[v] if v in exact else loose.get(level_key(v), last) for v in levels]
        return np.array(found, np.intp)

    @property
    def members(self) -> Any:
        """A sparse matrix (segments, bins). The single bins come first."""
        return _members(self.size, bool(self.bounds))

    def region(self, name: str, segment: int) -> Region:
        first, last = _runs(self.size, bool(self.bounds))[:, segment].tolist()
        other = first == self.size - 1
        if not self.bounds:
            return Region(name, is_rare=True) if other else Region(name, level=self.levels[first])
        if other:
            return Region(name, is_missing=True)
        low = self.bounds[first] if first else None
        high = self.bounds[last + 1] if last < self.size - 2 else None
        if self.whole:  # a bin holds what is over its lower edge, and up to its upper one
            low = None if low is None else math.floor(low) + (high is not None)
            high = None if high is None else math.floor(high)
        return Region(name, low, high)


@dataclass(frozen=True)
class Crossing:
    """Two columns together. Its segments are those of one, within those of the other."""

    names: tuple[str, str]
    first: Axis
    second: Axis

    @property
    def size(self) -> int:
        return self.first.size * self.second.size

    def bins(self, name: str, columns: dict[str, Variable]) -> Ints:
        first = np.asarray(self.first.bins(self.names[0], columns), np.intp)
        return np.asarray(first * self.second.size + self.second.bins(self.names[1], columns))

    @property
    def members(self) -> Any:
        return sparse.kron(self.first.members, self.second.members, "csr")

    def region(self, name: str, segment: int) -> Region:
        one, other = divmod(segment, self.second.members.shape[0])
        region = self.first.region(self.names[0], one)
        return Region(**{**vars(region), "within": self.second.region(self.names[1], other)})


def as_levels(column: Variable) -> tuple[Ints, tuple[str, ...]]:
    """Each row's code, and the levels. Codes may have been read as numbers."""
    if column.levels is not None:
        return column.values, column.levels
    values, codes = np.unique(column.values, return_inverse=True)
    return codes, tuple(MISSING_LEVEL if np.isnan(v) else f"{v:.15g}" for v in values.tolist())


def group_starts(sizes: Floats, least: float) -> list[int]:
    """Where to cut a row of cells, so that each run holds at least `least`."""
    starts, held, left = [0], 0, float(sizes.sum())
    for k, size in enumerate(sizes.tolist()):
        if held >= least and left >= least:
            starts.append(k)
            held = 0
        held, left = held + size, left - size
    return starts


def rounded(value: float, step: float, steps_up: int = 0) -> float:
    """To a multiple of the power of ten at or below `step`, and then that many multiples up."""
    power = math.floor(math.log10(step))
    return round((round(value / 10.0**power) + steps_up) * 10.0**power, -power) + 0.0


@lru_cache(maxsize=256)
def _runs(size: int, ordered: bool) -> Ints:
    """The first and last bins (2, segments): each bin alone, then runs of up to half the axis."""
    cuts: Any = (
        np.unique(np.linspace(0, size - 1, RANGES + 1).round().astype(int)) if ordered else []
    )
    runs = [
        (start, stop - 1)
        for k, start in enumerate(cuts)
        for stop in cuts[k + 1 : k + 1 + len(cuts) // 2]
        if 1 < stop - start < size - 1
    ]
    return np.array([*((k, k) for k in range(size)), *runs]).T


@lru_cache(maxsize=256)
def _members(size: int, ordered: bool) -> Any:
    first, last = _runs(size, ordered)
    bins = np.concatenate([first[:size], *map(np.arange, first[size:], last[size:] + 1)])
    starts = np.r_[0, np.cumsum(last - first + 1)]
    return sparse.csr_array((np.ones(len(bins)), bins, starts), (len(first), size))


def _quantile_edges(x: Floats, bins: int, least: float) -> list[float]:
    """Round numbers between the rows of sorted `x`, with enough rows on either side of each."""
    n = len(x)
    cuts = np.unique(x[np.r_[0, np.arange(1, bins) * n // bins, n - min(LEAST_ROWS, n)]])
    edges, taken = [], 0
    for cut, following in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        edge = rounded(cut, max((following - cut) / 4, least), 1)
        below = int(np.searchsorted(x, edge, "right"))
        if min(below - taken, n - below) >= LEAST_ROWS:
            edges.append(edge)
            taken = below
    return edges


def _end(ordered: Floats) -> float:
    """The mean excess is taken from the median, so that a wild value doesn't move it."""
    top = ordered[-min(LEAST_ROWS + 1, len(ordered) // 2 + 1) :]
    excess = float(np.median(top[1:] - top[0])) if len(top) > 1 else 0.0
    return float(top[0]) + _REACH * excess / math.log(2)
