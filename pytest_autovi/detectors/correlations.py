"""Correlation between rows that are close in time, in one group, or close in space."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import fft

from pytest_autovi.arrays import Floats, chi2_evidence, normal_evidence, unit_scale, winsorised
from pytest_autovi.data.columns import FITTED
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.views.arrangement import Arrangement, codes_of
from pytest_autovi.views.bins import indicator
from pytest_autovi.views.view import View

_WEIGHT = 2.5  # shared by all tests of dependence
_LONGEST_LAG = 400  # a year of days
_LJUNG_BOX_LAGS = 10
_NEIGHBOURS = 6
_ROWS_PER_TILE = 25
_MOST_SLOPES = 8


class Serial:
    """Autocorrelations, within groups if there are any. Rows at one time count as their sum."""

    def __init__(self, time: Floats, groups: Floats | None) -> None:
        steps = codes_of(time)
        span = int(steps.max()) + 1
        cells, slot = np.unique(
            steps if groups is None else groups * span + steps, return_inverse=True
        )
        lengths = np.bincount(cells // span)
        longest = int(lengths.max())
        self.lags = min(longest // 4 if groups is None else longest // 2, _LONGEST_LAG)
        self.lags = min(self.lags, max(4 * len(cells) // len(lengths), 1))
        slot = slot + (0 if groups is None else groups * self.lags)  # a gap parts the groups
        self._length = fft.next_fast_len(int(slot.max()) + 1 + self.lags, real=True)
        sizes = np.bincount(slot, minlength=self._length)
        self._slots = indicator(slot, self._length, (sizes[slot] ** -0.5).astype(np.float32))
        self.pairs = np.rint(self._lagged(sizes[None].clip(0, 1) * 1.0)[0, 1:]).clip(1)

    def sums(self, plots: Floats) -> Floats:
        """Sums of products (plots, 1 + lags), from lag 0."""
        return self._lagged((self._slots @ plots.T).T)

    def _lagged(self, series: Floats) -> Floats:
        spectrum = fft.rfft(series, axis=1)
        power = spectrum.real**2 + spectrum.imag**2
        return np.asarray(fft.irfft(power, self._length, axis=1)[:, : self.lags + 1])

    def evidence(self, sums: Floats, taken: Floats) -> list[Floats]:
        """Of a positive lag 1, the usual fault; of any lag 1; by Ljung-Box; and of any one lag."""
        chi2 = np.square(sums[:, 1:] + taken[1:]) / self.pairs
        first = min(self.lags, _LJUNG_BOX_LAGS)
        return [
            normal_evidence((sums[:, 1] + taken[1]) / math.sqrt(self.pairs[0])),
            chi2_evidence(chi2[:, 0], 1),
            chi2_evidence(chi2[:, :first].sum(axis=1), first),
            chi2_evidence(chi2.max(axis=1), 1) - math.log(self.lags),
        ]


class GroupEffect:
    """An effect that the rows of each cell share: a level or, along `x`, a slope."""

    def __init__(self, cells: Floats, x: Floats | None = None) -> None:
        self.cells, sizes = cells, np.bincount(cells)
        loadings = np.ones(len(cells)) if x is None else x - (np.bincount(cells, x) / sizes)[cells]
        lengths = np.bincount(cells, loadings**2) * (sizes > 1)
        self.count = int(np.count_nonzero(lengths > 1e-12 * lengths.max()))
        unit = np.divide(
            1, np.sqrt(lengths), np.zeros(len(sizes)), where=lengths > 1e-12 * lengths.max()
        )
        self._basis = indicator(cells, len(sizes), (loadings * unit[cells]).astype(np.float32))

    def sums(self, plots: Floats) -> Floats:
        return np.asarray(np.square(self._basis @ plots.T).sum(axis=0)[:, None])

    def evidence(self, sums: Floats, taken: Floats) -> list[Floats]:
        df, n = self.count - float(taken[0]), len(self.cells)
        if df < max(0.5, 0.25 * self.count):
            return [np.zeros(len(sums))]  # the model has these effects already
        # Cells hold a fixed share of the plot's total, so the sum varies less than a chi-square.
        narrowing = max(1 - self.count / n, 0.1)
        return [chi2_evidence(sums[:, 0] / narrowing, df / narrowing)]


class FarGroup(GroupEffect):
    """The one group whose level is farthest out."""

    def sums(self, plots: Floats) -> Floats:
        return np.asarray(np.square(self._basis @ plots.T).max(axis=0)[:, None])

    def evidence(self, sums: Floats, taken: Floats) -> list[Floats]:
        return [(chi2_evidence(sums[:, 0], 1) - math.log(self.count)).clip(0)]


class Neighbours:
    """Moran's I, over each row's nearest neighbours."""

    def __init__(self, coords: Floats) -> None:
        from scipy.spatial import KDTree

        n, count = len(coords), min(_NEIGHBOURS, len(coords) // 4)
        nearest = np.asarray(KDTree(coords).query(coords, count + 1)[1])
        others = nearest != np.arange(n)[:, None]
        self.links = indicator(nearest.T, n, others.T.astype(np.float32))
        both_ways = self.links + self.links.T
        self._variance = float(both_ways.multiply(both_ways).sum()) / 2

    def sums(self, plots: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ji->i", plots, self.links @ plots.T)[:, None])

    def evidence(self, sums: Floats, taken: Floats) -> list[Floats]:
        return [normal_evidence((sums[:, 0] + taken[0]) / math.sqrt(self._variance))]


class Dependence(Detector):
    """Each test is a quadratic form, less what fitting takes from it."""

    name = "the test of dependence"

    def __init__(
        self, arrangement: Arrangement, views: Sequence[View], fitted_noise: Floats
    ) -> None:
        """`fitted_noise` is the part of some unit noise (plots, rows) that the fit would absorb."""
        self.tests = _tests(arrangement, views)
        self.taken = {key: test.sums(fitted_noise).mean(axis=0) for key, test in self.tests.items()}
        self._kept = 1 - float(np.square(fitted_noise).mean())
        shares = [share for key in self.tests for share in _shares(key, self.tests)]
        self.weights = tuple(_WEIGHT * share / sum(shares) for share in shares)

    def standardised(self, plots: Floats) -> Floats:
        return np.asarray(unit_scale(winsorised(plots)) * math.sqrt(self._kept))

    def score(self, plots: Floats) -> Floats:
        plots = self.standardised(plots)
        parts = (
            test.evidence(test.sums(plots), self.taken[key]) for key, test in self.tests.items()
        )
        return np.array([row for part in parts for row in part])


def _tests(arrangement: Arrangement, views: Sequence[View]) -> dict[tuple[str, str], Any]:
    """By the kind of dependence, and the column that it runs along."""
    time, groups, coords = arrangement.time, arrangement.groups, arrangement.coords
    tests: dict[tuple[str, str], Any] = {}
    if time is not None:
        if (serial := Serial(time, groups)).lags:
            tests["serial", arrangement.time_name] = serial
        tests["shared", arrangement.time_name] = GroupEffect(codes_of(time))
    if groups is not None:
        tests["shared", arrangement.groups_name] = GroupEffect(groups)
        tests["far", arrangement.groups_name] = FarGroup(groups)
        axes = {v.name: v.bins * 1.0 for v in views if not v.is_factor and v.name != FITTED}
        axes = dict(list(axes.items())[:_MOST_SLOPES])
        if time is not None:
            axes.setdefault(arrangement.time_name, time - time.min())
        tests |= {("slopes", name): GroupEffect(groups, x) for name, x in axes.items()}
    if coords is not None:
        tests["neighbours", "coords"] = Neighbours(coords)
        tests["tiles", "coords"] = GroupEffect(arrangement.tiles(len(coords) // _ROWS_PER_TILE))
    return {key: test for key, test in tests.items() if getattr(test, "count", 2) > 1}


def _shares(key: tuple[str, str], tests: dict[tuple[str, str], Any]) -> list[float]:
    slopes = sum(kind == "slopes" for kind, _ in tests)
    usual = {"serial": [0.3, 0.5, 0.05, 0.15], "slopes": [0.5 / max(slopes, 1)], "tiles": [0.4]}
    usual["far"] = [0.15]
    return usual.get(key[0], [1.0])
