"""Nulls made from the residuals themselves, for errors of any shape."""

from collections.abc import Sequence

import numpy as np

from pytest_autovi.arrays import Floats, centred, unit_scale, winsorised
from pytest_autovi.nulls.design import Design, Projection
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.nulls.sample import Sample
from pytest_autovi.views.bins import kernel_smoothed
from pytest_autovi.views.view import View

_HUBER_STEPS, _WEIGHING_STEPS = 5, 3

# A view's spread goes into the nulls when its smoothed chi-square passes this, which noise alone
# seldom does. A bin speaks for itself as much as its neighbours do when it has this many rows.
_SPREAD_EVIDENCE = 8
_OWN_ROWS = 30


class Permutation:
    """Errors of equal spread and any shape: the residuals, shuffled and fitted again."""

    def __init__(self, sample: Sample) -> None:
        self._projection, self._size = sample.projection, len(sample.rows)
        # A permutation is exact, but keeps the total, which only a fitted model has used up.
        self._permute = sample.projection.rank > 0 and self._size > 0.9 * len(sample.z)
        pool = sample.z[sample.rows if self._permute else sample.order]
        if self._permute:
            pool = huber_residuals(pool, sample.projection)
        self._pool = unit_scale(centred(pool)).astype(np.float32)

    def draw(self, noise: Noise, count: int) -> Floats:
        shape = (count, self._size)
        if self._permute:
            errors = noise.rng.permuted(np.broadcast_to(self._pool, shape), axis=1)
        else:
            errors = self._pool[noise.rng.integers(0, len(self._pool), shape)]
        return self._projection.residuals(errors)


class ResidualBootstrap:
    """Errors of any one shape, and a spread that changes smoothly along the views."""

    def __init__(self, sample: Sample) -> None:
        spread = smooth_spread(sample.z, sample.views)
        pool = (sample.z / spread)[sample.order]
        self._pool = unit_scale(centred(pool)).astype(np.float32)
        self._projection, self._spread = sample.projection, spread[sample.rows].astype(np.float32)

    def draw(self, noise: Noise, count: int) -> Floats:
        picks = noise.rng.integers(0, len(self._pool), (count, len(self._spread)))
        return self._projection.residuals(self._pool[picks] * self._spread)


def smooth_spread(z: Floats, views: Sequence[View]) -> Floats:
    """Each row's relative SD, as a product of smooth factors, one from each view that shows one."""
    variance, squares = np.ones(len(z)), np.square(winsorised(z))
    for view in views:
        relative = squares / (squares.mean() + 1e-300)
        sums = view.sums(relative)
        ratio = (kernel_smoothed(sums, view.totals) + 0.5) / (view.totals + 0.5)
        if view.totals @ (ratio - 1) ** 2 > _SPREAD_EVIDENCE * relative.var():
            factor = ((sums + _OWN_ROWS * ratio) / (view.totals + _OWN_ROWS))[view.bins]
            variance, squares = variance * factor, squares / factor
    return np.sqrt(variance)


def huber_residuals(resid: Floats, projection: Projection) -> Floats:
    """The residuals of a robust fit, which are nearer the true errors.

    One large error tilts a least-squares fit, and so blurs all other residuals. Nulls drawn from
    those would be blurred twice, and a real plot would look sharper than any of them.
    """
    middle = len(resid) // 2
    for _ in range(_HUBER_STEPS):
        about = resid - np.partition(resid, middle)[middle]
        limit = np.partition(np.abs(about), middle)[middle]
        scores = about.clip(-limit, limit)
        resid = resid - 1.5 * (scores - projection.residuals(scores))
    return resid


def weighted_fit(resid: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """The residuals of feasible weighted least squares, and their spread, linear in `matrix`."""
    spread = np.ones(len(resid))

    def left_by_fit(values: Floats) -> Floats:
        return Design(matrix, 1 / spread).solve(values / spread)[1] * spread

    for _ in range(_WEIGHING_STEPS):
        sizes = np.abs(resid)
        spread = np.maximum(sizes - left_by_fit(sizes), sizes.mean() / 20 + 1e-200)
        resid = left_by_fit(resid)
    return resid, spread
