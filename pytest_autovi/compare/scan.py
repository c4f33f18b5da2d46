"""The scan of segments: where did the loss grow, and where did the mean error move from zero?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

import numpy as np
from scipy import sparse

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.compare.axes import LEAST_ROWS, RANGES, Axis, Crossing
from pytest_autovi.compare.document import Column
from pytest_autovi.compare.metrics import Losses, Metric
from pytest_autovi.compare.table import ERROR, GIVEN, NEGATIVE, SQUARES, VOLUME, WEIGHT, Sums
from pytest_autovi.facts import Region
from pytest_autovi.findings import Segment
from pytest_autovi.fits.joint import INTERVAL_SCORE
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED

# A stored mean is rounded in steps of up to this many times what one ordinary row adds to it.
LOSS_STEP, BIAS_STEP, FINEST_STEP = 3.0, 3.0, 1e-3
_ODD_SHARE = 0.02
# These losses leap at any miss, so that one row of them says little.
_OF_MISSES, _NOISE_OF_MISSES = ("pinball", INTERVAL_SCORE), 4.0
_MANY_LEVELS, _MANY_CODES = 19, 40  # fewer whole numbers are more often hours or days
_LEAST_NOISE = 0.5  # no loss varies less from row to row than that of normal errors


@dataclass(frozen=True, eq=False)
class Segments:
    """Every segment of some views, with the baseline's sums in it."""

    axes: dict[str, Axis | Crossing]
    members: Any  # sparse (segments, bins)
    view: Ints  # of each segment
    old: Sums
    noise: dict[str, Floats]  # see `Column`, for these two
    between: Floats  # (2, segments)
    rounding: Floats  # the most that a stored mean may be off, as a share of one row's size

    @classmethod
    def of(
        cls,
        axes: dict[str, Axis | Crossing],
        by_bin: Sums,
        noise: list[dict[str, float]],
        between: list[tuple[float, float]],
        *,
        is_rounded: bool,
    ) -> "Segments":
        parts = [axis.members for axis in axes.values()]
        members = sparse.block_diag(parts, "csr")
        view = np.repeat(np.arange(len(parts)), [part.shape[0] for part in parts])
        old = by_bin.like(members @ by_bin.values)
        steps = members @ np.maximum(by_bin.rows > 0, FINEST_STEP * by_bin.rows) / old.rows.clip(1)
        noises = {k: np.array([v[k] for v in noise]).clip(_LEAST_NOISE)[view] for k in noise[0]}
        return cls(
            axes, members, view, old, noises, np.array(between).T[:, view], is_rounded * steps / 2
        )

    @classmethod
    def of_all(cls, overall: Sums, noise: dict[str, float]) -> "Segments":
        """All rows as the only segment."""
        noises, none = {k: np.array([v]) for k, v in noise.items()}, np.zeros(1)
        return cls({}, None, np.zeros(1, np.intp), overall[None], noises, np.zeros((2, 1)), none)

    @classmethod
    def of_columns(cls, columns: list[Column], losses: Losses, *, is_rounded: bool) -> "Segments":
        return cls.of(
            {column.name: column.axis for column in columns},
            Sums.of_means([column.errors for column in columns if column.errors], losses.names),
            [column.noise for column in columns],
            [column.between for column in columns],
            is_rounded=is_rounded,
        )

    @cached_property
    def starts(self) -> Ints:
        return np.searchsorted(self.view, np.arange(len(self.axes) + 1))

    @cached_property
    def is_bin(self) -> Floats:
        return np.asarray(np.diff(self.members.indptr) == 1)

    @cached_property
    def is_series(self) -> Floats:
        """Whether a segment is of a view with many levels or codes, such as shops."""
        many = []
        for start, axis in zip(self.starts.tolist(), self.axes.values(), strict=False):
            if not getattr(axis, "bounds", ()):
                many.append(axis.size > _MANY_LEVELS)
            else:
                bins = self.old[start : start + axis.size]
                many.append(axis.size > _MANY_CODES and not _is_smooth(bins[bins.rows > 0]))
        return np.array(many)[self.view]

    @cached_property
    def with_plain_series(self) -> "Segments":
        """Series are scored as if their errors were normal, and held to the periods' worst."""
        noise = dict(self.noise)
        for loss, v in self.noise.items():
            plain = _NOISE_OF_MISSES if loss in _OF_MISSES else np.minimum(v, degree(loss) or 1)
            noise[loss] = np.where(self.is_series, plain, v)
        shift, growth = self.between
        return replace(self, noise=noise, between=np.array([shift, growth * ~self.is_series]))

    @cached_property
    def names(self) -> list[str]:
        return list(self.axes)

    def name(self, segment: int) -> str:
        return self.names[self.view[segment]]  # type: ignore[no-any-return]

    def region(self, segment: int) -> Region:
        name = self.name(segment)
        return self.axes[name].region(name, int(segment - self.starts[self.view[segment]]))


