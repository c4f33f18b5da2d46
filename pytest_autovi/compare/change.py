"""A changed model's errors beside the old one's, on held-out rows that are mostly the same."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.axes import LEAST_ROWS, Axis, Crossing
from pytest_autovi.compare.comparison import Comparison
from pytest_autovi.compare.pairing import Overlap
from pytest_autovi.compare.scan import Scan, Segments, has_rows, noise_within
from pytest_autovi.compare.scored import Scored
from pytest_autovi.compare.segments import SegmentVerdicts, bonferroni, in_order
from pytest_autovi.compare.table import Plan, Tally
from pytest_autovi.compare.verdict import Departure
from pytest_autovi.data.columns import OF_PREDICTIONS
from pytest_autovi.facts import Fact
from pytest_autovi.findings import Change
from pytest_autovi.patterns import LEVEL_GONE

# Shares of alpha. Most harm shows in the total. Its two tests nearly always agree, so each has most
# of their joint share.
_WEIGHTS = {
    "loss": 0.65,
    "absolute": 0.25,
    "bias": 0.02,
    "tail": 0.03,
    "worse": 0.08,
    "biased": 0.07,
}
_OF_THE_MEAN = (
    "rmse",
    "deviance",
    "log_loss",
    "brier",
    "pinball",
    "interval_score",
)  # a biased prediction harms these
_LEAST_SHARE = 0.15  # of a segment's unpaired variance; a change may be larger there than elsewhere
_OTHER_ROWS = 0.2  # a bin whose size changed by this share no longer holds the same rows
_CROSSED_VIEWS, _CROSSED_RANGES, _CROSSED_LEVELS = 12, 6, 50


@dataclass(frozen=True, eq=False)
class PullRequest:
    comparison: Comparison
    overlap: Overlap
    views: list[str]
    both: tuple[Scored, Scored] | None  # each side's rows, where they are at hand
    weight: float = 1.0  # its share of alpha

    @cached_property
    def departures(self) -> list[Departure]:
        comparison, weights = self.comparison, {k: v * self.weight for k, v in _WEIGHTS.items()}
        own, *shorter = comparison.reference.losses.tested(comparison.metric)
        p_values = [
            self._loss_p(own) / weights["loss"],
            *(self._loss_p(k) / weights["absolute"] for k in shorter),
        ]
        whole = [
            comparison.worse(min(p_values)),
            *comparison.wild(weights["tail"], paired=self.overlap.is_paired),
        ]
        if self._minds_bias:
            scan = comparison.overall_scan(allowed=np.ones(1))
            whole.append(
                comparison.biased(2 * float(ndtr(-scan.bias_z()[0])) / weights["bias"], scan)
            )
        found = in_order(whole, self.segments, comparison.options)
        if self.views[1:] and any(departure.fails(comparison.options) for departure in whole):
            # Any noise in new predictions tilts the errors against them, which says nothing more.
            found = [d for d in found if d in whole or d.view != self.views[0]]
        return found

    @cached_property
    def change(self) -> Change:
        loss = self.comparison.metric.loss
        variance, df = min(
            self.overlap.variance(loss), (sum(self.comparison.unpaired_variances(loss)), 1e9)
        )
        half_width = -float(stdtrit(df, 0.025)) * math.sqrt(variance)
        paired = self.overlap.is_paired or self.overlap.is_same
        return self.comparison.change(half_width, self.segments.ranking, paired=paired)

    @cached_property
    def is_better(self) -> bool:
        comparison, loss = self.comparison, self.comparison.metric.loss
        variance = min(self.overlap.variance(loss)[0], sum(comparison.unpaired_variances(loss)))
        least = max(
            1.645 * math.sqrt(variance) * comparison.metric.power, math.log1p(comparison.margin)
        )
        return comparison.growth < math.exp(-least)

    @cached_property
    def segments(self) -> SegmentVerdicts:
        comparison, segments = self.comparison, self.comparison.reference.segments
        new = comparison.tally.by_bin.like(segments.members @ comparison.tally.by_bin.values)
        chosen = np.isin(segments.names, self._comparable)[segments.view]
        periods = comparison.reference.stored.periods
        judged = has_rows(segments.old, new) & chosen & (segments.members @ ~self._is_alike == 0)
        scan = Scan(
            segments,
            segments.old,
            new,
            judged,
            comparison.reference.losses,
            np.ones(len(judged)),
            self._share,
            # What rows of one period share is on both sides, if the rows are the same.
            math.inf if self.overlap.is_paired or not periods else periods.count,
        )
        found = self._verdicts(scan)
        if self.both is None or len(self._comparable) < 3 or found.has_failed:
            return found
        crossed = self._verdicts(self._crossed(found))
        return crossed if crossed.has_failed else found

    def levels_gone(self) -> list[Departure]:
        """On the same rows, a level can vanish only if something now calls it by another name."""
        found, rows = [], self.comparison.new.rows - self.comparison.old.rows
        for name, (levels, lost) in self._gone.items():
            if self.overlap.is_paired and rows > -lost / 2:
                found.append(
                    Departure.certain(
                        LEVEL_GONE, name, Fact("levels_vanished", names=levels, rows=lost)
                    )
                )
        return found

    def notes(self, has_ids: bool) -> list[Fact]:
        failed = {departure.view for departure in self.levels_gone()}
        notes = [
            Fact("levels_left", name=k, names=v[0])
            for k, v in self._gone.items()
            if k not in failed
        ]
        views = self.comparison.reference.views(self.comparison.options.against)
        asked = [name for name in views if name not in OF_PREDICTIONS]
        if not has_ids and (lost := [name for name in asked if name not in self._comparable]):
            notes.append(Fact("views_gone", names=lost))
        return notes

    def _loss_p(self, loss: str) -> float:
        """Other rows give another metric by chance, so theirs must surely pass the margin."""
        comparison, overlap = self.comparison, self.overlap
        power = comparison.metric.power if loss == comparison.metric.loss else 1
        factor = (1 + comparison.margin) ** (overlap.changed / power)
        p_value, (variance, df) = comparison.unpaired_p(loss, factor), overlap.variance(loss)
        if math.isinf(variance):
            return p_value
        ratio = float(comparison.new.mean(loss) / (comparison.old.mean(loss) + 1e-200)) / factor
        return min(p_value, float(stdtr(df, -(ratio - 1) / math.sqrt(ratio * variance + 1e-200))))

    @property
    def _minds_bias(self) -> bool:
        return self.comparison.metric.name in _OF_THE_MEAN and not self.is_better

    @cached_property
    def _share(self) -> float:
        """Of an unpaired comparison's variance that is left by pairing."""
        comparison = self.comparison
        loss = comparison.reference.losses.tested(comparison.metric)[-1]
        if not self.overlap.is_paired or loss not in comparison.reference.errors.noise:
            return 1.0
        share = self.overlap.variance(loss)[0] / sum(comparison.unpaired_variances(loss))
        return min(max(share, _LEAST_SHARE), 1.0)

    @cached_property
    def _old_rows(self) -> Floats:
        views = self.comparison.reference.stored.views
        return np.concatenate([view.errors.rows for view in views if view.errors])

    @cached_property
    def _is_alike(self) -> Floats:
        """For each bin of a feature, whether it still holds like rows."""
        comparison, old = self.comparison, self._old_rows
        new = comparison.tally.by_bin.rows * comparison.old.rows / comparison.new.rows
        room = (
            _OTHER_ROWS * old
            + 4 * np.sqrt(2 * old * self.overlap.changed)
            + LEAST_ROWS * (old == 0)
            + 3
        )
        is_alike = np.abs(new - old) <= (room if self.overlap.is_paired else np.inf)
        is_alike[comparison.tally.plan.cells[self.views[0]]] = True
        return np.asarray(is_alike)

    @cached_property
    def _comparable(self) -> list[str]:
        """The views with most of their rows in bins that still hold like rows."""
        cells, old = self.comparison.tally.plan.cells, self._old_rows
        kept = old * (self._is_alike & (self.comparison.tally.by_bin.rows > 0))
        plan = self.comparison.tally.plan
        return [
            name
            for name in self.views
            if name == self.views[0]
            or kept[cells[name]].sum()
            >= old[cells[name]].sum()
            * (0.75 if getattr(plan.axes[name], "bounds", ()) and self.overlap.is_paired else 1e-9)
        ]

    @cached_property
    def _gone(self) -> dict[str, tuple[list[str], int]]:
        """For each column of levels, those that have no rows now, and how many they had."""
        found, tally = {}, self.comparison.tally
        for view in self.comparison.reference.stored.views[1:]:
            cells = tally.plan.cells[view.name]
            old, new = self._old_rows[cells][:-1], tally.by_bin.rows[cells][:-1]
            expected = old * self.comparison.new.rows / self.comparison.old.rows
            lost = np.flatnonzero((expected >= LEAST_ROWS / 2) & (new == 0))
            if view.axis.levels and view.name in self.views and len(lost) and new.any():
                lost = lost[np.argsort(-old[lost], kind="stable")]
                found[view.name] = [view.axis.levels[k] for k in lost], int(old[lost].sum())
        return found

    def _verdicts(self, scan: Scan) -> SegmentVerdicts:
        weight = self.weight / (1 if self.both is None else 2)
        # Two models put different rows in a bin of their predictions, so its losses don't compare.
        by_loss = (np.array(scan.segments.names) != self.views[0])[scan.segments.view]
        p_of_bias = (
            bonferroni(2 * scan.tests, weight * _WEIGHTS["biased"]) if self._minds_bias else None
        )
        return SegmentVerdicts(
            self.comparison,
            scan,
            by_loss,
            bonferroni(scan.tests, weight * _WEIGHTS["worse"]),
            p_of_bias,
        )

    def _crossed(self, single: SegmentVerdicts) -> Scan:
        """Every pair of the views that come nearest to failing alone."""
        assert self.both is not None
        reference, columns = self.comparison.reference, self.both[0].columns
        segments = reference.segments
        scores = dict(
            zip(segments.names, np.maximum.reduceat(single.z, segments.starts[:-1]), strict=True)
        )
        names = sorted(self._comparable[1:], key=lambda name: -scores[name])[:_CROSSED_VIEWS]
        coarse = {}
        for name in sorted(names, key=self._comparable.index):
            x, levels = columns[name].values, columns[name].levels
            sizes = dict(zip(levels or (), np.bincount(x).tolist() if levels else (), strict=False))
            coarse[name] = (
                Axis.of_levels(sizes, _CROSSED_LEVELS)
                if levels
                else Axis.of_numbers(x, _CROSSED_RANGES)
            )
        axes: dict[str, Axis | Crossing] = {
            f"{a} and {b}": Crossing((a, b), coarse[a], coarse[b])
            for a, b in combinations(coarse, 2)
        }
        plan = Plan(axes, reference.losses)
        old, new = (Tally.of(plan, rows).by_bin for rows in self.both)
        noise = [noise_within(old[cells]) for cells in plan.cells.values()]
        segments = Segments.of(axes, old, noise, [(0.0, 0.0)] * len(axes), is_rounded=False)
        new = new.like(segments.members @ new.values)
        judged = (segments.old.rows >= LEAST_ROWS) & (new.rows > 0)
        return Scan(
            segments, segments.old, new, judged, reference.losses, np.ones(len(judged)), self._share
        )
