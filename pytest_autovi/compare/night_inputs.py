"""Tonight's features and predictions, labelled or not: breakage fails, and movement is a note."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from scipy.special import ndtri

from pytest_autovi.arrays import Floats
from pytest_autovi.compare import pictures
from pytest_autovi.compare.axes import LEAST_ROWS, RANGES, rounded
from pytest_autovi.compare.document import Column
from pytest_autovi.compare.history import Entry
from pytest_autovi.compare.inputs import (
    COMMONEST,
    GONE,
    SCALE,
    STATISTICS,
    UNSEEN,
    Levels,
    Measure,
    Numbers,
    ceiling,
    gone,
    is_nightly,
    stability_index,
)
from pytest_autovi.compare.reference import Reference
from pytest_autovi.compare.scored import Scored
from pytest_autovi.compare.table import GIVEN, Tally
from pytest_autovi.compare.today import CurrentSums
from pytest_autovi.compare.verdict import Departure
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.patterns import BROKEN_INPUT, INPUT_SHIFT, OVER_LIMIT

SHIFT = "shift"  # the population stability index, as a limit names it
_WORTH_A_NOTE = 0.1  # the customary line between a stable and a shifted population
_MOVES_NOTED = 5
_SETTLED = 4  # the last nights widen no range, or a fast drift would excuse itself step by step


@dataclass(frozen=True, eq=False)
class Feed:
    """One column tonight."""

    column: Column
    counts: Floats  # rows by bin
    measures: list[Measure]
    outside: float = 0.0  # the share of rows outside the baseline's range, or in a new level
    crept: tuple[float, float, float] | None = None  # see `Entry.inputs`
    usual_scale: float = 0.0  # how far its scale has crept so far

    @classmethod
    def of(cls, column: Column, night: "NightOfInputs") -> "Feed":
        name, axis, usual = column.name, column.axis, column.inputs
        counts, values = (
            night.tally.by_bin.column(GIVEN)[night.tally.plan.cells[name]],
            night.rows.columns[name],
        )
        if not axis.bounds:
            levels = Levels.of(values)
            measures = levels.measures(*levels.against(axis, usual))
            if GONE in usual.usual:
                periods = night.reference.stored.periods
                size = periods.rows if periods else night.reference.stored.rows
                measures.append(gone(axis, np.array(usual.rows), counts, size, usual.roster))
            unseen = sum(m.value for m in measures if m.statistic == UNSEEN)
            return cls(column, counts, measures, max(unseen - usual.usual.get(UNSEEN, 0), 0))
        x = axis.numbers(values)
        assert x is not None
        numbers = Numbers.of(x)
        if usual.range is None or not len(numbers.ordered):
            return cls(column, counts, numbers.measures(usual))
        # A season or a growing business creeps, so recent nights and the volume widen the range.
        recent = [entry.inputs[name] for entry in night.past[:-_SETTLED] if name in entry.inputs]
        low, high = usual.range
        lows, highs, scales = zip(
            (low, high, 0), (low, high * night.growth, np.log(night.growth)), *recent, strict=True
        )
        reached = min(lows), max(highs)
        measures = numbers.measures(
            usual if reached == usual.range else replace(usual, range=reached)
        )
        scale = sum(m.value for m in measures if m.statistic == SCALE)
        deciles, crept = (numbers.quantile(0.1), numbers.quantile(0.9)), None
        has_moved = (
            deciles[0] < low or deciles[1] > high or scale > 2 * usual.usual.get(SCALE, 0) + 0.1
        )
        if has_moved and numbers.rows >= LEAST_ROWS and not usual.moves:
            step = max(high - low, 1e-99) / 10
            crept = rounded(deciles[0], step), rounded(deciles[1], step), round(scale, 2)
        outside = (
            0.0
            if usual.moves
            else numbers.outside(min(low, axis.bounds[0]), max(high, axis.bounds[-1]))
        )
        return cls(column, counts, measures, outside, crept, max(scales))

    @cached_property
    def shift(self) -> float:
        size = len(self.counts)
        is_fine = self.column.axis.bounds and size > RANGES + 1
        ranges = (
            np.unique(np.linspace(0, size - 1, RANGES + 1).astype(np.intp)) if is_fine else None
        )
        return stability_index(np.array(self.column.inputs.rows), self.counts, ranges)

    @property
    def shift_by_chance(self) -> float:
        """The index that so few rows give on average, when nothing has moved."""
        bins = min(len(self.counts), RANGES + 1) if self.column.axis.bounds else len(self.counts)
        return float(
            (bins - 1) * (1 / self.counts.sum() + 1 / max(sum(self.column.inputs.rows), 1))
        )

    @property
    def is_nightly(self) -> bool:
        return is_nightly(self.column.inputs)

    def picture(self) -> Picture:
        return pictures.distribution(self.column, self.counts, self.outside)

    def breakage(self, z: float | None, limits: Mapping[str, float]) -> Departure | None:
        """The first statistic that is surely too high, or that is past the user's own limit.

        Without `z`, only limits hold.
        """
        name, usual = self.column.name, self.column.inputs.usual
        for measure in sorted(self.measures, key=lambda m: STATISTICS.index(m.statistic)):
            statistic = measure.statistic
            if (limit := limits.get(f"{name}.{statistic}")) is not None:
                if measure.value > limit:
                    effect = Fact("past_column_limit", effect=measure.effect, limit=limit)
                    return self._departure(OVER_LIMIT, effect)
            elif z is not None and statistic in usual:
                most = ceiling(statistic, usual[statistic]) + self.usual_scale * (
                    statistic == SCALE
                )
                # These two ceilings are far above the usual, so halfway is proof enough.
                least = (usual[statistic] + most) / 2 if statistic in (COMMONEST, SCALE) else most
                if measure.value > most and measure.surely(z) > least:
                    return self._departure(
                        BROKEN_INPUT,
                        Fact("past_usual", effect=measure.effect, usual=usual[statistic]),
                    )
        return None

    def past_shift(self, limit: float) -> Departure | None:
        effect = Fact("input_shift", index=self.shift, limit=limit)
        return (
            Departure.certain(INPUT_SHIFT, self.column.name, effect, picture=self.picture)
            if self.shift > limit + self.shift_by_chance
            else None
        )

    def expected_growth(self, loss: str = SQUARED) -> float | None:
        """The factor by which the baseline's mean loss would change, at tonight's values."""
        errors = self.column.errors
        if errors is None or loss not in errors.losses:
            return None
        losses = np.array(errors.losses[loss], float)
        rows, losses = np.array(errors.rows) * ~np.isnan(losses), np.nan_to_num(losses)
        tonight = self.counts * (rows > 0)
        if not (tonight.any() and rows @ losses):
            return None
        return float((tonight @ losses / tonight.sum()) / (rows @ losses / rows.sum()))

    def _departure(self, pattern: str, effect: Fact) -> Departure:
        remedy = Fact("mend_input", name=self.column.name)
        return Departure.certain(
            pattern, self.column.name, effect, picture=self.picture, remedy=remedy
        )


@dataclass(frozen=True, eq=False)
class NightOfInputs:
    reference: Reference
    today: CurrentSums
    tally: Tally
    rows: Scored  # all of tonight's, or a sample
    names: list[str]  # of the views that were asked for
    past: list[Entry]
    growth: float  # of the volume

    @cached_property
    def feeds(self) -> dict[str, Feed]:
        wanted = {*filter(self.today.is_there, self.names)}
        return {v.name: Feed.of(v, self) for v in self.reference.stored.views if v.name in wanted}

    def breakages(
        self, gated: list[str], alpha: float, limits: Mapping[str, float]
    ) -> list[Departure]:
        """At most one for each column. Features come before the predictions that they break."""
        z, found = -float(ndtri(alpha / max(len(gated), 1))), []
        for name in sorted(self.names, key=self.names[0].__eq__):
            if name in self.feeds:
                found.append(self.feeds[name].breakage(z if name in gated else None, limits))
            elif name in gated:
                effect = Fact("retyped" if name in self.today.columns else "column_gone")
                found.append(
                    Departure.certain(
                        BROKEN_INPUT, name, effect, remedy=Fact("mend_input", name=name)
                    )
                )
        return list(filter(None, found))

    def shifts(
        self, most: float | None, limits: Mapping[str, float], exempt: tuple[str, ...]
    ) -> list[Departure]:
        """A column that is set once a period differs from the whole baseline on every night."""
        found = []
        for name, feed in sorted(self.feeds.items(), key=lambda pair: -pair[1].shift):
            limit = limits.get(
                f"{name}.{SHIFT}", None if feed.is_nightly or name in exempt else most
            )
            found += [] if limit is None else [feed.past_shift(limit)]
        return list(filter(None, found))

    def series_gone(self) -> list[Fact]:
        """Too few to fail, of levels that have a row every night."""
        return [
            Fact("levels_left", name=name, names=measure.effect.names)
            for name, feed in self.feeds.items()
            for measure in feed.measures
            if measure.statistic == GONE and feed.column.inputs.roster and measure.effect.names
        ]

    def movement(self) -> Fact:
        """The columns that moved beyond chance, by how much they should move the errors."""
        moves = []
        for name, feed in self.feeds.items():
            if not feed.is_nightly and feed.shift > _WORTH_A_NOTE + 2 * feed.shift_by_chance:
                factor = feed.expected_growth()
                moves.append((name, feed.shift, None if factor is None else factor**0.5 - 1))
        moves.sort(key=lambda move: (-round(abs(move[2] or 0), 3), -move[1]))
        return Fact("inputs_moved", moves=moves[:_MOVES_NOTED]) if moves else Fact("inputs_stable")