@dataclass(frozen=True, eq=False)
class Scan:
    """Today's sums in each segment, and their distance from the baseline's in standard errors."""

    segments: Segments
    old: Sums
    new: Sums
    judged: Floats  # whether a segment holds like rows on both sides
    losses: Losses
    allowed: Floats  # the factor by which errors may have grown, as they do with the volume
    share: float = 1.0  # of an unpaired comparison's variance that pairing leaves
    periods: float = 1  # how many today's rows span
    partly_labelled: bool = False
    has_series: bool = False

    def among_series(self) -> "Scan":
        """Series share a night's weather, so each may err by as much more as most of them do."""
        segments, allowed = self.segments, self.allowed.copy()
        ratios = self.new.mean(ABSOLUTE) / (self.old.mean(ABSOLUTE) * allowed + 1e-200)
        is_known = self.judged & segments.is_series & segments.is_bin & ~np.isnan(ratios)
        for view in np.unique(segments.view[is_known]).tolist():
            own = slice(*segments.starts[view : view + 2])
            if np.count_nonzero(is_known[own]) > RANGES:
                allowed[own] *= max(float(np.median(ratios[own][is_known[own]])), 1)
        return replace(self, allowed=allowed, segments=segments.with_plain_series, has_series=True)

    def worse_z(self, metric: Metric) -> Floats:
        """By the metric's own loss or by the absolute error, which a long tail can't blunt."""
        scores = [self._loss_z(loss) for loss in self.losses.tested(metric)]
        if self.has_series and self.losses.quantile:
            scores.append(self._loss_z(SQUARED) * self.segments.is_series)
        return np.asarray(np.max(scores, axis=0))

    def _loss_z(self, loss: str) -> Floats:
        old, new, segments = self.old, self.new, self.segments
        if loss not in segments.noise:
            return np.zeros(len(self.judged))
        before = (
            old.mean(loss).clip(0)
            * (1 + LOSS_STEP * segments.rounding)
            * self.allowed ** degree(loss)
        )
        noise = np.maximum(segments.noise[loss], new.noise(loss)) * self.share
        between = segments.between[1] / (1 if loss == SQUARED else 4) / self.periods
        z = growth_z(
            before + self.share * half_a_large_loss(old, new, loss),
            new.mean(loss) * self.labelled,
            noise / old.rows.clip(1),
            noise / new.rows.clip(1) + between,
        )
        return np.where(self.judged & (z > 0) & (new.mean(loss) > before), z, 0.0)

    def bias_z(self) -> Floats:
        """Of the mean error's move, where it is away from zero."""
        is_away = np.abs(self.new.mean(ERROR)) > np.abs(self.old.mean(ERROR)) * self.allowed
        return np.asarray(self.shift_z * is_away)

    @cached_property
    def shift_z(self) -> Floats:
        """Of the mean error's move, either way."""
        old, new = self.old, self.new
        n0, n1 = old.rows.clip(1), new.rows.clip(1)
        before, after = old.mean(ERROR) * self.allowed, new.mean(ERROR)
        square = self.error_square * self.allowed**2
        v0 = np.maximum(square - before**2, 0)
        v1 = np.maximum(
            new.sum(ERROR, SQUARES) * n1 / (new.column(WEIGHT) ** 2 + 1e-300) - after**2, 0
        )
        pooled = (n0 * v0 + n1 * v1) / (n0 + n1)
        large = (
            1.0 if self.losses.quantile else new.large(SQUARED) * n1 / (new.column(WEIGHT) + 1e-300)
        )
        variance = np.maximum(v0, pooled) / n0 + np.maximum(v1, pooled) / n1
        variance += large / (4 * np.minimum(n0, n1) ** 2)
        variance += self.segments.between[0] * square / self.periods
        # The first labels may be any of the rows, which by Cauchy-Schwarz can move it only so far.
        doubt = BIAS_STEP * self.segments.rounding + np.sqrt(1 / self.labelled.clip(1e-9) - 1)
        z = (np.abs(after - before) - doubt * np.sqrt(square)) / np.sqrt(variance + 1e-300)
        return np.where(self.judged & (z > 0), z, 0.0)

    @cached_property
    def error_square(self) -> Floats:
        """The baseline's mean squared error, or that of its coverage."""
        if quantile := self.losses.quantile:
            return np.asarray(quantile * (1 - quantile) + self.old.mean(ERROR) ** 2)
        return self.old.mean(SQUARED)

    @cached_property
    def labelled(self) -> Floats:
        """Rows with no label yet count as having no loss, so that no verdict can be reversed."""
        if not self.partly_labelled:
            return np.ones(len(self.judged))
        return np.asarray(self.new.rows / self.new.column(GIVEN).clip(1))

    @property
    def tests(self) -> int:
        """In effect: runs overlap so much that they count as one more for each bin."""
        bins = np.count_nonzero(self.judged & self.segments.is_bin)
        return max(int(min(np.count_nonzero(self.judged), 2 * bins)), 1)


