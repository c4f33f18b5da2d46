"""Rows counted into tables. Tallies add up, so any number of rows takes the same memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines import hashing
from pytest_autovi.baselines.axes import Axis
from pytest_autovi.baselines.document import MadeFrom
from pytest_autovi.baselines.layout import (
    ALL_FEATURES,
    OUTCOME_ONLY,
    POSITION,
    Layout,
    is_iso,
    key_hashes,
)
from pytest_autovi.baselines.sample import Scored
from pytest_autovi.data.columns import MISSING_LEVEL, Variable
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import ABSOLUTE
from pytest_autovi.views.bins import BINS, indicator

CELLS = 256  # that a hash falls in, for pairings and for a column's commonest value

# Columns of a table of errors; then three for each loss: capped, its square, and what the cap cut.
ROWS, WEIGHT, PREDICTION, ERROR, CUT_ERROR, _LOSSES = range(6)

# Columns of a table of inputs.
GIVEN, MISSING, OUTSIDE, STRANGE, NOT_ZERO, LOG_SIZE, SUM, SQUARES, TEXT = range(9)

_CELLS_AT_ONCE = 400_000
_LARGEST_KEPT = 20


@dataclass(eq=False)
class Tally:
    layout: Layout
    name: str = ""
    rows: int = 0  # all of them, labelled or not
    complete: int = 0  # with an outcome, a prediction and any weight
    columns: frozenset[str] = frozenset()  # those that every batch had
    has_outcome: bool = False  # whether one was given, even if it is all missing
    dates: dict[str, tuple[str, str]] = field(default_factory=dict)  # each column's first and last
    sums: dict[object, Floats] = field(default_factory=dict)
    largest: list[tuple[float, int]] = field(default_factory=list)  # errors past the cap: positions
    commonest: dict[tuple[int, int], float] = field(default_factory=dict)  # (view, cell): its value

    @classmethod
    def of(cls, layout: Layout, rows: Scored, fit: Fit) -> "Tally":
        has_outcome = fit.given is None or "y_true" in fit.given.numbers
        empty = cls(layout, fit.name, columns=frozenset(rows.columns), has_outcome=has_outcome)
        if not len(rows.y):
            return empty
        layout.made_from.require_like(MadeFrom.of(fit), "the baseline", "today's data")
        total, step = empty, max(_CELLS_AT_ONCE // len(layout.axes), 5000)
        for start in range(0, len(rows.y), step):
            part = replace(empty, sums={}, commonest={})
            part._count(rows.take(slice(start, start + step)))
            total += part
        total.dates = {name: days for name, v in rows.columns.items() if (days := _days(v))}
        return total

    def __add__(self, other: "Tally") -> "Tally":
        if not (self.rows and other.rows):
            return self if self.rows else other
        sums = dict(self.sums)
        for key, values in other.sums.items():
            if key == ("pairs", POSITION):
                values = np.roll(values, self.complete, axis=0)
            sums[key] = sums[key] + values if key in sums else values
        later = [(error, position + self.rows) for error, position in other.largest]
        return Tally(
            self.layout,
            self.name,
            self.rows + other.rows,
            self.complete + other.complete,
            self.columns & other.columns,
            self.has_outcome or other.has_outcome,
            {
                name: (
                    min(*days, *other.dates.get(name, days)),
                    max(*days, *other.dates.get(name, days)),
                )
                for name, days in self.dates.items()
            },
            sums,
            sorted(self.largest + later, key=lambda pair: -abs(pair[0]))[:_LARGEST_KEPT],
            self.commonest | other.commonest,
        )

    def total(self, name: str) -> float:
        """Of "labelled" rows, "capped" rows, or "outcome" sizes."""
        return float(self.sums.get(name, 0))

    @staticmethod
    def loss_column(layout: Layout, loss: str) -> int:
        return _LOSSES + 3 * sorted(layout.caps).index(loss)

    def _count(self, rows: Scored) -> None:
        layout, plan = self.layout, self.layout.periods
        self.rows, views = len(rows.y), len(layout.axes)
        period = plan.index(rows.columns[plan.column]) if plan else None
        periods = plan.count + 1 if plan else 1
        self.sums["inputs"] = np.zeros((views, periods, TEXT + 1))
        self.sums["values"] = np.zeros((views, periods, CELLS))
        bins = np.zeros((views, self.rows), np.int32)
        for view, (name, axis) in enumerate(layout.axes.items()):
            variable = rows.columns.get(name) or Variable(np.full(self.rows, np.nan))
            bins[view] = self._count_inputs(view, axis, variable, period)
        self.sums["bins"] = np.array([np.bincount(row, minlength=BINS) for row in bins])
        bins += np.arange(0, views * BINS, BINS, dtype=np.int32)[:, None]
        self.sums["labelled"] = np.array(self.rows - np.count_nonzero(np.isnan(rows.y)))

        positions = np.flatnonzero(rows.complete)
        self.complete = len(positions)
        if self.complete < self.rows:
            lacking = ~rows.complete & ~np.isnan(rows.y)
            self.sums["unpredicted"] = np.bincount(bins[:, lacking].ravel(), minlength=views * BINS)
            rows, bins = rows.take(positions), bins[:, positions]
        if not (self.complete and layout.caps):
            return
        values = self._row_values(rows, positions)
        self.sums["errors"] = (indicator(bins, views * BINS) @ values).reshape(views, BINS, -1)
        if period is not None:
            cells = bins + (period[positions] * (views * BINS)).astype(np.int32)
            by_period = indicator(cells, periods * views * BINS) @ values
            self.sums["periods"] = by_period.reshape(periods, views, BINS, -1)[:-1]
        self._count_pairs(rows, values[:, _LOSSES::3])

    def _row_values(self, rows: Scored, positions: Ints) -> Floats:
        layout, error = self.layout, rows.y - rows.mu
        losses, cap = layout.losses(rows.y, rows.mu), layout.caps[ABSOLUTE]
        values = np.empty((_LOSSES + 3 * len(layout.caps), len(error)))
        values[ROWS], values[WEIGHT], values[PREDICTION] = 1, 1, rows.mu
        np.subtract(error, error.clip(-cap, cap, out=values[ERROR]), out=values[CUT_ERROR])
        for loss, limit in layout.caps.items():
            k = self.loss_column(layout, loss)
            np.subtract(
                losses[loss], np.minimum(losses[loss], limit, out=values[k]), out=values[k + 2]
            )
        if layout.made_from.weighted and layout.weighted:
            values[_LOSSES + 1 :: 3] = 0
            values[WEIGHT:] *= rows.weights
        np.square(values[_LOSSES::3], out=values[_LOSSES + 1 :: 3])
        far = np.flatnonzero(values[CUT_ERROR])
        self.sums["capped"] = np.array(len(far))
        far = far[np.argsort(-np.abs(error[far]), kind="stable")[:_LARGEST_KEPT]]
        self.largest = list(zip(error[far].tolist(), positions[far].tolist(), strict=True))
        self.sums["outcome"] = np.abs(rows.y) @ values[WEIGHT]
        return np.ascontiguousarray(values.T)

    def _count_pairs(self, rows: Scored, losses: Floats) -> None:
        outcome = hashing.of_numbers(rows.y) if self.layout.keys else None
        for key in self.layout.keys:
            assert outcome is not None
            if key not in (OUTCOME_ONLY, POSITION, ALL_FEATURES, *rows.columns):
                continue
            hashes = key_hashes(rows, key, outcome)
            cells = np.arange(len(hashes)) % CELLS if key == POSITION else hashes >> np.uint64(56)
            # Few enough bits that their sum is exact in a float.
            checks = (hashes & np.uint64(0xFFFFF)).astype(np.float64)
            values = np.column_stack([np.ones(len(hashes)), checks, losses])
            self.sums["pairs", key] = indicator(cells, CELLS) @ values

    def _count_inputs(self, view: int, axis: Axis, variable: Variable, period: Ints | None) -> Ints:
        """Gives each row's bin."""
        inputs, values = self.sums["inputs"][view], self.sums["values"][view]

        def count(column: int, amounts: Floats) -> None:
            if period is not None:
                inputs[:, column] = np.bincount(period, amounts, len(inputs))
            else:
                inputs[0, column] = (
                    np.count_nonzero(amounts) if amounts.dtype == bool else amounts.sum()
                )

        count(GIVEN, np.ones(self.rows, bool))
        if axis.bounds:
            x = axis.numbers(variable)
            if x is None:
                count(TEXT, ~variable.missing)
                x = np.full(self.rows, np.nan)
            bins, missing = axis.numeric_bins(x), np.isnan(x)
            low, high = axis.bounds[0], axis.bounds[-1]
            place = (x - (low + high) / 2) / (high - low)
            place[missing] = 0
            outside, size = np.abs(place) > 0.5, np.abs(x)
            positive = size > 0
            count(STRANGE, np.abs(place) > 1.5)  # more than a whole range beyond it
            count(NOT_ZERO, positive)
            count(LOG_SIZE, np.log(np.where(positive, size, 1)))
            count(SUM, place)
            count(SQUARES, place * place)
            cells = (hashing.of_numbers(x) >> np.uint64(56)).astype(np.intp)
        else:
            codes, places, levels = axis.codes(variable)
            is_missing = np.array([level == MISSING_LEVEL for level in levels])
            bins = axis.level_bins(places)[codes]
            missing, strange = is_missing[codes], ((places < 0) & ~is_missing)[codes]
            count(STRANGE, strange)
            outside = strange
            cells = (hashing.of_levels(levels) >> np.uint64(56)).astype(np.intp)[codes]
        count(MISSING, missing)
        count(OUTSIDE, outside)
        cells = cells if period is None else cells + period * CELLS
        known = cells[~missing] if missing.any() else cells
        values[:] = np.bincount(known, minlength=values.size).reshape(values.shape)
        if axis.bounds and period is None and values.max() > 0.05 * self.rows:
            cell = int(values.argmax())
            self.commonest[view, cell] = float(
                np.median(variable.values[(cells == cell) & ~missing])
            )
        return bins


def _days(variable: Variable) -> tuple[str, str] | None:
    if variable.is_date and not variable.missing.all():
        ends = np.floor([np.nanmin(variable.values), np.nanmax(variable.values)]).astype(
            "datetime64[D]"
        )
        return str(ends[0]), str(ends[1])
    if variable.levels and all(map(is_iso, variable.levels[:5])):
        days = [
            variable.levels[k][:10]
            for k in np.unique(variable.values)
            if is_iso(variable.levels[k])
        ]
        return (min(days), max(days)) if days else None
    return None
