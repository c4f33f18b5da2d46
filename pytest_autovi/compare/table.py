"""The table of sums, by period and bin. Tables add up, so more rows take no more memory."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.compare.axes import Axis, Crossing
from pytest_autovi.compare.document import Means
from pytest_autovi.compare.metrics import Losses
from pytest_autovi.compare.periods import Label, period_labels
from pytest_autovi.compare.scored import Scored
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.losses import ABSOLUTE
from pytest_autovi.views.bins import indicator

# What is summed. The first two count rows that may be incomplete, and the others don't.
GIVEN, LABELLED, ROWS, NEGATIVE, WEIGHT, VOLUME, OUTCOME_SIZE, RAW_ERROR = range(8)
# Then three for the error, and three for each loss.
CAPPED, SQUARES, WHOLE = range(3)
_FIRST = RAW_ERROR + 1
ERROR = "error"
HASH_CELLS = 256
MAX_CELLS = 5_000_000  # periods times bins
_CELLS_AT_ONCE = 1_000_000
_LARGEST_KEPT = 100


@dataclass(frozen=True, eq=False)
class Sums:
    """Lines of the table (..., columns), with the means that they give."""

    values: Floats
    losses: tuple[str, ...]

    @classmethod
    def of_means(cls, tables: list[Means], losses: tuple[str, ...]) -> "Sums":
        """From stored tables, one under the other. A figure that was withheld is NaN."""

        def stacked(pick: Any, default: float) -> Floats:
            parts = (pick(table) or [default] * len(table.rows) for table in tables)
            return np.array([value for part in parts for value in part], float)

        rows = stacked(lambda table: table.rows, 0)
        weight = rows * np.nan_to_num(stacked(lambda table: table.weight, 1))
        values = np.zeros((len(rows), _FIRST + 3 * (1 + len(losses))))
        values[:, :NEGATIVE], values[:, WEIGHT] = rows[:, None], weight
        values[:, VOLUME] = weight * stacked(lambda table: table.volume, np.nan)
        for k, name in enumerate((ERROR, *losses)):
            means = stacked(
                lambda t, name=name: t.losses.get(name) if name != ERROR else t.bias, np.nan
            )
            values[:, _FIRST + 3 * k + CAPPED] = values[:, _FIRST + 3 * k + WHOLE] = weight * means
        values[rows == 0] = 0
        return cls(values, losses)

    def __getitem__(self, lines: Any) -> "Sums":
        return Sums(self.values[lines], self.losses)

    def like(self, values: Floats) -> "Sums":
        return Sums(values, self.losses)

    def total(self) -> "Sums":
        return Sums(self.values.sum(axis=0), self.losses)

    def column(self, column: int) -> Floats:
        return self.values[..., column]

    @property
    def rows(self) -> Floats:
        return self.values[..., ROWS]

    def sum(self, name: str, kind: int = CAPPED) -> Floats:
        """Of the error, or of a loss."""
        if name != ERROR and name not in self.losses:
            return np.full(self.rows.shape, np.nan)
        return self.values[..., _FIRST + 3 * (ERROR, *self.losses).index(name) + kind]

    def mean(self, name: str, kind: int = CAPPED) -> Floats:
        return np.asarray(self.sum(name, kind) / self._weight)

    def average(self, column: int) -> Floats:
        return np.asarray(self.values[..., column] / self._weight)

    def noise(self, loss: str) -> Floats:
        """A row's variance over the squared mean."""
        return np.asarray(
            np.maximum(self.rows * self.large(loss) / (self.sum(loss) + 1e-300) - 1, 0)
        )

    def large(self, loss: str) -> Floats:
        """The size of the losses that make up most of the sum."""
        return np.asarray(self.sum(loss, SQUARES) / (self.sum(loss) + 1e-300))

    @cached_property
    def _weight(self) -> Floats:
        return np.asarray(self.values[..., WEIGHT] + 1e-300)


@dataclass(frozen=True)
class Plan:
    """What to sum, and over which bins."""

    axes: dict[str, Axis | Crossing]
    losses: Losses
    keys: tuple[tuple[str, ...], ...] = ()  # of pairings
    period: str | None = None  # its column
    blocks: dict[Label, Label] | None = None  # for periods that are joined, or left out

    @cached_property
    def cells(self) -> dict[str, slice]:
        """Where each view's bins are in the table."""
        ends = np.cumsum([axis.size for axis in self.axes.values()]).tolist()
        return dict(zip(self.axes, map(slice, [0, *ends], ends), strict=False))

    @property
    def size(self) -> int:
        return sum(axis.size for axis in self.axes.values())


class WildRow(NamedTuple):
    """One whose error is past the cap."""

    error: float
    prediction: float
    at: int
    period: Label


