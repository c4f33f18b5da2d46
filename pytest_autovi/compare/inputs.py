"""Broken inputs, by one rule: a statistic of a column is surely far past what few periods exceed.

No column's name plays a part.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.compare.axes import Axis, as_levels
from pytest_autovi.compare.document import Inputs
from pytest_autovi.data import hashing
from pytest_autovi.data.columns import MISSING_LEVEL, Variable, level_spelling
from pytest_autovi.facts import Fact

# In the order in which they are blamed. All but "scale" are shares of rows.
STATISTICS = ("missing", "recased", "commonest", "scale", "unseen", "gone")
MISSING, RECASED, COMMONEST, SCALE, UNSEEN, GONE = STATISTICS
CONSTANT = (
    0.95  # the share of a period's rows with one value, in a column that is set once a period
)
_SHARE_MARGIN = 0.1
_REACH = 0.75  # a number is unseen if it is this many widths outside the usual range
_SPANS_BACK, _SPANS_ON = 10, 100  # how far a calendar column may count, in spans of the baseline
_LEAST_FACTOR, _SURE_FACTOR = 1.5, 4.0  # the first may be a change of unit, and the second is


@dataclass(frozen=True)
class Measure:
    """One statistic of tonight's column."""

    statistic: str
    value: float
    rows: float  # in effect; for "scale", one over its variance
    effect: Fact

    def surely(self, z: float) -> float:
        """Its lower confidence bound: Wilson's, for a share."""
        if self.statistic == SCALE:
            return self.value - z / math.sqrt(self.rows)
        p, k = self.value, z * z / self.rows
        return (p + k / 2 - math.sqrt(k * p * (1 - p) + k * k / 4)) / (1 + k)


def ceiling(statistic: str, usual: float) -> float:
    """Past this, a statistic is no ordinary movement."""
    if statistic == SCALE:
        return min(math.log(_LEAST_FACTOR) + 4 * usual, math.log(_SURE_FACTOR) + usual)
    if statistic == COMMONEST:  # a flag's mix may change by much, and a measurement's by little
        return float(max(usual, 0.01) ** (1 / 3))
    return usual + _SHARE_MARGIN * min(1, 3 * (1 - usual))


@dataclass(frozen=True, eq=False)
class Numbers:
    """A numeric column in one period."""

    ordered: Floats  # those that aren't missing
    rows: int

    @classmethod
    def of(cls, x: Floats) -> "Numbers":
        ordered = np.sort(x)
        return cls(ordered[: np.searchsorted(ordered, np.inf, "right")], len(x))

    def quantile(self, share: float) -> float:
        return float(self.ordered[round(share * (len(self.ordered) - 1))])

    @cached_property
    def logs(self) -> Floats:
        return np.asarray(np.log(np.abs(self.ordered[self.ordered != 0])))

    @property
    def spread(self) -> float | None:
        width = self.quantile(0.9) - self.quantile(0.1)
        return math.log(width) if width > 0 else None

    def outside(self, low: float, high: float) -> float:
        inside = self.ordered.searchsorted(high, "right") - self.ordered.searchsorted(low)
        return float(len(self.ordered) - inside) / self.rows

    def measures(self, usual: Inputs) -> list[Measure]:
        x, found = self.ordered, [_missing(self.rows - len(self.ordered), self.rows)]
        if not len(x) or usual.range is None:
            return found
        ends = np.flatnonzero(np.concatenate([[True], x[1:] != x[:-1], [True]]))
        sizes = ends[1:] - ends[:-1]
        share, value = float(sizes.max() / len(x)), float(x[ends[sizes.argmax()]])
        found.append(Measure(COMMONEST, share, len(x), Fact(COMMONEST, share=share, value=value)))
        if len(self.logs) and usual.magnitude is not None and not usual.moves:
            found.append(self._scale(usual.magnitude, usual.spread))
        low, high = usual.range
        reach = _REACH * (high - low)
        # Where none was negative, half of a usual value below zero is as far out as any.
        least = -math.exp(usual.magnitude or 0) / 2 if low >= 0 else -math.inf
        limits = _calendar(low, high) if usual.moves else (max(low - reach, least), high + reach)
        share = self.outside(*limits)
        effect = Fact("far_out", share=share, low=low, high=high)
        return [*found, Measure(UNSEEN, share, self.rows, effect)]

    def _scale(self, magnitude: float, spread: float | None) -> Measure:
        """A change of unit moves the size and the spread alike. A season seldom does."""
        size, own = float(self.logs.mean()) - magnitude, self.spread
        wider = size if spread is None or own is None else own - spread
        both = min(abs(size), abs(wider)) if size * wider > 0 else 0.0
        precision = len(self.logs) / (float(self.logs.var()) + 1e-9)
        return Measure(SCALE, both, precision, Fact("rescaled", factor=math.exp(min(size, 700))))