def _is_smooth(bins: Sums) -> bool:
    """Neighbouring values of a quantity have like errors, and neighbouring codes don't."""
    ranks = np.argsort(np.argsort(bins.mean(SQUARED))) - (len(bins.rows) - 1) / 2
    return bool(ranks[1:] @ ranks[:-1] > ranks @ ranks / 3)


def growth_z(before: Any, after: Any, old_variance: Any, new_variance: Any) -> Any:
    """Paulson's normal approximation to the F test of two means, given their relative variances."""
    root, a0, a1 = np.cbrt(after) / np.cbrt(before + 1e-200), old_variance / 9, new_variance / 9
    return ((1 - a0) * root - (1 - a1)) / np.sqrt(a1 + a0 * root**2)


def half_a_large_loss(old: Sums, new: Sums, loss: str) -> Floats:
    """For the baseline's mean, so that a first rare event isn't taken for a change."""
    return np.asarray(new.large(loss) / (2 * old.column(WEIGHT) + 1e-100))


def degree(loss: str) -> int:
    """The power of the volume by which a loss may grow."""
    return {SQUARED: 2, "mape": 0}.get(loss, 1)


def noise_within(by_bin: Sums) -> dict[str, float]:
    """Each loss's variance over its squared mean, in a usual bin."""
    rows = by_bin.rows * (by_bin.rows >= LEAST_ROWS) + 1e-9
    return {k: round(float(np.average(by_bin.noise(k), weights=rows)), 1) for k in by_bin.losses}


def has_rows(old: Sums, new: Sums) -> Floats:
    return np.asarray((old.rows >= LEAST_ROWS / 2) & (new.rows > 0))


def volume_growth(old: Sums, new: Sums) -> Floats:
    """By how much both the predictions and the outcomes have grown; 1 if they haven't."""
    before, after = old.average(VOLUME), new.average(VOLUME)
    with np.errstate(all="ignore"):
        outcomes = (after + new.mean(ERROR)) / (before + np.nan_to_num(old.mean(ERROR)))
        growth = np.minimum(after / before, outcomes)
    return np.where((before > 0) & (growth > 1) & are_amounts(old) & are_amounts(new), growth, 1.0)


def are_amounts(sums: Sums) -> Floats:
    """Whether outcomes are never negative, but for the odd refund."""
    return np.asarray(sums.average(NEGATIVE) <= _ODD_SHARE)


class Ranking(Sequence[Segment]):
    """Segments, worst first. There may be thousands, so each is made when it is asked for."""

    def __init__(self, segments: Segments, order: Ints, figures: dict[str, Any]) -> None:
        self._segments, self._order, self._figures = segments, order, figures

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> Segment: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Segment, ...]: ...
    def __getitem__(self, index: int | slice) -> Segment | tuple[Segment, ...]:
        if isinstance(index, slice):
            return tuple(self[k] for k in range(*index.indices(len(self))))
        return self.segment(int(self._order[index]))

    def __iter__(self) -> Iterator[Segment]:
        return map(self.segment, self._order.tolist())

    def segment(self, k: int) -> Segment:
        figures = {name: values[k].item() for name, values in self._figures.items()}
        return Segment(self._segments.region(k), **figures)
