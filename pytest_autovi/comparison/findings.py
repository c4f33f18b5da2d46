"""What got worse, and where. A change counts only if it is both clear and large enough."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from pytest_autovi.arrays import normal_evidence
from pytest_autovi.comparison.bins import Bins
from pytest_autovi.data.columns import FITTED
from pytest_autovi.diagnosis.trends import (
    CLEAR,
    VAGUE,
    Run,
    Trend,
    mean_effect,
    observed_over_expected,
    trend_of,
)
from pytest_autovi.facts import Fact, Gap, Symptom
from pytest_autovi.fits.errors import RATE_MARGIN
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.lineup.severity import rank, severity_past
from pytest_autovi.patterns import BIAS, DISPERSION, HETEROSKEDASTICITY, MODERATE, OUTLIERS, WEAK
from pytest_autovi.result import Segment
from pytest_autovi.views.bins import BINS

SEGMENT_MARGIN = 0.25  # a segment's metric must grow by this share, or by twice the overall margin

# Harm gathers in a segment that has at most this share of the rows, at least this share of the
# added loss, and a growth that is this many standard errors above the other rows'.
_GATHERED_ROWS, _GATHERED_LOSS, _GATHERED_Z = 0.55, 0.6, 3.0

# The test as a whole has been significant, so the overall figures need only point the same way.
_SUPPORTED = 2.6
_MOSTLY = 0.5
_VIEWS_TRIED = 4
_STORED_PRECISION = 1e-3  # a bin's loss is kept to four digits


@dataclass(frozen=True)
class Overall:
    """All rows together."""

    metric: str
    old: float
    new: float
    share: float  # the growth that is held against the margin
    evidence: float
    half_width: float  # of the interval of the growth in log loss
    bias: Gap
    bias_evidence: float
    tail_evidence: float
    capped: tuple[float, float] | None = None  # the metric, where wild rows hide its growth


@dataclass(frozen=True, eq=False)
class Judge:
    bins: Bins
    overall: Overall
    margin: float
    bias_margin: float | None  # of systematic error, as a share of the RMSE; None if it can't fail
    far: tuple[int, list[tuple[float, int]]]  # how many errors are past the cap, and the largest
    remedy: Fact
    to_metric: float  # the power that turns a mean loss into the metric
    unit: float = 1.0  # and the factor

    def symptoms(self) -> list[Symptom]:
        overall, found = self.overall, []
        severity = severity_past(overall.share, self.margin)
        grown = overall.evidence > _SUPPORTED and overall.share > 0
        if overall.tail_evidence > CLEAR and self.far[0] <= max(
            20, 0.02 * self.bins.new.rows[0].sum()
        ):
            found.append(self._outliers())
            grown = grown and self._capped_growth > self.margin
        systematic, explained = self._systematic()
        segment = self._segment(gathered_only=grown and severity != WEAK)
        if systematic and grown and explained > _MOSTLY:
            found.append(replace(systematic, at_least=max(severity, systematic.at_least, key=rank)))
        else:
            if segment and not (
                systematic and systematic.view == segment.view and systematic.at_least != WEAK
            ):
                found.append(
                    replace(
                        segment,
                        at_least=max(severity if grown else WEAK, segment.at_least, key=rank),
                    )
                )
            elif grown:
                found.append(self._grown(severity))
            if systematic and systematic.at_least != WEAK:
                found.append(systematic)
        return found

    @cached_property
    def worst(self) -> tuple[int, Run, float] | None:
        """The segment whose loss grew most surely, beyond the others': its view, bins and z."""
        bins = self.bins
        change, variance = bins.growth
        precision = bins.judged / variance
        first, last = np.triu_indices(BINS)
        sums = np.array([bins.new.rows * bins.judged, precision, precision * change])
        running = np.concatenate([np.zeros((3, len(bins.views), 1)), sums.cumsum(axis=-1)], axis=-1)
        rows, weight, total = running[..., last + 1] - running[..., first]
        all_rows, all_weight, all_total = running[..., -1:]
        rest = (all_weight - weight).clip(1e-9)
        apart = (total / weight.clip(1e-9) - (all_total - total) / rest) / np.sqrt(
            1 / weight.clip(1e-9) + 1 / rest
        )
        possible = (bins.judged[:, first] * bins.judged[:, last] > 0) & (
            rows <= _GATHERED_ROWS * all_rows
        )
        possible &= (first == last) | (bins.ordered[:, None] & (last < BINS - 1))
        possible &= total > _STORED_PRECISION * weight
        if not possible.any():
            return None
        view, k = np.unravel_index(np.where(possible, apart, -np.inf).argmax(), apart.shape)
        return int(view), (int(first[k]), int(last[k])), float(apart[view, k])

    def worst_segment(self) -> Segment | None:
        if self.worst is None:
            return None
        view, run, _ = self.worst
        old, new = (
            self.unit * loss**self.to_metric
            for loss in self.bins.losses_in(view, run, self.bins.loss)
        )
        return Segment(self.bins.region(view, run), old, new)

    @property
    def _capped_growth(self) -> float:
        bins = self.bins
        old, new = (
            bins.mean(0, (0, BINS - 1), m.losses[bins.loss], m.rows) for m in (bins.old, bins.new)
        )
        # One capped row in a few hundred is itself a large part of the loss.
        new -= (
            self.far[0]
            * (bins.new.losses[bins.loss][0] * bins.new.rows[0]).max()
            / bins.new.rows[0].sum()
        )
        return math.pow(max(new, 0) / max(old, 1e-300), self.to_metric) - 1

    def _grown(self, severity: str) -> Symptom:
        o = self.overall
        effect = Fact("grown", metric=o.metric, old=o.old, new=o.new, share=o.new / o.old - 1)
        if o.capped:
            effect = Fact("grown_aside", metric=o.metric, old=o.capped[0], new=o.capped[1])
        return Symptom(
            DISPERSION, o.evidence, o.share, effect, self.remedy, self.bins.views[0].name, severity
        )

    def _outliers(self) -> Symptom:
        o, (count, largest) = self.overall, self.far
        rows = tuple(position for _, position in largest)
        effect = Fact(
            "far_errors",
            count=count,
            largest=largest[0][0],
            rows=rows,
            metric=o.metric,
            old=o.old,
            new=o.new,
        )
        severity = severity_past(o.new / (o.capped[0] if o.capped else o.old) - 1, self.margin)
        if o.capped and o.new <= o.old * (1 + self.margin):
            severity = WEAK  # the baseline had such rows too
        return Symptom(
            OUTLIERS, o.tail_evidence, o.share, effect, Fact("look_at_rows"), FITTED, severity, rows
        )

    def _segment(self, *, gathered_only: bool) -> Symptom | None:
        if self.worst is None:
            return None
        bins, (view, run, apart), segment = self.bins, self.worst, self.worst_segment()
        assert segment is not None
        inside = slice(run[0], run[1] + 1)
        change, variance = (values[view, inside] for values in bins.growth)
        precision = bins.judged[view, inside] / variance
        z = float(precision @ (change - bins.allowance[view]) / math.sqrt(precision.sum()))
        evidence = float(normal_evidence(z)) - math.log(2 * bins.judged.sum())
        added = (bins.new.losses[bins.loss] - bins.old.losses[bins.loss])[view] * (
            bins.new.rows * bins.judged
        )[view]
        if gathered_only:
            if apart < _GATHERED_Z or added[inside].sum() < _GATHERED_LOSS * added.sum():
                return None
        elif evidence < CLEAR * (2 if self.overall.share < -self.margin else 1):
            return None
        size = math.exp(self.to_metric * float(precision @ change / precision.sum())) - 1
        severity = severity_past(
            min(size, segment.new / max(segment.old, 1e-300) - 1),
            max(SEGMENT_MARGIN, 2 * self.margin),
        )
        effect = Fact(
            "grown_in",
            metric=self.overall.metric,
            old=segment.old,
            new=segment.new,
            region=segment.region,
        )
        return Symptom(
            HETEROSKEDASTICITY, evidence, size, effect, self.remedy, segment.region.view, severity
        )

    def _systematic(self) -> tuple[Symptom | None, float]:
        """A shift of the mean error, and the share of the added squared error that it explains."""
        bins, overall = self.bins, self.overall
        if self.bias_margin is None:
            return None, 0.0
        (shift, variance), shares = (
            bins.shift,
            bins.new.rows * (bins.rows > 0) / bins.new.rows[0].sum(),
        )
        grown = (
            shares * (np.square(bins.old.bias + shift) - np.square(bins.old.bias) - variance)
        ).sum(axis=1)
        offset = overall.bias.observed**2 - overall.bias.predicted**2
        old, new = bins.losses_in(0, (0, BINS - 1), SQUARED)
        chi2 = (np.square(shift) / variance - 1 * (bins.rows > 0)).sum(axis=1)
        tried = np.argsort(-chi2)[:_VIEWS_TRIED].tolist()
        trends = [(trend, view) for view in tried if (trend := trend_of(bins.profile(view)))]

        def merit(pair: tuple[Trend, int]) -> tuple[bool, float]:
            is_clear = pair[0].evidence - math.log(len(bins.views)) > CLEAR
            # So many levels could follow any trend, which a number says more simply.
            return is_clear, grown[pair[1]] * (1 if pair[1] and bins.ordered[pair[1]] else VAGUE)

        trend, view = max(trends, key=merit, default=(None, 0))
        evidence = trend.evidence - math.log(len(bins.views)) if trend else 0.0
        if trend and evidence > CLEAR and grown[view] > offset / (1 - _MOSTLY / 2):
            pattern, effect = mean_effect(trend, partial(bins.gap, view))
            size, name = float(grown[view]), bins.views[view].name
            runs = [trend.extreme(sign) for sign in (1, -1)]
            ratios = [
                after / max(before, 1e-300)
                for before, after in (bins.losses_in(view, run, SQUARED) for run in runs)
            ]
            # If the whole is better, a part must be clearly worse.
            worse = max(ratios) > (1 if new > old else (1 + SEGMENT_MARGIN) ** 2)
        elif overall.bias_evidence > _SUPPORTED:
            pattern, effect, evidence = (
                BIAS,
                Fact("offset", gap=overall.bias),
                overall.bias_evidence,
            )
            size, name, worse = (
                min(offset, float(grown[0]) + variance[0] @ shares[0]),
                bins.views[0].name,
                overall.new > overall.old or bool(overall.capped),
            )
        else:
            return None, 0.0
        severity = severity_past(math.sqrt(max(size, 0) / old), self.bias_margin) if worse else WEAK
        added = bins.mean(0, (0, BINS - 1), bins.new.losses[SQUARED], bins.new.rows) - old
        explained = size / max(added, 1e-300)
        if effect.code != "offset" and not bins.counts_loss[view, 0] and len(bins.views) > 1:
            explained = 0.0  # any noise in new predictions tilts the errors against them
        if worse and severity == WEAK and self._wrong_rate(view):
            severity, explained = MODERATE, 1.0  # more events bring more noise with them
        return Symptom(pattern, evidence, size, effect, self.remedy, name, severity), explained

    def _wrong_rate(self, view: int) -> bool:
        """For rare events, whose errors are mostly noise: whether their rate has moved."""
        bins = self.bins
        rows, mean, (shift, variance) = bins.rows[view], bins.predicted[view], bins.shift
        if mean.min() < 0 or self.margin > RATE_MARGIN:
            return False
        if mean.max() <= 1 and rows @ mean > rows.sum() / 2:
            mean = 1 - mean  # of a share, it is the rarer side that can be off by much
        away = np.abs(bins.old.bias[view] + shift[view]) > np.abs(bins.old.bias[view])
        sums = rows, rows * mean, rows * shift[view] * away, rows**2 * variance[view]
        return bool(
            observed_over_expected(*sums, ordered=bool(bins.ordered[view]), margin=RATE_MARGIN)
        )
