"""The rows that a check's lineups cover, which for large data are only a sample."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints, rms, score_evidence, unit_scale
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.errors import CannotCheck
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.nulls.design import EXACT, Projection
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.nulls.sample import Sample
from pytest_autovi.patterns import (
    DEPENDENCE,
    HETEROSKEDASTICITY,
    NON_NORMALITY,
)
from pytest_autovi.views.order import even_sample
from pytest_autovi.vision.plots import Shown
from pytest_autovi.vision.raster import REFERENCE_ROWS

# A null on fewer rows than the data must still have this many times the kurtosis, so that rare
# events look in it as they do in the data.
_ROWS_PER_KURTOSIS = 100
_MOST_FOR_KURTOSIS = 100_000

_MIN_RESIDUAL_DF = 4
_FARTHEST = 1e6  # SDs; fourth powers must fit in float32
_SCORE_ROWS = 100_000


def shown_of(allowed: frozenset[str]) -> Shown:
    if HETEROSKEDASTICITY in allowed:
        return Shown.MEAN
    return Shown.MEAN_AND_SPREAD if NON_NORMALITY in allowed else Shown.EVERYTHING


class LineupRows:
    """All that stays the same under each of a fit's null models."""

    def __init__(self, prepared: PreparedFit, seed: int, *, every_row: bool = False) -> None:
        self.prepared, residuals = prepared, prepared.residuals
        self.shown = shown_of(residuals.allowed)
        self.scale = residuals.scale or rms(residuals.values) or 1.0
        self.z = residuals.values / self.scale
        if residuals.scale and residuals.chance is None:
            self.z = self.z.clip(-_FARTHEST, _FARTHEST)
        rows = prepared.order if every_row else even_sample(prepared.order, self._rows_needed())
        self.is_sampled = len(rows) < prepared.fit.n
        self.sample, self.lone_rows = self.sample_of(rows, keep_exact=every_row)
        self.real = self.z.take(self.sample.rows)
        self.noise = Noise(seed, self.real)

    @cached_property
    def bins(self) -> Ints:
        """(views, the sample's rows)"""
        return np.array([view.bins.take(self.sample.rows) for view in self.prepared.views])

    def score_test(self, scores: Floats, name: str) -> Lineup:
        """Of a claim under which each row's score averages zero or less.

        Its nulls are the score bootstrap of Kline and Santos (2012).
        """
        parts = scores[even_sample(self.prepared.order, _SCORE_ROWS)].clip(-_FARTHEST, _FARTHEST)
        return Lineup(
            parts, lambda count: parts * self.noise.signs(count, len(parts)), [PositiveTotal(name)]
        )

    def _rows_needed(self) -> int:
        residuals = self.prepared.residuals
        if self.prepared.fit.n <= REFERENCE_ROWS:
            return REFERENCE_ROWS
        kurtosis = 0.0
        if residuals.chance is not None:
            variance = residuals.chance * (1 - residuals.chance)
            kurtosis = float((variance * (1 - 3 * variance)).mean() / variance.mean() ** 2)
        elif self.shown is not Shown.EVERYTHING:
            kurtosis = float(np.mean(np.square(np.square(unit_scale(self.z)))))
        if residuals.keeps_dependence or (
            DEPENDENCE in residuals.allowed and self.prepared.arrangement
        ):
            return self.prepared.fit.n  # thinning would weaken the dependence
        by_design = residuals.design.least_rows if residuals.design else 0
        by_kurtosis = min(int(_ROWS_PER_KURTOSIS * kurtosis), _MOST_FOR_KURTOSIS)
        return max(REFERENCE_ROWS, by_design, by_kurtosis)

    def sample_of(self, rows: Ints, *, keep_exact: bool = False) -> tuple[Sample, Ints]:
        """The sample of some rows, and those that it leaves out as they are fitted exactly."""
        projection = Projection.of(self.prepared.residuals.design, rows, np.float32)
        if len(rows) - projection.rank < _MIN_RESIDUAL_DF:
            raise CannotCheck(
                f"Too few rows: {len(rows)} rows and {projection.rank} coefficients leave next to "
                f"nothing to judge. A check needs at least {_MIN_RESIDUAL_DF} more rows than "
                "coefficients."
            )
        sample = Sample(self.z, self.prepared.order, self.prepared.views, rows, projection)
        if keep_exact or projection.leverage.max() < EXACT:
            return sample, rows[:0]
        kept = np.flatnonzero(projection.leverage < EXACT)
        informative = replace(
            sample, rows=rows[kept], projection=projection.without_exact_rows(kept)
        )
        return informative, np.delete(rows, kept)


class PositiveTotal(Detector):
    weights = (0.1,)

    def __init__(self, name: str) -> None:
        self.name = name

    def score(self, plots: Floats) -> Floats:
        return np.asarray(score_evidence(plots)[None])
