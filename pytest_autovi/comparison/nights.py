"""Tonight among the baseline's own periods. Rows of one night share its weather, so nights vary."""

import math
from dataclasses import replace

import numpy as np

from pytest_autovi.arrays import normal_evidence
from pytest_autovi.baselines.document import Table
from pytest_autovi.baselines.summary import Means
from pytest_autovi.comparison.findings import Overall
from pytest_autovi.comparison.overall import Totals
from pytest_autovi.comparison.statistics import Test, among_periods, t_evidence
from pytest_autovi.facts import Fact, Gap
from pytest_autovi.fits.losses import SQUARED

_WILD = 5.0  # a period whose RMSE is this many times the upper quartile would excuse any other
_MOST_DF = 6  # nights have long tails, however many there are


class Nights:
    def __init__(self, table: Table, totals: Totals) -> None:
        means, self._totals, self._new = Means.of_table(table), totals, totals.new
        rmse, filled = np.sqrt(means.losses[SQUARED]), means.rows > 0
        used = filled & (rmse <= _WILD * np.quantile(rmse[filled], 0.75))
        self._wild = int(filled.sum() - used.sum())
        self._rmse, self._rows, self._biases = rmse[used], means.rows[used], means.bias[used]
        self._losses = {name: losses[used] for name, losses in means.losses.items()}
        self._cv2 = {name: float(np.median(cvs[used])) ** 2 for name, cvs in means.cvs.items()}

    @property
    def note(self) -> Fact:
        low, high = float(self._rmse.min()), float(self._rmse.max())
        return Fact("periods", count=len(self._rmse), low=low, high=high, wild=self._wild)

    def test(self, loss: str) -> Test:
        """Of tonight's mean loss, by the nights' predictive t distribution."""
        mean = max(float(self._losses[loss].mean()), 1e-300)
        relative, value = self._losses[loss] / mean, float(self._new.whole_losses[loss][0]) / mean
        plain = among_periods(value, relative, self._more_noise(self._cv2[loss], relative.var()))
        # The mean of a few rows' losses is skewed, so it must stand out in logs too.
        beyond_noise = normal_evidence(math.log(max(value, 1e-300)) / self._log_noise(loss))
        return Test(min(plain.evidence, float(beyond_noise)), math.log1p(plain.half_width))

    def robust_evidence(self, loss: str) -> float:
        """By the quartiles of the logs, which a few bad nights in the baseline can't move."""
        logs = np.log(self._losses[loss].clip(1e-300))
        lower, median, upper = np.quantile(logs, [0.25, 0.5, 0.75])
        sd = max((upper - lower) / 1.349, self._log_noise(loss))
        value = math.log(max(self._new.whole_losses[loss][0], 1e-300))
        return t_evidence((value - median) / sd, min(len(logs) / 3, _MOST_DF))

    def overall(self, test: Test, robust: float) -> Overall:
        totals, biases = self._totals, self._biases
        value = biases.mean() + abs(self._new.bias[0] - biases.mean())
        more = self._more_noise(float(np.mean(self._rmse**2)), biases.var())
        overall = totals.overall(
            test, robust, among_periods(value, biases, more).evidence - math.log(2)
        )
        if not self._wild:
            return overall
        old = (
            max(float(np.average(self._losses[totals.loss], weights=self._rows)), 1e-300)
            ** totals.power
        )
        bias = Gap(
            None, overall.bias.observed, float(np.average(biases, weights=self._rows)), "change"
        )
        return replace(overall, old=old, share=overall.new / old - 1, bias=bias, capped=None)

    def _more_noise(self, of_one_row: float, between: float) -> float:
        """The variance that a smaller batch than usual adds, and at least that of its own rows."""
        tonight = of_one_row / self._new.rows[0]
        return float(max(tonight - of_one_row / np.median(self._rows), tonight - between, 0))

    def _log_noise(self, loss: str) -> float:
        return math.sqrt(math.log1p(self._cv2[loss] / self._new.rows[0]) + 1e-12)
