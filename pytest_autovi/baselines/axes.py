"""How a baseline bins a prediction or a feature, so that later data can be binned alike."""

import math
import re

import numpy as np
from msgspec import Struct

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import MISSING_LEVEL, Variable, level_key
from pytest_autovi.facts import Region
from pytest_autovi.views.bins import BINS, bins_between
from pytest_autovi.views.view import COMMON_ROWS

# The file is committed, so every figure in it covers at least this many rows.
LEAST_ROWS = COMMON_ROWS

_ROWS_PER_BIN = 40
_MAX_BINS = 16
MAX_LEVELS = BINS - 1
_MAX_KNOWN_LEVELS = 2000

# A range ends this many mean excesses beyond its 20th outermost row: past nearly any honest value,
# but without telling any row's own.
_REACH = 6

_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?\b|\d{1,2}[/.]\d{1,2}[/.]\d{2,4}\b")
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|number))$|[a-z](Id|ID)$")


class Axis(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The last bin holds missing numbers, or all levels that have no bin of their own."""

    bounds: tuple[float, ...] = ()  # of a number: its range's ends, with the edges between
    whole: bool = False  # whether its numbers were all whole
    levels: tuple[str, ...] = ()
    other_levels: tuple[str, ...] = ()  # common enough to name, so that new ones can be told

    def __post_init__(self) -> None:
        rising = (np.diff(self.bounds) > 0).all() and np.isfinite(self.bounds).all()
        if not rising or len(self.bounds) == 1 or self.size > BINS:
            raise ValueError("a view's bins don't add up")

    @classmethod
    def of(cls, variable: Variable) -> "Axis":
        if variable.levels is None:
            x = variable.values
            return cls(bounds=_bounds(x), whole=np.array_equal(x, np.rint(x), equal_nan=True))
        sizes = np.bincount(variable.values, minlength=len(variable.levels))
        common = np.argsort(-sizes, kind="stable")[
            : min(np.sum(sizes >= LEAST_ROWS), _MAX_KNOWN_LEVELS)
        ]
        own, others = (
            tuple(variable.levels[k] for k in np.sort(part))
            for part in np.split(common, [MAX_LEVELS])
        )
        return cls(levels=own, other_levels=others)

    @property
    def size(self) -> int:
        return len(self.bounds) or len(self.levels) + 1

    @property
    def places(self) -> Ints:
        """Each bin's place among a plot's."""
        return np.append(np.arange(self.size - 1) * (BINS - 2) // max(self.size - 2, 1), [BINS - 1])

    def numbers(self, variable: Variable) -> Floats | None:
        """A column for a numeric axis; None if it is now text. Flags may be True and False."""
        if variable.levels is None:
            return variable.values
        flags = {"0": 0.0, "1": 1.0, MISSING_LEVEL: np.nan}
        keys = [level_key(level) for level in variable.levels[:4]]
        if not all(key in flags for key in keys):
            return None
        return np.asarray(np.array([flags[key] for key in keys])[variable.values])

    def numeric_bins(self, x: Floats) -> Ints:
        bins = bins_between(self.bounds[1:-1], x)
        bins[np.isnan(x)] = self.size - 1
        return bins

    def codes(self, variable: Variable) -> tuple[Ints, Ints, tuple[str, ...]]:
        """Each row's level, each level's place among those named (or -1), and their names."""
        levels, codes = variable.levels, variable.values
        if levels is None:
            values, codes = np.unique(codes, return_inverse=True)
            levels = tuple(MISSING_LEVEL if np.isnan(v) else f"{v:.15g}" for v in values.tolist())
        exact = {level: k for k, level in enumerate((*self.levels, *self.other_levels))}
        places = [exact.get(level, -1) for level in levels]
        if -1 in places:
            loose = {level_key(level): k for level, k in exact.items()}
            places = [
                k if k >= 0 else loose.get(level_key(v), -1)
                for k, v in zip(places, levels, strict=True)
            ]
        return codes, np.array(places, np.intp), levels

    def level_bins(self, places: Ints) -> Ints:
        return np.where(places < 0, self.size - 1, np.minimum(places, self.size - 1))

    def positions(self, variable: Variable) -> Floats:
        """Where to draw each row: at its own number, or at its level's bin."""
        if self.bounds:
            x = self.numbers(variable)
            return np.full(len(variable.values), np.nan) if x is None else x
        codes, places, _ = self.codes(variable)
        return np.asarray(self.level_bins(places)[codes] * 1.0)

    def fills(self, variable: Variable, rows: list[int]) -> bool:
        """Whether a column has these rows in each bin, as far as their rounding tells."""
        x = self.positions(variable)
        counts = np.bincount(
            self.numeric_bins(x) if self.bounds else x.astype(np.intp), minlength=self.size
        )
        return bool((np.abs(counts - rows) < np.where(rows, 3, LEAST_ROWS)).all())

    def region(self, name: str, first: int, last: int) -> Region:
        """The rows in a run of bins."""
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


def why_left_out(name: str, variable: Variable) -> str | None:
    """Columns that would expose rows, or that move by their nature, stay out of a baseline."""
    values = variable.values
    if is_date(variable):
        return "dates"
    if variable.levels is not None:
        if variable.is_identifier or (
            _IDENTIFIER.search(name) and len(variable.levels) > len(values) / 10 > 3
        ):
            return "identifiers"
        return "only rare levels" if np.bincount(values).max() < LEAST_ROWS else None
    values = values[~np.isnan(values)]
    if len(values) < LEAST_ROWS or values.min() == values.max():
        return "too few values"
    if (values != np.rint(values)).any():
        return None
    distinct = len(np.unique(values))
    serial = distinct == len(values) and (np.ptp(values) < 10 * distinct or values.min() > 1e8)
    named = _IDENTIFIER.search(name) and distinct > max(len(values) / 10, MAX_LEVELS)
    return "identifiers" if serial or named else None


def is_date(variable: Variable) -> bool:
    levels = [level for level in variable.levels or () if level != MISSING_LEVEL]
    return variable.is_date or (bool(levels) and all(map(_DATE.match, levels)))


def rounded(value: float, step: float, steps_up: int = 0) -> float:
    """To a multiple of the power of ten at or below `step`, and then that many multiples up."""
    power = math.floor(math.log10(step))
    return round((round(value / 10.0**power) + steps_up) * 10.0**power, -power) + 0.0


def _bounds(x: Floats) -> tuple[float, ...]:
    x = np.sort(x[~np.isnan(x)])
    n = len(x)
    least = max(1e-9 * abs(float(x[n // 2])), 1e-100)
    bins = min(max(n // _ROWS_PER_BIN, 2), _MAX_BINS)
    cuts = np.unique(x[np.r_[0, np.arange(1, bins) * n // bins, n - min(LEAST_ROWS, n)]])
    edges, taken = [], 0
    for cut, following in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        edge = rounded(cut, max((following - cut) / 4, least), 1)
        below = int(np.searchsorted(x, edge, "right"))
        if min(below - taken, n - below) >= LEAST_ROWS:
            edges.append(edge)
            taken = below
    low, high = -_end(-x[::-1]), _end(x)
    step = max((high - low) / 20, least, 1e-3 * abs(high) * (high == low))
    return rounded(min([low, *edges]), step, -1), *edges, rounded(max([high, *edges]), step, 1)


def _end(ordered: Floats) -> float:
    """The mean excess is taken from the median, so that a wild value doesn't move it."""
    top = ordered[-min(LEAST_ROWS + 1, len(ordered) // 2 + 1) :]
    return float(top[0] + _REACH * np.median(top[1:] - top[0]) / math.log(2))
