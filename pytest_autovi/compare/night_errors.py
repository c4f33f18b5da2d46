"""The errors of one night, or of several together, beside the baseline's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.comparison import Comparison
from pytest_autovi.compare.history import Entry
from pytest_autovi.compare.predictive import LEAST_NIGHTS, Nights, p_among_worst
from pytest_autovi.compare.scan import Scan, degree, has_rows, volume_growth
from pytest_autovi.compare.segments import SegmentVerdicts, bonferroni, in_order
from pytest_autovi.compare.table import ERROR, GIVEN, Sums
from pytest_autovi.compare.verdict import Departure
from pytest_autovi.data.columns import FITTED
from pytest_autovi.facts import Fact
from pytest_autovi.patterns import LASTING_LOSS

# Shares of alpha: of the loss, the absolute error, the mean error, the tail, and the two scans.
# Among periods they mostly rise together, so their shares overlap. A loss that lasts takes its own
# from them all.
_AMONG_PERIODS = {
    "loss": 0.6,
    "absolute": 0.4,
    "bias": 0.25,
    "tail": 0.03,
    "worse": 0.3,
    "biased": 0.1,
}
_AMONG_ROWS = {
    "loss": 0.3,
    "absolute": 0.15,
    "bias": 0.2,
    "tail": 0.05,
    "worse": 0.1,
    "biased": 0.15,
}
_LASTING, _BESIDE_LASTING = 0.35, 0.55
_SERIES, _BESIDE_SERIES = 0.3, 0.65  # and so does the worst of many series
_USUAL_NIGHTS = 14  # whose median volume is the one that is now usual
_MOST_GROWTH = 2.5  # a volume that jumps further than this beyond recent nights' excuses no more


def recent_growths(old: Sums, past: list[Entry]) -> Floats:
    """Each night's volume over the baseline's, or that which is now usual if that is more."""
    lines = [entry.errors for entry in past if entry.errors]
    if not lines:
        return np.ones(0)
    growths = volume_growth(old, Sums.of_means(lines, old.losses))
    return np.asarray(np.maximum(growths, np.median(growths[-_USUAL_NIGHTS:])))


def excused_growth(old: Sums, new: Sums, past: list[Entry]) -> float:
    """The factor by which the volume has grown, as far as it excuses larger errors."""
    recent = recent_growths(old, past)[-_USUAL_NIGHTS:]
    usual = float(recent.min()) if len(recent) else 1.0
    return float(volume_growth(old, new).clip(usual, _MOST_GROWTH * usual))


@dataclass(frozen=True, eq=False)
class NightOfErrors:
    comparison: Comparison
    lines: Sums  # one for each period of today's
    views: list[str]
    label: str
    past: list[Entry]
    growth: float  # of the volume
    expected: float  # the factor by which the baseline's loss would change at tonight's predictions

    @property
    def nights(self) -> Nights | None:
        return self.comparison.reference.nights

    @cached_property
    def labelled(self) -> float:
        """The share of rows whose loss is known, where the others' is still to come."""
        new = self.comparison.new
        return float(new.rows / new.column(GIVEN)) if self.comparison.options.late_labels else 1.0

    @cached_property
    def departures(self) -> list[Departure]:
        weights, comparison = self._weights, self.comparison
        own, *shorter = comparison.reference.losses.tested(comparison.metric)
        p_values = [
            self._loss_p(own) / weights["loss"],
            *(self._loss_p(k) / weights["absolute"] for k in shorter),
        ]
        excused = (self._excused(own) / self.labelled) ** comparison.metric.power
        whole = [comparison.worse(min(p_values), excused), self._biased(weights["bias"])]
        if whole[1].size > 2 * math.sqrt(max(whole[0].size * (2 + whole[0].size), 0)) / 3:
            whole.reverse()  # the mean error accounts for most of the growth
        whole += comparison.wild(weights["tail"])
        if self.nights and self._earlier:
            whole.append(self._lasting(self.nights))
        return in_order(whole, self.segments, comparison.options)

    @cached_property
    def segments(self) -> SegmentVerdicts:
        comparison, weights = self.comparison, self._weights
        reference, count = comparison.reference, len(self.lines.rows)
        segments = reference.ordinary_segments
        new = comparison.tally.by_bin.like(segments.members @ comparison.tally.by_bin.values)
        chosen = np.isin(segments.names, self.views)[segments.view]
        growth = volume_growth(segments.old, new).clip(self.growth, self.growth * _MOST_GROWTH)
        if not self.nights:  # a feature's losses also move with the other inputs
            growth = np.maximum(
                growth, np.where(segments.view > 0, max(self.expected, 1) ** 0.5, 1)
            )
        scan = Scan(
            segments,
            segments.old,
            new,
            has_rows(segments.old, new) & chosen,
            reference.losses,
            growth,
            periods=count,
            partly_labelled=comparison.options.late_labels,
        )
        periods = reference.stored.periods if self.nights else None
        scan = scan.among_series() if periods and periods.worst[2:] else scan

        def p_of(name: str, worst: int) -> Callable[[Floats], Floats]:
            if_normal = bonferroni(scan.tests, weights[name])
            if not (periods and periods.worst):
                # A frozen model's mean errors have no reason to move. Once one surely has, the only
                # question is whether any moved for the worse, which needs less evidence.
                moved = float(if_normal(scan.shift_z.max())) if name == "biased" else 1.0
                return lambda z: np.minimum(
                    if_normal(z), np.maximum(moved, ndtr(-z) / weights[name])
                )
            # The periods' own worst segments are a fair null only for a batch of about their size.
            is_alike = 0.5 <= comparison.tally.rows / periods.rows <= 2

            def among_worst(z: Floats) -> Floats:
                p_values = p_among_worst(z, periods.worst[worst]) / weights[name]
                if name == "worse" and periods.worst[2:]:
                    of_series = p_among_worst(z, periods.worst[2], of_series=True)
                    p_values = np.where(segments.is_series, of_series / weights["series"], p_values)
                return np.asarray(np.maximum(p_values, 0 if is_alike else if_normal(z)))

            return among_worst

        return SegmentVerdicts(comparison, scan, chosen, p_of("worse", 0), p_of("biased", 1))

    @property
    def half_width(self) -> float:
        """Of the interval in which 95% of ordinary nights' log mean losses lie."""
        loss = self.comparison.metric.loss
        if self.nights:
            return 2 * math.sqrt(
                float(self.nights.variances(self.lines, loss).mean()) / len(self.lines.rows)
            )
        return 2 * math.sqrt(sum(self.comparison.unpaired_variances(loss)))

    @cached_property
    def _earlier(self) -> list[Entry]:
        """The recent nights that have errors, if they are enough to show a loss that lasts."""
        past = [entry for entry in self.past if entry.errors]
        return past if len(past) + 1 >= LEAST_NIGHTS and len(self.lines.rows) == 1 else []

    @cached_property
    def _weights(self) -> dict[str, float]:
        if not self.nights:
            return _AMONG_ROWS
        periods = self.comparison.reference.stored.periods
        share = _BESIDE_LASTING if self._earlier else 1
        share *= _BESIDE_SERIES if periods and periods.worst[2:] else 1
        return {k: v * share for k, v in _AMONG_PERIODS.items()} | {"series": _SERIES}

    def _excused(self, loss: str) -> float:
        by_predictions = 1.0 if self.nights else self.expected ** (degree(loss) / 2)
        return float(max(self.growth ** degree(loss), by_predictions))

    def _loss_p(self, loss: str) -> float:
        if not self.nights:
            return self.comparison.unpaired_p(loss, self._excused(loss) / self.labelled)
        if loss not in self.comparison.reference.errors.noise:
            return 1.0
        # As in the baseline, a period is left out where one row makes up most of this loss.
        lines = self.lines[self.lines.rows >= 2 * (1 + self.lines.noise(loss))]
        if not len(lines.rows):
            return 1.0
        return self.nights.p_value(
            self.nights.standings(lines, loss, self._growths(lines), self.labelled)
        )

    def _growths(self, lines: Sums) -> Floats:
        if len(self.lines.rows) == 1:
            return np.full(len(lines.rows), self.growth)
        return np.minimum(volume_growth(self.comparison.old, lines), self.growth * _MOST_GROWTH)

    def _biased(self, weight: float) -> Departure:
        comparison = self.comparison
        scan = comparison.overall_scan(
            allowed=np.array([self.growth]), partly_labelled=self.labelled < 1
        )
        p_value = 2 * float(ndtr(-scan.bias_z()[0]))
        if self.nights:
            standings = self.nights.bias_standings(self.lines, self._growths(self.lines))
            among = 2 * self.nights.p_value(standings * np.sign(comparison.new.mean(ERROR)))
            p_value = max(p_value, among)
        return comparison.biased(p_value / weight, scan)

    def _lasting(self, nights: Nights) -> Departure:
        comparison, metric = self.comparison, self.comparison.metric
        names, loss = comparison.old.losses, comparison.reference.losses.tested(metric)[-1]
        past = self._earlier
        earlier = Sums.of_means([entry.errors for entry in past if entry.errors], names)
        lines = earlier.like(np.vstack([earlier.values, self.lines.values]))
        growths = np.append(recent_growths(comparison.old, past), self.growth)
        known = np.append(
            [entry.labelled if comparison.options.late_labels else 1 for entry in past],
            self.labelled,
        )
        p_value, count = nights.lasting(nights.standings(lines, loss, growths, known))
        means = (lines.mean(metric.loss) * known / growths ** degree(metric.loss))[-count:]
        typical = float(np.median(means[~np.isnan(means)]))
        ratio = (typical / math.exp(nights.centre_and_variance(metric.loss)[0])) ** metric.power
        since = [*(entry.label for entry in past), self.label][-count]
        effect = Fact(
            "lasting", metric=comparison.metric_name, since=since, nights=count, ratio=ratio
        )
        size = ratio - 1 if count >= LEAST_NIGHTS else 0.0
        return Departure(LASTING_LOSS, FITTED, p_value / _LASTING, size, comparison.margin, effect)
