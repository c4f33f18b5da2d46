"""The scan's scores -> each segment's verdict, their ranking, and the findings of the worst."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.compare import pictures
from pytest_autovi.compare.comparison import Comparison
from pytest_autovi.compare.metrics import Metric
from pytest_autovi.compare.scan import (
    LOSS_STEP,
    Ranking,
    Scan,
    degree,
)
from pytest_autovi.compare.table import WEIGHT
from pytest_autovi.compare.verdict import Departure
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.fits.losses import ABSOLUTE
from pytest_autovi.lineup.severity import STRONG_MARGINS, rank
from pytest_autovi.options import Options
from pytest_autovi.patterns import (
    BIASED,
    BIASED_IN_SEGMENT,
    WILD_ERRORS,
    WORSE_IN_SEGMENT,
    WORSE_OVERALL,
)

_GATHERED = 0.3  # a segment's share of the added loss must pass its share of the rows by this
_NAMED = 8


class SegmentVerdicts:
    """`by_loss` says in which segments losses compare. The functions turn scores into p-values."""

    def __init__(
        self,
        comparison: Comparison,
        scan: Scan,
        by_loss: Floats,
        p_of_loss: Callable[[Floats], Floats],
        p_of_bias: Callable[[Floats], Floats] | None,
    ) -> None:
        self._comparison, self._scan = comparison, scan
        metric, kind = comparison.metric, comparison.kind
        metric = Metric.named("mae") if metric.name == "wape" else metric
        # Where one row made up most of the baseline's metric, only its MAE was kept.
        has_own = ~np.isnan(scan.old.mean(metric.loss))
        self._names = np.where(has_own, metric.name, "mae")
        power, growth = (
            np.where(has_own, metric.power, 1),
            np.where(has_own, degree(metric.loss), 1),
        )
        self._old, self._new = (
            np.where(has_own, side.mean(metric.loss, kind), side.mean(ABSOLUTE, kind)) ** power
            for side in (scan.old, scan.new)
        )
        self._within = self._old * np.expm1(LOSS_STEP * scan.segments.rounding * power)
        self._by_loss = by_loss & scan.judged & ~np.isnan(self._old)
        excused = (self._old + self._within) * scan.allowed ** (growth * power)
        self._growth = np.where(
            self._by_loss, self._new * scan.labelled**power / (excused + 1e-200), 1
        )
        self.z = scan.worse_z(metric) * self._by_loss
        self._loss = self._verdicts(
            self.z, np.where(self._by_loss, self._growth - 1, -np.inf), p_of_loss
        )
        self._bias = None
        if p_of_bias:
            self._bias = self._verdicts(
                scan.bias_z(),
                np.where(scan.judged, np.nan_to_num(comparison.bias_sizes(scan)), -np.inf),
                p_of_bias,
            )

    def _verdicts(self, z: Floats, sizes: Floats, p_of: Callable[[Floats], Floats]) -> "_Verdicts":
        options, margin = self._comparison.options, self._comparison.segment_margin
        p_values = np.where(z > 0, p_of(z), 1.0)
        severity = 1 + (sizes > margin) + (sizes >= STRONG_MARGINS * margin) * 1
        severity = severity * (p_values <= options.alpha)
        order = np.lexsort((-sizes, -z, p_values.clip(None, 1), -severity))
        return _Verdicts(p_values, sizes, severity > rank(options.min_severity), order)

    @cached_property
    def ranking(self) -> Ranking:
        scan, order, failed = self._scan, self._loss.order, self._loss.failed
        is_listed = self._by_loss & scan.segments.is_bin
        is_listed[order[0]] = self._by_loss[order[0]]  # runs overlap, so only the worst is listed
        if self._bias is not None and self._bias.failed.any():
            failed = failed | self._bias.failed
            is_listed[self._bias.order[0]] = self._by_loss[self._bias.order[0]]
            order = order[np.argsort(~failed[order], kind="stable")]
        figures = {
            "rows": scan.new.rows.astype(int),
            "metric": self._names,
            "old": self._old,
            "new": self._new,
            "within": self._within,
            "passed": ~failed,
        }
        return Ranking(scan.segments, order[is_listed[order]], figures)

    def worse(self) -> Departure:
        k, scan, verdicts = int(self._loss.order[0]), self._scan, self._loss
        others = [j for j in self._failed_beside(k) if j != k]
        is_biased = self._bias is not None and self._bias.failed[k]
        effect = Fact(
            "grown_in",
            segment=self.ranking.segment(k),
            capped=self._comparison.is_capped,
            bias=self._comparison.bias_effect(scan, k, None) if is_biased else None,
            others=[scan.segments.region(j) for j in others[:_NAMED]],
            more=max(len(others) - _NAMED, 0),
        )
        return self._departure(WORSE_IN_SEGMENT, verdicts, effect, self._losses_picture)

    def biased(self) -> list[Departure]:
        if self._bias is None:
            return []
        k, scan = int(self._bias.order[0]), self._scan
        effect = self._comparison.bias_effect(scan, k, scan.segments.region(k))
        return [self._departure(BIASED_IN_SEGMENT, self._bias, effect, self._errors_picture)]

    @property
    def has_failed(self) -> bool:
        return bool(self._loss.failed.any() or (self._bias is not None and self._bias.failed.any()))

    def pictures(self) -> list[Callable[[], Picture]]:
        return [self._errors_picture, *([self._losses_picture] if self._by_loss.any() else [])]

    def _errors_picture(self) -> Picture:
        order = (self._bias or self._loss).order
        return pictures.errors_by_bin(self._scan, int(order[0]), order, self._comparison.shown)

    def _losses_picture(self) -> Picture:
        order = self._loss.order
        return pictures.losses_by_bin(
            self._scan, int(order[0]), self.ranking, order, self._loss.failed
        )

    def stands_out(self) -> bool:
        """Whether the worst segment is far worse than the whole, or has most of the added loss."""
        k, scan, comparison = int(self._loss.order[0]), self._scan, self._comparison
        chosen = self._failed_beside(k) or [k]
        loss = comparison.metric.loss
        added = (
            scan.new.sum(loss)[chosen]
            - scan.old.mean(loss)[chosen] * scan.new.column(WEIGHT)[chosen]
        )
        whole = float(
            comparison.new.sum(loss) - comparison.old.mean(loss) * comparison.new.column(WEIGHT)
        )
        share = (
            np.nansum(added) / max(whole, 1e-200)
            - scan.new.rows[chosen].sum() / comparison.new.rows
        )
        return bool(share > _GATHERED or self._growth[k] > 2 * comparison.growth)

    def _failed_beside(self, k: int) -> list[int]:
        """The bins of the same view that fail too, worst first, if the segment is one bin."""
        segments, order = self._scan.segments, self._loss.order
        alike = self._loss.failed & segments.is_bin & (segments.view == segments.view[k])
        return order[alike[order]].tolist() if segments.is_bin[k] else []

    def _departure(
        self, pattern: str, verdicts: "_Verdicts", effect: Fact, picture: Any
    ) -> Departure:
        k = int(verdicts.order[0])
        view, margin = self._scan.segments.region(k).view, self._comparison.segment_margin
        return Departure(
            pattern,
            view,
            float(verdicts.p_values[k]),
            float(verdicts.sizes[k]),
            margin,
            effect,
            picture,
        )


@dataclass(frozen=True, eq=False)
class _Verdicts:
    p_values: Floats
    sizes: Floats
    failed: Floats
    order: Ints  # worst first


def in_order(
    whole: list[Departure], segments: SegmentVerdicts, options: Options
) -> list[Departure]:
    """The likeliest cause first. What the whole model did isn't blamed on a part of it."""
    failed = {departure.pattern for departure in whole if departure.fails(options)}
    worse, biased = segments.worse(), segments.biased()
    is_own = WORSE_OVERALL not in failed or segments.stands_out()
    if BIASED in failed and not segments.stands_out():
        biased = []
    if worse.fails(options) and is_own:
        biased = [departure for departure in biased if departure.view != worse.view and not failed]
    grown = max(departure.size for departure in whole if departure.pattern == WORSE_OVERALL)
    wild = [d for d in whole if d.pattern == WILD_ERRORS and d.size > grown / 2]
    return [*wild, *([worse] if is_own else []), *(d for d in whole if d not in wild), *biased]


def bonferroni(tests: int, weight: float) -> Callable[[Floats], Floats]:
    """The p-values of normal scores, among so many tests that have this share of alpha."""
    return lambda z: np.asarray(ndtr(-z) * tests / weight)