@dataclass(frozen=True, eq=False)
class Levels:
    """A column of categories in one period."""

    levels: tuple[str, ...]
    sizes: Ints

    @classmethod
    def of(cls, column: Variable) -> "Levels":
        codes, levels = as_levels(column)
        return cls(levels, np.bincount(codes, minlength=len(levels)))

    def measures(self, known: Mask, recased: Mask) -> list[Measure]:
        rows, sizes = int(self.sizes.sum()), self.sizes.copy()
        if MISSING_LEVEL in self.levels:
            sizes[self.levels.index(MISSING_LEVEL)] = 0
        given = int(sizes.sum())
        found = [_missing(rows - given, rows)]
        if not given:
            return found
        for statistic, chosen, among in (
            (RECASED, sizes * recased, rows),
            (COMMONEST, sizes * (np.arange(len(sizes)) == sizes.argmax()), given),
            (UNSEEN, sizes * ~known, rows),
        ):
            share, top = float(chosen.sum() / among), chosen.argmax()
            # A rare level may be a person's name.
            value = self.levels[top] if chosen[top] >= min(20, rows / 4) else None
            found.append(
                Measure(statistic, share, among, Fact(statistic, share=share, value=value))
            )
        return found

    def against(self, axis: Axis, usual: Inputs) -> tuple[Mask, Mask]:
        """Which levels the baseline knows, and which it knows only in another letter case."""
        named = {*axis.levels, *usual.more_levels} - {*usual.broken_levels}
        known = np.array([level in named for level in self.levels], bool)
        recased = np.zeros(len(known), bool)
        if len(others := np.flatnonzero(~known & (self.sizes > 0))):
            spelled = {level_spelling(level) for level in named}
            folded = {level.casefold() for level in spelled}
            texts = [level_spelling(self.levels[k]) for k in others.tolist()]
            known[others] = [text in spelled for text in texts]
            if usual.sketch:
                bits = np.unpackbits(np.frombuffer(usual.sketch, np.uint8)) > 0
                unnamed = np.array([text.casefold() not in folded for text in texts])
                known[others] |= bits[sketch_places(texts, len(bits))] & unnamed
            recased[others] = [text.casefold() in folded for text in texts]
        return known | (usual.moves & ~recased), recased & ~known


def is_nightly(usual: Inputs) -> bool:
    """Whether a column is set once a period, as the weekday is."""
    return usual.moves or usual.usual.get(COMMONEST, 0) > CONSTANT


def sketch_places(levels: list[str], bits: int) -> Ints:
    return (hashing.of_texts(levels) % np.uint64(bits)).astype(np.intp)


def gone(axis: Axis, usual: Floats, tonight: Floats, period_rows: float, roster: bool) -> Measure:
    """The baseline's share of rows in levels that tonight lacks, less what its size explains.

    `usual` and `tonight` are rows by bin.
    """
    shares, absent = usual[:-1] / max(usual.sum(), 1), tonight[:-1] == 0
    thinned = 0.0 if roster else max(1 - tonight.sum() / period_rows, 0)
    chance = thinned ** (shares * period_rows)
    share = max(float(shares @ (absent - chance)), 0)
    variance = float(shares**2 @ (chance * (1 - chance)))
    names = [axis.levels[k] for k in np.flatnonzero(absent)[np.argsort(-shares[absent])].tolist()]
    effect = Fact("levels_gone", names=names, share=float(shares @ absent), of=len(shares))
    return Measure(GONE, share, max(share * (1 - share), 0.01) / (variance + 1e-12), effect)


def stability_index(before: Floats, after: Floats, ranges: Ints | None = None) -> float:
    """The population stability index of two columns of rows by bin."""
    if ranges is not None:
        before, after = np.add.reduceat(before, ranges), np.add.reduceat(after, ranges)
    used = before + after > 0
    p, q = before[used] + 0.5, after[used] + 0.5
    p, q = p / p.sum(), q / q.sum()
    return float((q - p) @ np.log(q / p))


def _calendar(low: float, high: float) -> tuple[float, float]:
    """Parts of a year start again, waves turn negative, and codes such as 202612 skip."""
    span = max(high - low + 1, high / 10_000)
    least = low - _SPANS_BACK * span if low > 366 else -_SPANS_BACK * max(high, -low)
    return least, high + _SPANS_ON * span


def _missing(count: int, rows: int) -> Measure:
    return Measure(MISSING, count / rows, rows, Fact(MISSING, share=count / rows))
