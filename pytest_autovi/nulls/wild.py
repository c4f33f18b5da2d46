"""The wild (Rademacher) bootstrap: signs are flipped, and every row keeps its own size."""

import numpy as np

from pytest_autovi.arrays import Floats, Ints, unit_scale
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.nulls.resampling import weighted_fit
from pytest_autovi.nulls.sample import Sample
from pytest_autovi.views.arrangement import codes_of
from pytest_autovi.views.bins import indicator

# What leverage hid of a residual is put back, but by no more than dividing by this.
_LEAST_KEPT = 0.05

# A noisy row of this leverage tilts the fit, so that quiet rows' residuals overstate their errors.
_TILTING, _MOST_WEIGHED = 0.05, 50


class Wild:
    """Symmetric errors of any spread (Wu, 1986)."""

    def __init__(self, sample: Sample) -> None:
        self._projection = sample.projection
        kept = np.maximum(1 - sample.projection.leverage, _LEAST_KEPT)
        errors, basis = sample.z[sample.rows], sample.projection.basis
        is_plain = sample.projection.scale is None and basis.shape[1] <= _MOST_WEIGHED
        if is_plain and sample.projection.leverage.max() > _TILTING:
            errors = weighted_fit(errors, basis)[0]
        self._sizes = unit_scale(errors / kept).astype(np.float32)

    def draw(self, noise: Noise, count: int) -> Floats:
        return self._projection.residuals(self._sizes * noise.signs(count, len(self._sizes)))


class WildCluster:
    """One sign for a whole cluster, which keeps any dependence within it.

    Cameron, Gelbach and Miller (2008). Blocks of time or tiles of space serve as clusters too.
    """

    def __init__(self, sample: Sample, clusters: Ints) -> None:
        self._projection, self._clusters = sample.projection, codes_of(clusters[sample.rows])
        z, sizes = sample.z[sample.rows], np.bincount(self._clusters)
        sums = indicator(self._clusters, len(sizes))
        # The fit takes a share of each cluster's mean, far more than its rows' leverage says.
        leverage = np.square(sums @ sample.projection.basis).sum(axis=1) / sizes
        means = sums @ z / sizes
        hidden = means * (1 / np.maximum(1 - leverage, 0.25) - 1)
        self._sizes = unit_scale(z + hidden[self._clusters]).astype(np.float32)
        self._count = len(sizes)

    def draw(self, noise: Noise, count: int) -> Floats:
        signs = noise.signs(count, self._count).take(self._clusters, axis=1)
        return self._projection.residuals(self._sizes * signs)
