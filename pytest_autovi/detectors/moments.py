"""Small tests of claims that a plot of means doesn't show."""

import math

import numpy as np

from pytest_autovi.arrays import Floats, centred, chi2_evidence, normal_evidence, unit_scale
from pytest_autovi.detectors.detector import Detector

# Geary's ratio of mean |z| to its root mean square, for normal noise; and its SD times root n.
GEARY, GEARY_SD = math.sqrt(2 / math.pi), 0.2123

# What smoothing leaves of an unequal spread looks like heavy tails. So tails may be this much
# heavier on Geary's ratio, as of a t with 6 df, before they count; and more, the fewer the rows.
_TAIL_SLACK, _UNSMOOTHED_ROWS = 0.06, 4


class Shape(Detector):
    """Skew and tails, of residuals whose unequal spread has been divided out."""

    name = "the test of skew and tails"
    weights = (0.025,)  # that spread is only estimated, so a faint shape may be its trace

    def score(self, plots: Floats) -> Floats:
        skew, tails = skew_and_tails(plots, _TAIL_SLACK + _UNSMOOTHED_ROWS / plots.shape[1])
        return np.asarray(chi2_evidence(skew**2 + tails**2, 2)[None])


class Overdispersion(Detector):
    """The sum of squares of residuals that should have a variance of 1, as in Pearson's test."""

    name = "the test of overdispersion"
    weights = (1.0,)

    def __init__(self, df: int) -> None:
        self._df = df

    def score(self, plots: Floats) -> Floats:
        return np.asarray(chi2_evidence(np.square(plots).sum(axis=1), self._df)[None])


class PositiveTotal(Detector):
    """A one-sided score test, whose rows are each one's part in the score."""

    name = "a score test"
    weights = (0.1,)

    def score(self, plots: Floats) -> Floats:
        z = plots.sum(axis=1) / np.sqrt(np.square(plots).sum(axis=1) + 1)
        return np.asarray(normal_evidence(z)[None])


def skew_and_tails(plots: Floats, slack: float = 0.0) -> tuple[Floats, Floats]:
    """Two z statistics for each plot: positive for a long right tail, and for heavy tails."""
    z = unit_scale(centred(plots))
    clipped = z.clip(-3, 3)
    odd = clipped * (clipped * clipped - 2.9)
    skew = odd.sum(axis=-1) / np.sqrt(np.square(odd).sum(axis=-1) + 1)
    heavy = GEARY - np.abs(z).mean(axis=-1)
    heavy = heavy - np.clip(heavy, 0, slack)
    return skew, heavy * math.sqrt(z.shape[-1]) / GEARY_SD