@dataclass(eq=False)
class Tally:
    plan: Plan
    rows: int = 0  # all of them, labelled or not
    periods: dict[Label, Floats] = field(default_factory=dict)  # each (bins, columns)
    groups: dict[tuple[str, ...], Floats] = field(default_factory=dict)  # by a hash of each key
    largest: list[WildRow] = field(default_factory=list)
    capped: int = 0  # how many are wild

    @classmethod
    def of(cls, plan: Plan, rows: Scored) -> "Tally":
        total, step = cls(plan), max(_CELLS_AT_ONCE // max(len(plan.axes), 10), 5000)
        for start in range(0, len(rows), step):
            total += cls._of_chunk(
                plan, rows if len(rows) <= step else rows.take(slice(start, start + step))
            )
        return total

    def __add__(self, other: "Tally") -> "Tally":
        if not (self.rows and other.rows):
            return self if self.rows else other
        periods = self.periods | other.periods
        _require_few(len(periods), self.plan)
        periods |= {k: v + other.periods[k] for k, v in self.periods.items() if k in other.periods}
        groups = {k: v + other.groups[k] for k, v in self.groups.items() if k in other.groups}
        later = [row._replace(at=row.at + self.rows) for row in other.largest]
        largest = sorted(self.largest + later, key=lambda row: -abs(row.error))[:_LARGEST_KEPT]
        rows, capped = self.rows + other.rows, self.capped + other.capped
        return Tally(self.plan, rows, periods, groups, largest, capped)

    def within(self, labels: list[Label]) -> "Tally":
        """Of some of its periods."""
        periods = {label: self.periods[label] for label in labels}
        largest = [row for row in self.largest if row.period in periods]
        part = replace(self, periods=periods, largest=largest, capped=len(largest))
        part.rows = int(part.overall.column(GIVEN))
        return part

    @cached_property
    def by_bin(self) -> Sums:
        first, *others = self.periods.values()
        return Sums(sum(others, first), self.plan.losses.names)

    @cached_property
    def overall(self) -> Sums:
        return self.line(self.by_bin.values)

    def line(self, by_bin: Floats) -> Sums:
        """All rows of one period together."""
        first = next(iter(self.plan.cells.values()))
        return Sums(by_bin[..., first, :].sum(axis=-2), self.plan.losses.names)

    def digest(self, key: tuple[str, ...]) -> str:
        counts_and_checks = self.groups[key][:, [ROWS, -1]].astype("<i8", order="C")
        return hashlib.sha256(counts_and_checks.tobytes()).hexdigest()[:16]

    @classmethod
    def _of_chunk(cls, plan: Plan, rows: Scored) -> "Tally":
        period, labels = _periods_of(plan, rows)
        _require_few(len(labels), plan)
        values, size = _row_values(plan.losses, rows), plan.size
        cells = np.empty((len(plan.axes), len(rows)), np.int32)
        for line, (name, axis) in zip(cells, plan.axes.items(), strict=True):
            line[:] = axis.bins(name, rows.columns)
            line += plan.cells[name].start
        if len(labels) > 1:
            cells += (period * size).astype(np.int32)
        sums = (indicator(cells, len(labels) * size) @ values).reshape(len(labels), size, -1)
        tally = cls(plan, len(rows), dict(zip(labels, sums, strict=True)))
        for key in filter(rows.has, plan.keys):
            hashes = rows.key_hashes(key)
            at = (hashes >> np.uint64(56)).astype(np.intp)
            # Few enough bits that their sum is exact in a float.
            checks = np.bincount(at, (hashes & np.uint64(0xFFFFF)) * values[:, ROWS], HASH_CELLS)
            tally.groups[key] = np.column_stack([indicator(at, HASH_CELLS) @ values, checks])
        if plan.losses.caps:
            errors = (rows.y - rows.mu) * values[:, ROWS]
            far = np.flatnonzero(np.abs(errors) > plan.losses.caps[ABSOLUTE])
            kept = far[np.argsort(-np.abs(errors[far]), kind="stable")[:_LARGEST_KEPT]].tolist()
            tally.largest = [
                WildRow(float(errors[at]), float(rows.mu[at]), at, labels[period[at]])
                for at in kept
            ]
            tally.capped = len(far)
        return tally


def _periods_of(plan: Plan, rows: Scored) -> tuple[Ints, list[Label]]:
    """Each row's place among the labels. Rows of no period are under None."""
    if plan.period not in rows.columns:
        return np.zeros(len(rows), np.intp), [None]
    codes, labels = period_labels(rows.columns[str(plan.period)])
    labels = labels if plan.blocks is None else [plan.blocks.get(label) for label in labels]
    places = {label: k for k, label in enumerate(dict.fromkeys(labels))}
    return np.array([places[label] for label in labels], np.intp)[codes], list(places)


def _row_values(losses: Losses, rows: Scored) -> Floats:
    """What each row adds to its cells (rows, columns)."""
    values = np.zeros((_FIRST + 3 * (1 + len(losses.names)), len(rows)))
    values[GIVEN], values[LABELLED], values[ROWS] = 1, ~np.isnan(rows.y), rows.complete
    chosen: Any = slice(None) if values[ROWS].all() else np.flatnonzero(values[ROWS])
    y, mu, weights = rows.y[chosen], rows.mu[chosen], rows.weights[chosen]
    if losses.caps and len(y):
        values[NEGATIVE:_FIRST, chosen] = y < 0, np.ones(len(y)), mu, np.abs(y), y - mu
        joint = rows.joint and rows.joint.take(chosen)
        each = {ERROR: losses.error(y, mu, joint), **losses(y, mu, joint)}
        for k, name in enumerate((ERROR, *losses.names)):
            cap = losses.error_cap if name == ERROR else losses.caps[name]
            values[_FIRST + 3 * k + CAPPED, chosen] = each[name].clip(-cap, cap)
            values[_FIRST + 3 * k + WHOLE, chosen] = each[name]
        if losses.weighs:
            values[WEIGHT:, chosen] *= weights
        np.square(values[_FIRST + CAPPED :: 3], out=values[_FIRST + SQUARES :: 3])
    return np.ascontiguousarray(values.T)


def _require_few(periods: int, plan: Plan) -> None:
    if periods * plan.size > MAX_CELLS:
        raise CannotCheck(
            f"There are {periods:,} periods or more, of {plan.size:,} bins each, and the limit is "
            f"{MAX_CELLS:,} in all. Check fewer periods at a time."
        )
