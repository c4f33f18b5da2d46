"""Today's errors beside the baseline's. A departure fails if it is both clear and large enough."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.metrics import Metric
from pytest_autovi.compare.reference import Reference
from pytest_autovi.compare.scan import (
    BIAS_STEP,
    Ranking,
    Scan,
    Segments,
    are_amounts,
    degree,
    growth_z,
    half_a_large_loss,
)
from pytest_autovi.compare.scored import Scored
from pytest_autovi.compare.summary import metrics_of
from pytest_autovi.compare.table import CAPPED, ERROR, VOLUME, WHOLE, Sums, Tally
from pytest_autovi.compare.verdict import Departure
from pytest_autovi.data.columns import FITTED
from pytest_autovi.facts import Fact
from pytest_autovi.findings import Change
from pytest_autovi.fits.errors import RATE_MARGIN
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED
from pytest_autovi.options import Options
from pytest_autovi.patterns import (
    BIASED,
    WILD_ERRORS,
    WORSE_OVERALL,
)

# A segment's metric must grow by this share, or by twice the overall margin. A mean error must grow
# by as much of the RMSE.
SEGMENT_MARGIN = 0.25
_TAIL_ROWS, _LEAST_TAIL_INDEX = 20, 0.1  # behind a stored tail's index; and that of normal errors
_FEW = 0.02  # of the rows, or 5; more errors past the cap are no exceptions


@dataclass(frozen=True, eq=False)
class Comparison:
    reference: Reference
    tally: Tally
    metric: Metric
    margin: float
    options: Options
    shown: Scored | None = None  # rows to draw
    ordinary: Sums | None = None  # in place of the baseline's own sums, if it had wild periods

    @property
    def old(self) -> Sums:
        return self.ordinary or self.reference.overall

    @property
    def new(self) -> Sums:
        return self.tally.overall

    @property
    def is_capped(self) -> bool:
        """Whether the baseline had wild rows, so that both sides' figures are of capped losses."""
        return self.reference.errors.capped > 0

    @cached_property
    def metrics(self) -> dict[str, float]:
        losses = self.reference.losses
        metrics = metrics_of(self.new, losses)
        if losses.quantile:
            metrics["coverage"] = losses.quantile - float(self.new.mean(ERROR))
        return metrics

    @cached_property
    def figures(self) -> tuple[float, float]:
        """The metric, before and after."""
        metric, stored = self.metric, self.reference.stored.metrics
        if (
            not (self.is_capped or self.ordinary)
            and metric.name in stored.keys() & self.metrics.keys()
        ):
            return stored[metric.name], self.metrics[metric.name]
        old, new = (float(s.mean(metric.loss, self.kind)) for s in (self.old, self.new))
        return old**metric.power, new**metric.power

    @property
    def growth(self) -> float:
        before, after = self.figures
        return after / max(before, 1e-200)

    @property
    def metric_name(self) -> str:
        """A wild outcome would show in a WAPE, so a capped one is given as an MAE."""
        is_mae = self.metric.name == "wape" and (self.is_capped or self.ordinary)
        return "mae" if is_mae else self.metric.name

    def unpaired_variances(self, loss: str) -> tuple[float, float]:
        """Of each side's log mean loss, if rows are independent."""
        noise = max(self.reference.errors.noise[loss], float(self.new.noise(loss)), 0.5)
        return noise / float(self.old.rows), noise / float(self.new.rows)

    def unpaired_p(self, loss: str, factor: float) -> float:
        """That the mean loss has grown by more than this factor."""
        if loss not in self.reference.errors.noise:
            return 1.0
        before = self.old.mean(loss) * factor + half_a_large_loss(self.old, self.new, loss)
        return float(ndtr(-growth_z(before, self.new.mean(loss), *self.unpaired_variances(loss))))

    def overall_scan(self, **how: Any) -> Scan:
        """All rows as one segment."""
        segments = Segments.of_all(self.old, self.reference.errors.noise)
        return Scan(
            segments, segments.old, self.new[None], np.ones(1, bool), self.reference.losses, **how
        )

    def change(self, half_width: float, ranking: Ranking, *, paired: bool = False) -> Change:
        """`half_width` is that of the 95% interval of the log mean loss."""
        reach = math.exp(min(half_width * self.metric.power, 50))
        low, high = self.growth / reach - 1, self.growth * reach - 1
        worst = next((s for s in ranking[:1] if s.new > 1.001 * (s.old + s.within)), None)
        return Change(
            self.metric_name, *self.figures, low, high, self.margin, paired, worst, self.is_capped
        )

    def worse(self, p_value: float, excused: float = 1.0) -> Departure:
        """`excused` is the factor by which the metric was expected to grow."""
        old, new = self.figures
        effect = Fact("grown", metric=self.metric_name, capped=self.is_capped, old=old, new=new)
        return Departure(
            WORSE_OVERALL, FITTED, p_value, self.growth / excused - 1, self.margin, effect
        )

    def biased(self, p_value: float, scan: Scan) -> Departure:
        effect = self.bias_effect(scan, 0, None)
        size = float(self.bias_sizes(scan)[0])
        return Departure(BIASED, FITTED, p_value, size, self.segment_margin, effect)

    def wild(self, weight: float, *, paired: bool = False) -> list[Departure]:
        """Errors beyond what the baseline's tail would give in so many rows."""
        errors, rows, tally = self.reference.errors, float(self.new.rows), self.tally
        usual = round(errors.capped * rows / float(self.old.rows))
        usual += (
            0 if paired else round(3 * math.sqrt(2 * usual))
        )  # other rows have others by chance
        extra = np.abs([row.error for row in tally.largest[usual:]])
        if not len(extra) or tally.capped - usual > max(5, _FEW * rows):
            return []
        # The predictive chance, for an index that was estimated from a few rows.
        tail, beyond = errors.tail, math.log(max(extra[0] / max(errors.tail.start, 1e-100), 1))
        low, *_, high = self.reference.stored.views[0].axis.bounds
        prediction = tally.largest[usual].prediction
        # The outcomes' long tail is no excuse if it is the prediction that is far out.
        is_far_out = max(low - prediction, prediction - high) > extra[0] / 2
        index = max(0 if is_far_out else tail.index, _LEAST_TAIL_INDEX)
        chance = (1 + beyond / (_TAIL_ROWS * index)) ** -_TAIL_ROWS
        loss = SQUARED if self.metric.loss == SQUARED or ABSOLUTE not in errors.noise else ABSOLUTE
        added = (extra ** degree(loss)).sum() / (rows * float(self.old.mean(loss)) + 1e-200)
        size = (1 + float(added)) ** (1 / degree(loss)) - 1
        size = size if self.is_capped else min(size, self.growth - 1)
        at = tuple(row.at for row in tally.largest[:20])
        effect = Fact(
            "far_errors", count=tally.capped, usual=usual, largest=tally.largest[0].error, rows=at
        )
        p_value = rows * tail.share * chance / weight
        return [Departure(WILD_ERRORS, FITTED, p_value, size, self.margin, effect, rows=at)]

    @property
    def kind(self) -> int:
        return CAPPED if self.is_capped else WHOLE

    @property
    def segment_margin(self) -> float:
        return max(SEGMENT_MARGIN, 2 * self.margin)

    def bias_sizes(self, scan: Scan) -> Floats:
        """How much each mean error has grown, on a scale where the margin is a segment's."""
        before, after = np.abs(scan.old.mean(ERROR)) * scan.allowed, np.abs(scan.new.mean(ERROR))
        if quantile := scan.losses.quantile:
            return np.asarray((after - before) / min(quantile, 1 - quantile))
        size = np.sqrt(
            (after**2 - before**2).clip(0) / (scan.error_square * scan.allowed**2 + 1e-200)
        )
        if not are_amounts(self.new):
            return np.asarray(size)
        # Rare events are mostly noise, so a rate can be far off by a small part of the RMSE.
        rate = scan.new.average(VOLUME)
        rate = np.minimum(rate, 1 - rate) if "log_loss" in scan.losses.names else rate
        off = (after - before) / np.where(rate > 0, rate, np.inf)
        return np.asarray(np.maximum(size, off * SEGMENT_MARGIN / RATE_MARGIN))

    def bias_effect(self, scan: Scan, k: int, region: Any) -> Fact:
        old, new = float(scan.old.mean(ERROR)[k]), float(scan.new.mean(ERROR, self.kind)[k])
        within = BIAS_STEP * float(scan.segments.rounding[k] * np.sqrt(scan.error_square[k]))
        if quantile := scan.losses.quantile:
            covered = {"old": quantile - old, "new": quantile - new}
            claim = {"quantile": quantile, "is_interval": scan.losses.is_joint}
            return Fact("coverage", **claim, **covered, within=within, region=region)
        return Fact(
            "confidence" if scan.losses.is_joint else "mean_error",
            old=old,
            new=new,
            within=within,
            region=region,
            capped=self.is_capped,
        )
