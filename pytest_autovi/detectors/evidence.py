"""Tests that bring their own p-value, and only need their share of alpha."""

import math
from collections.abc import Sequence

import numpy as np

from pytest_autovi.arrays import Floats, normal_evidence
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.nulls.noise import Noise


class Evidence(Detector):
    """A "plot" is the -log p of each test, which is exponential under the null."""

    name = "the test of wild rows"

    def __init__(self, weights: Sequence[float], correlation: float = 0.0) -> None:
        """`correlation` is that of the first two tests."""
        self.weights, self._correlation = tuple(weights), correlation

    def score(self, plots: Floats) -> Floats:
        return plots.T

    def draw(self, noise: Noise, count: int) -> Floats:
        z, rho = noise.normal(count, len(self.weights)).copy(), self._correlation
        if rho:
            z[:, 1] = rho * z[:, 0] + math.sqrt(1 - rho**2) * z[:, 1]
        return np.asarray(normal_evidence(z))
