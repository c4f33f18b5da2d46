"""Views: the columns that residuals are plotted against."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.data.columns import FITTED, MISSING_LEVEL, Variable
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.facts import Fact, Region
from pytest_autovi.views.bins import BINS, level_bins, numeric_bins

MAX_VIEWS = 5000

# A level may be a person's name, so it is printed only if it has this many rows or, in small data,
# a few rows that are this share of them.
COMMON_ROWS = 20
_FEW_ROWS, _COMMON_SHARE = 5, 0.05

# A range's ends are rounded, by at most these shares of its width and of its rows.
_END_ROOM, _DROPPED = 0.03, 0.02


@dataclass(frozen=True, eq=False)
class View:
    name: str
    variable: Variable
    bins: Ints
    totals: Floats  # rows in each bin

    @classmethod
    def of(cls, name: str, variable: Variable) -> "View":
        binned = numeric_bins if variable.levels is None else level_bins
        return cls._binned(name, variable, binned(variable.values))

    @classmethod
    def _binned(cls, name: str, variable: Variable, bins: Ints) -> "View":
        return cls(name, variable, bins, np.bincount(bins, minlength=BINS).astype(np.float64))

    def take(self, rows: Ints) -> "View":
        return self._binned(self.name, self.variable.take(rows), self.bins[rows])

    @property
    def is_factor(self) -> bool:
        return self.variable.levels is not None

    @property
    def has_missing(self) -> bool:
        """Whether bin 0 holds missing numbers."""
        return not self.is_factor and bool(np.isnan(self.variable.values[self.bins.argmin()]))

    @property
    def varies(self) -> bool:
        return bool(np.count_nonzero(self.totals) > 1)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.bins, values, BINS)

    def means(self, values: Floats) -> Floats:
        return np.asarray(self.sums(values) / np.maximum(self.totals, 1))

    def printable_levels(self) -> tuple[str | None, ...] | None:
        """A factor's levels, with None for those that are too rare to print."""
        levels = self.variable.levels
        if levels is None:
            return None
        sizes = np.bincount(self.variable.values, minlength=len(levels))
        least = min(COMMON_ROWS, max(_FEW_ROWS, _COMMON_SHARE * len(self.bins)))
        return tuple(
            level if size >= least or level == MISSING_LEVEL else None
            for level, size in zip(levels, sizes.tolist(), strict=True)
        )

    def region(self, first: int, last: int, by: Floats | None = None) -> tuple[Region, Mask]:
        """The rows in a run of bins. Of levels that share a bin, the one where `by` is largest."""
        x = self.variable.values
        inside = (self.bins >= first) & (self.bins <= last)
        if levels := self.printable_levels():
            sizes = np.bincount(x[inside])
            sums = sizes if by is None else np.bincount(x[inside], by[inside])
            code = int(np.where(sizes > 0, sums / np.sqrt(sizes.clip(1)), -np.inf).argmax())
            region = Region(self.name, level=levels[code], is_rare=levels[code] is None)
            return region, np.asarray(x == code)
        known = inside & ~np.isnan(x)
        if not known.any():
            return Region(self.name, is_missing=True), inside
        values = x[known]
        low, high = float(values.min()), float(values.max())
        if self.variable.is_date or low == high:
            resolution = (high - low or float(np.nanmax(x) - np.nanmin(x))) / 1000
            date = self.variable.is_date
            return Region(self.name, low, high, is_date=date, resolution=resolution), known
        low, high = -_round_end(-values, -x), _round_end(values, x)
        return Region(self.name, low, high), (x >= low) & (x <= high)


def _round_end(values: Floats, x: Floats) -> float:
    """The roundest top for a range of `x`. It may drop a few of its values, but takes in no other,
    so that two ranges never overlap."""
    end, room = float(values.max()), _END_ROOM * float(np.ptp(values))
    gap = float(np.min(x - end, initial=np.inf, where=x > end))
    place = -1 - int(_DROPPED * len(values)) * (gap < np.inf)
    least = max(float(np.partition(values, place)[place]), end - room)
    for power in range(math.ceil(math.log10(room)) + 1, -330, -1):
        rounded = round(math.ceil(round(least / 10.0**power, 9)) * 10.0**power, -power)
        if rounded <= end or rounded < end + min(gap / 2, room):
            break
    return max(rounded, least)


def choose_views(
    fitted: Floats,
    features: Mapping[str, Variable],
    extra: Mapping[str, Variable],
    against: tuple[str, ...] | None,
) -> tuple[list[View], list[Fact]]:
    """The views of a check, the one that gets the most weight first; and notes on any left out."""
    known = {FITTED: Variable(fitted), **features, **extra}
    for name in against or ():
        if name not in known:
            raise CannotCheck(
                f"There is no view {name!r}. {choices(name, known)} "
                "A column that isn't in the model goes in extra=."
            )
    asked = dict.fromkeys([*(against or ()), *extra])
    names = [*asked] if against else [*dict.fromkeys([FITTED, *extra, *known])]
    notes = []
    if unusable := [name for name in names if known[name].is_identifier]:
        if refused := [name for name in unusable if name in asked]:
            raise CannotCheck(
                f"{refused[0]!r} is text that differs in most rows, so it can't be a view. If it "
                "holds dates or numbers, convert it first, as with pandas.to_datetime."
            )
        names = [name for name in names if name not in unusable]
        notes.append(Fact("identifiers", names=unusable))
    require_few_views(len(names))
    if not against and len(features) == 1:
        [(name, only)] = features.items()
        if name not in extra and only.levels is None and _same_axis(only.values, fitted):
            names = [name, *extra]
    views = [View.of(name, known[name]) for name in names]
    return [view for view in views if view.varies] or views[:1], notes


def require_few_views(count: int) -> None:
    if count > MAX_VIEWS:
        raise CannotCheck(
            f"There are {count:,} columns to view, and the limit is {MAX_VIEWS:,}. Give fewer "
            "features, or name the views in against=."
        )


def _same_axis(a: Floats, b: Floats) -> bool:
    a, b = a - a[0], b - b[0]
    return bool((a @ b) ** 2 > (1 - 1e-7) * (a @ a) * (b @ b))
