"""How a baseline bins a prediction or a feature, so that later data can be binned alike."""

import math
import re
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.variables import MISSING_LEVEL, Variable, level_key
from pytest_autovi.wording import number, printable

# The file is committed, so no bin of it may single out a few rows.
MIN_LEVEL_ROWS = 20
_ROWS_PER_BIN = 40
_MAX_BINS = 16
MAX_LEVELS = 31

_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?\b|\d{1,2}[/.]\d{1,2}[/.]\d{2,4}\b")
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|index|no|number))$|[a-z](Id|ID)$")


@dataclass(frozen=True)
class Axis:
    """The last bin holds missing numbers, or all levels that aren't named."""

    bounds: tuple[float, ...] = ()  # of a number: its range's ends, with the edges between
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, variable: Variable) -> "Axis":
        if variable.levels is None:
            return cls(bounds=_bounds(variable.values))
        sizes = np.bincount(variable.values, minlength=len(variable.levels))
        common = np.sort(np.argsort(-sizes, kind="stable")[:MAX_LEVELS])
        return cls(levels=tuple(variable.levels[i] for i in common if sizes[i] >= MIN_LEVEL_ROWS))

    @property
    def size(self) -> int:
        return len(self.bounds) or len(self.levels) + 1

    def bins(self, variable: Variable, name: str) -> tuple[Ints, Mask]:
        """Each row's bin, and whether it lies outside the range and was put in the nearest."""
        x = variable.values
        if self.bounds:
            if variable.levels is not None:
                keys = ["nan" if k == MISSING_LEVEL else level_key(k) for k in variable.levels]
                try:
                    x = np.array(keys, np.float64)[x]
                except ValueError:
                    raise CannotCheck(
                        f"{name!r} holds numbers in the baseline, but categories now."
                    ) from None
            bins = np.zeros(len(x), np.uint8)
            for edge in self.bounds[1:-1]:
                bins += x > edge
            bins[np.isnan(x)] = self.size - 1
            return bins, (x < self.bounds[0]) | (x > self.bounds[-1])
        levels = variable.levels
        if levels is None:
            values, x = np.unique(x, return_inverse=True)
            levels = tuple(MISSING_LEVEL if np.isnan(v) else f"{v:.15g}" for v in values)
        exact = {level: i for i, level in enumerate(self.levels)}
        loose = {level_key(level): i for level, i in exact.items()}
        other = len(self.levels)
        known = [exact[k] if k in exact else loose.get(level_key(k), other) for k in levels]
        return np.array(known, np.uint8)[x], np.zeros(len(x), bool)

    def where(self, name: str, first: int, last: int) -> str:
        """The rows in a run of bins, in words."""
        name, other = printable(name), first == self.size - 1
        if not self.bounds:
            return (
                f"where {name} is {'a rare level' if other else printable(self.levels[first], 30)}"
            )
        if other:
            return f"where {name} is missing"
        low, high = self.bounds[first], self.bounds[min(last + 1, self.size - 1)]
        return f"where {name} is {number(low, 6)} to {number(high, 6)}"


def why_left_out(name: str, variable: Variable) -> str | None:
    """Columns that would expose rows, or that move by their nature, stay out of a baseline."""
    values = variable.values
    if variable.levels is not None:
        if all(_DATE.match(level) or level == MISSING_LEVEL for level in variable.levels):
            return "dates"
        named = _IDENTIFIER.search(name) and len(variable.levels) > MAX_LEVELS
        rare = np.bincount(values).max() < MIN_LEVEL_ROWS
        return (
            "identifiers"
            if named or variable.is_identifier
            else "only rare levels"
            if rare
            else None
        )
    if variable.is_date:
        return "dates"
    values = values[~np.isnan(values)]
    if len(values) < MIN_LEVEL_ROWS or values.min() == values.max():
        return "too few values"
    if (values != np.rint(values)).any():
        return None
    distinct = len(np.unique(values))
    serial = distinct == len(values) and (np.ptp(values) < 10 * distinct or values.min() > 1e8)
    named = _IDENTIFIER.search(name) and distinct > max(len(values) / 10, MAX_LEVELS)
    return "identifiers" if serial or named else None


def rounded(value: float, step: float, steps_up: int = 0) -> float:
    """To a multiple of the power of ten at or below `step`, and then that many multiples up."""
    power = math.floor(math.log10(step))
    return round((round(value / 10.0**power) + steps_up) * 10.0**power, -power) + 0.0


def _bounds(x: Floats) -> tuple[float, ...]:
    x = np.sort(x[~np.isnan(x)])
    n, low, high = len(x), float(x[0]), float(x[-1])
    least = max(1e-9 * max(abs(low), abs(high)), 1e-100)
    bins = min(max(n // _ROWS_PER_BIN, 2), _MAX_BINS)
    cuts = np.unique(np.r_[low, x[np.arange(1, bins) * n // bins], high])
    edges, taken = [], 0
    for cut, following in zip(cuts[:-1].tolist(), cuts[1:].tolist(), strict=True):
        edge = rounded(cut, max((following - cut) / 4, least), 1)
        below = int(np.searchsorted(x, edge, "right"))
        if min(below - taken, n - below) >= MIN_LEVEL_ROWS:
            edges.append(edge)
            taken = below
    step = max((high - low) / 20, least)
    return rounded(low, step, -1), *edges, rounded(high, step, 1)
