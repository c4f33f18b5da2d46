"""Extreme residuals. A raster clips at six SDs, so they get a score of their own."""

import math

import numpy as np
from scipy.special import log_ndtr, ndtri

from pytest_autovi.arrays import Floats


def reach(n: int, chance: float = 1.0) -> float:
    """The size that `chance` of n normal residuals are expected to exceed."""
    return float(-ndtri(chance / (2 * n)))


def outlier_divergence(z: Floats) -> Floats:
    """For each plot of `z` (plots, n), the summed surprise of residuals beyond `reach`.

    For normal noise it has the same distribution at any n: about exponential, with mean 1.
    """
    plots, n = z.shape
    size = np.abs(z).ravel()
    far = (size > reach(n)).nonzero()[0]
    if not len(far):
        return np.zeros(plots)
    surprise = -log_ndtr(-size[far].astype(np.float64)) - math.log(2 * n)
    return np.bincount(far // n, surprise.clip(0), plots)
