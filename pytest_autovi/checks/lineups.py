"""The lineups of a residual check: the plots themselves, and one for each claim they don't show."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from pytest_autovi.arrays import Floats, Ints, rms, unit_scale
from pytest_autovi.detectors.curves import ClusteredCurves
from pytest_autovi.detectors.dependence import Dependence
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.detectors.evidence import Evidence
from pytest_autovi.detectors.interactions import Interactions
from pytest_autovi.detectors.moments import Overdispersion, PositiveTotal, Shape
from pytest_autovi.detectors.outliers import LargestResidual, has_gap, largest_first
from pytest_autovi.detectors.plots import ResidualPlots
from pytest_autovi.diagnosis import outliers
from pytest_autovi.diagnosis.case import Case
from pytest_autovi.errors import CannotCheck
from pytest_autovi.lineup.lineup import LINEUP, Lineup
from pytest_autovi.nulls.design import EXACT, Projection
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.nulls.resampling import smooth_spread
from pytest_autovi.nulls.sample import NullModel, Sample
from pytest_autovi.patterns import (
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    INTERACTION,
    NON_NORMALITY,
    OUTLIERS,
)
from pytest_autovi.views.order import even_sample
from pytest_autovi.vision.network import Network
from pytest_autovi.vision.plots import Shown
from pytest_autovi.vision.raster import REFERENCE_ROWS

# A null on fewer rows than the data must still have this many times the kurtosis, so that rare
# events look in it as they do in the data.
_ROWS_PER_KURTOSIS = 100
_MOST_FOR_KURTOSIS = 100_000

_MIN_RESIDUAL_DF = 4
_MASKING_LEVERAGE = 0.2  # a row with less can't pull the fit far enough to hide
_NEIGHBOUR_ROWS = 16_000  # plenty to show any dependence that matters
_WILD_ROWS_WEIGHT = 0.8
_FARTHEST = 1e6  # SDs; fourth powers must fit in float32
_SCORE_ROWS = 100_000


def shown_of(allowed: frozenset[str]) -> Shown:
    if HETEROSKEDASTICITY in allowed:
        return Shown.MEAN
    return Shown.MEAN_AND_SPREAD if NON_NORMALITY in allowed else Shown.EVERYTHING


class Lineups:
    """All that stays the same under each of a case's null models."""

    def __init__(self, case: Case, seed: int, network: Network, *, every_row: bool = False) -> None:
        self.case, self._network, residuals = case, network, case.residuals
        self.shown = shown_of(residuals.allowed)
        self.scale = residuals.scale or rms(residuals.values) or 1.0
        self.z = residuals.values / self.scale
        if residuals.scale and residuals.chance is None:
            self.z = self.z.clip(-_FARTHEST, _FARTHEST)
        rows = case.order if every_row else even_sample(case.order, self._rows_needed())
        self.is_sampled = len(rows) < case.fit.n
        self.sample, self.lone_rows = self._sample(rows, keep_exact=every_row)
        self._real = self.z.take(self.sample.rows)
        self.noise = Noise(seed, self._real)

    def under(self, null: NullModel) -> tuple[ResidualPlots, list[Lineup]]:
        case, residuals, sample = self.case, self.case.residuals, self.sample
        events = None if residuals.chance is None else (residuals.chance, self.scale)
        plots = ResidualPlots(case.views, sample.rows, self.shown, self._network, events)
        detectors: list[Detector] = [plots]
        is_normal, estimated = self.shown is Shown.EVERYTHING, residuals.scale is None
        if is_normal and OUTLIERS not in residuals.allowed:
            df = (
                len(sample.rows) - sample.projection.rank
                if estimated and not self.is_sampled
                else None
            )
            detectors.append(LargestResidual(sample.projection.leverage, df))
        if INTERACTION not in residuals.allowed and Interactions.applies(case.views):
            detectors.append(
                Interactions(case.views, plots.bins, sample.projection, robust=not is_normal)
            )
        if residuals.scale and residuals.chance is None and DISPERSION not in residuals.allowed:
            detectors.append(Overdispersion(len(sample.rows) - sample.projection.rank))
        for clusters in residuals.clusters[:1]:
            views = [view.take(sample.rows) for view in case.views[:LINEUP]]
            detectors.append(ClusteredCurves(views, clusters[sample.rows], sample.projection))
        draw = partial(null(sample).draw, self.noise)
        whole = self.z if self.is_sampled else None
        main = Lineup(self._real, draw, detectors, rescale=estimated, every_row=whole)
        return plots, [main, *self._dependence(null), *([] if is_normal else self._unplotted())]

    def _dependence(self, null: NullModel) -> Iterator[Lineup]:
        case = self.case
        if not case.arrangement or DEPENDENCE in case.residuals.allowed:
            return
        sample, real = self.sample, self._real
        if self.is_sampled:
            sample = self._sample(case.arrangement.neighbours_sample(case.order, _NEIGHBOUR_ROWS))[
                0
            ]
            real = sample.projection.residuals(self.z[sample.rows])
        noise = self.noise.signs(LINEUP, len(real))
        views = [view.take(sample.rows) for view in case.views[:LINEUP]]
        fitted = noise - sample.projection.residuals(noise)
        detector = Dependence(case.arrangement.take(sample.rows), views, fitted)
        if detector.tests:
            yield Lineup(real, partial(null(sample).draw, self.noise), [detector])

    def _unplotted(self) -> Iterator[Lineup]:
        """Claims that stand although only the plots' moments are read, each with its own null."""
        case, residuals, noise = self.case, self.case.residuals, self.noise
        if OUTLIERS not in residuals.allowed:
            # A resampled null would hold the wild row too, so this test has its own p-value.
            wild = Evidence([_WILD_ROWS_WEIGHT])
            yield Lineup(np.array([self._wild_evidence]), partial(wild.draw, noise), [wild])
        if self.shown is Shown.MEAN and NON_NORMALITY not in residuals.allowed:
            even = (self.z / smooth_spread(self.z, case.views))[self.sample.rows]
            yield Lineup(even, partial(noise.normal, size=len(even)), [Shape()])
        for scores in residuals.scores.values():
            parts = scores[even_sample(case.order, _SCORE_ROWS)].clip(-_FARTHEST, _FARTHEST)
            yield Lineup(parts, partial(_flipped, noise, parts), [PositiveTotal()])

    @cached_property
    def _wild_evidence(self) -> float:
        """A trimmed fit is made only where some row stands apart, or could be hiding."""
        case, among = self.case, outliers.suspects(self.case.fit)
        masking = self.sample.projection.leverage.max() > _MASKING_LEVERAGE or len(self.lone_rows)
        if not (masking or has_gap(largest_first(self.z[among] - np.median(self._real)))):
            return 0.0
        trimmed = outliers.Trimmed.of(self.z, case.residuals.design, case.order)
        return outliers.wild(case.fit, trimmed.sizes)[1]

    def _rows_needed(self) -> int:
        residuals = self.case.residuals
        if self.case.fit.n <= REFERENCE_ROWS:
            return REFERENCE_ROWS
        kurtosis = 0.0
        if residuals.chance is not None:
            variance = residuals.chance * (1 - residuals.chance)
            kurtosis = float((variance * (1 - 3 * variance)).mean() / variance.mean() ** 2)
        elif self.shown is not Shown.EVERYTHING:
            kurtosis = float(np.mean(np.square(np.square(unit_scale(self.z)))))
        if residuals.keeps_dependence or (
            DEPENDENCE in residuals.allowed and self.case.arrangement
        ):
            return self.case.fit.n  # thinning would weaken the dependence
        by_design = residuals.design.least_rows if residuals.design else 0
        by_kurtosis = min(int(_ROWS_PER_KURTOSIS * kurtosis), _MOST_FOR_KURTOSIS)
        return max(REFERENCE_ROWS, by_design, by_kurtosis)

    def _sample(self, rows: Ints, *, keep_exact: bool = False) -> tuple[Sample, Ints]:
        """Also gives the rows that are fitted exactly, which are left out."""
        projection = Projection.of(self.case.residuals.design, rows, np.float32)
        if len(rows) - projection.rank < _MIN_RESIDUAL_DF:
            raise CannotCheck(
                f"Too few rows: {len(rows)} rows and {projection.rank} coefficients leave next to "
                f"nothing to judge. A check needs at least {_MIN_RESIDUAL_DF} more rows than "
                "coefficients."
            )
        sample = Sample(self.z, self.case.order, self.case.views, rows, projection)
        if keep_exact or projection.leverage.max() < EXACT:
            return sample, rows[:0]
        kept = np.flatnonzero(projection.leverage < EXACT)
        informative = replace(
            sample, rows=rows[kept], projection=projection.without_exact_rows(kept)
        )
        return informative, np.delete(rows, kept)


def _flipped(noise: Noise, values: Floats, count: int) -> Floats:
    """The score bootstrap of Kline and Santos (2012)."""
    return np.asarray(values * noise.signs(count, len(values)))
