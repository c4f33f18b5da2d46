"""What a `Result` keeps for its figures: about 60 kB, whatever the number of rows."""

from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.variables import Variable
from pytest_autovi.vision.columns import COLUMNS

POINTS = 1000
EXTREMES = 25  # the largest residuals are kept as well, as a sample would miss them


@dataclass(frozen=True, kw_only=True, eq=False)
class Sketch:
    axis: Variable  # with no values: it says how to label x
    unit: str
    scale: float  # `unit`s to one of the standardised residuals below

    # Up to POINTS rows, and 19 nulls on the same rows.
    x: Floats
    z: Floats
    nulls: Floats
    extremes: Floats  # (2, up to EXTREMES): x and z
    baseline: Floats | None = None  # (2, points): x and z, for a comparison with a baseline

    # By column, over all rows.
    totals: Floats
    centres: Floats
    means: Floats
    noise: Floats  # the variance of `means` if the model is right
    expected: Floats | None = None  # the baseline's means
    missing: bool = False  # the leftmost column holds the rows whose x is missing

    # What the network saw.
    raster: Floats
    features: Floats  # of the real plot, then of the first nulls
    boot_features: Floats | None = None
    vss_model: str | None = None

    @property
    def is_discrete(self) -> bool:
        return self.axis.levels is not None or len(np.unique(self.x)) <= 10

    def smooth(self) -> tuple[Floats, Floats, Floats, Floats]:
        """x, the smoothed mean, and the centre and half-width of its 95% band under the null."""
        filled = np.flatnonzero(self.totals)
        filled = filled[np.argsort(self.centres[filled])]
        x, totals = self.centres[filled], self.totals[filled]
        if self.is_discrete or len(filled) < 4:
            smoother = np.eye(len(filled))
        else:
            # Local linear, over a window that narrows as rows allow.
            width = np.clip(COLUMNS * 0.3 * totals.sum() ** -0.22, 0.6, 6)
            apart = filled - filled[:, None]
            weight = totals * np.exp(-0.5 * (apart / width) ** 2)
            if self.missing:
                weight[0, 1:] = weight[1:, 0] = 0
            weight /= weight.sum(axis=1, keepdims=True)
            gap = (x - x[:, None]) / (np.ptp(x) or 1)
            centre = (weight * gap).sum(axis=1, keepdims=True)
            variance = (weight * (gap - centre) ** 2).sum(axis=1, keepdims=True)
            smoother = weight * (1 - centre * (gap - centre) / (variance + 1e-9))
            # A lone point at either end would only pull the line to itself.
            inner = np.minimum(totals.cumsum(), totals[::-1].cumsum()[::-1]) >= 3
            inner[0] |= self.missing
            x, smoother = x[inner], smoother[inner]
        expected = np.zeros(COLUMNS) if self.expected is None else self.expected
        mean, middle = (self.scale * smoother @ v[filled] for v in (self.means, expected))
        return x, mean, middle, 1.96 * self.scale * np.sqrt(smoother**2 @ self.noise[filled])
