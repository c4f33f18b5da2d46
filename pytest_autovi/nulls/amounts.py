"""Amounts that are mostly zero or very skewed, whose sample understates the tail it came from."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr

from pytest_autovi.arrays import Floats, unit_scale
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.nulls.sample import Sample

# The top quarter of the ratios is taken to be lognormal.
_TAIL = 0.25
_START = float(ndtri(1 - _TAIL))
_LONG_SIGMA = 0.55  # a shorter tail is in plain view, even in a few dozen rows
_FEW_AMOUNTS = 100  # among zeros: too few to show how their spread changes
_USUAL_SIGMA, _PRIOR_ROWS = 1.3, 3  # what the tail of a few amounts is shrunk towards
_BODY_ROWS, _MOST_SIGMA = 30, 2.5
_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Ratios:
    """The distribution of an outcome over its mean, up to a factor."""

    share: float  # of rows that aren't zero
    body: Floats  # as shares of where the tail starts
    sigma: float
    tail_rows: float
    line: tuple[float, float]  # log amount where the tail starts, by log mean: intercept, slope

    @classmethod
    def of(cls, y: Floats, mean: Floats) -> "Ratios | None":
        """None unless they are few or skewed. Their shape is that about their own trend, so that
        a wrong mean can't pass for a long tail."""
        amounts = np.flatnonzero(y > 0)
        if not len(amounts) or mean.min() <= 0:
            return None
        x, logs = np.log(mean[amounts]), np.log(y[amounts])
        about = x - x.mean()
        slope = 1 + float(about @ (logs - x)) / (float(about @ about) + logs.var() + 1e-9)
        logs = np.sort(logs - slope * x)[:: -(-len(amounts) // _MOST_ROWS)]
        z = ndtri((np.arange(len(logs)) + 0.5) / len(logs))
        start, top = float(np.interp(_START, z, logs)), z > _START + 0.3
        sigma = float(np.median((logs[top] - start) / (z[top] - _START))) if top.any() else 0.0
        if sigma < _LONG_SIGMA and len(amounts) >= min(_FEW_AMOUNTS, len(y) / 2):
            return None
        rows = _TAIL * len(logs)
        # The body speaks of the tail too, and doesn't vary as much from sample to sample.
        by_body = min(max(float(logs.std()), sigma), _MOST_SIGMA)
        sigma = max((rows * sigma + _BODY_ROWS * by_body) / (rows + _BODY_ROWS), sigma)
        sigma = (rows * sigma + _PRIOR_ROWS * _USUAL_SIGMA) / (rows + _PRIOR_ROWS)
        body = np.exp(logs[logs <= start] - start)
        return cls(len(amounts) / len(y), body, sigma, rows + _PRIOR_ROWS, (start, slope))

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """With a mean of 1. A sample whose total falls short also shows too short a tail, so sigma
        is taken a standard error above its estimate."""
        sigma = self.sigma * (1 + self.tail_rows**-0.5)
        u = rng.random(shape) / self.share
        ratios = self.body[(u * len(self.body) / (1 - _TAIL)).astype(np.intp) % len(self.body)]
        plot, row = np.nonzero((u > 1 - _TAIL) & (u < 1))
        ratios[plot, row] = np.exp(sigma * (ndtri(u[plot, row]) - _START))
        tail = np.exp(sigma**2 / 2 - _START * sigma) * ndtr(sigma - _START)
        return np.asarray(ratios * (u < 1) / (self.share * ((1 - _TAIL) * self.body.mean() + tail)))

    def evidence(self, y: float, mean: float, rows: int) -> float:
        """-log of the chance that any of so many rows has an amount this large for its mean."""
        above = math.log(y) - self.line[0] - self.line[1] * math.log(mean)
        chance = float(stdtr(self.tail_rows, -(_START + above / self.sigma)))
        return max(-math.log(rows * self.share * chance + 1e-300), 0.0)


class RatioBootstrap:
    """Each row's mean, times a drawn ratio."""

    def __init__(self, sample: Sample, ratios: Ratios, unit: Floats) -> None:
        """`unit` is each row's residual at a ratio of 2."""
        self._ratios, self._projection, self._unit = ratios, sample.projection, unit[sample.rows]

    def draw(self, noise: Noise, count: int) -> Floats:
        ratios = self._ratios.draw(noise.rng, (count, len(self._unit)))
        return self._projection.residuals(unit_scale((ratios - 1) * self._unit).astype(np.float32))
