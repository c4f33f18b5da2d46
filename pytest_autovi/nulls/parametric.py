"""Nulls for models that state the distribution of their errors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import numbers
from pytest_autovi.errors import CannotCheck
from pytest_autovi.nulls.design import Design, Projection
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.nulls.sample import Sample


class Rotation:
    """Normal noise, less its fit. For least squares with normal errors the test is then exact.

    Buja and others (2009) call it residual rotation.
    """

    def __init__(self, sample: Sample) -> None:
        self._projection, self._size = sample.projection, len(sample.rows)

    def draw(self, noise: Noise, count: int) -> Floats:
        return self._projection.residuals(noise.normal(count, self._size))


class Bernoulli:
    """Simulated 0/1 outcomes less their chance, after one step of refitting."""

    def __init__(self, sample: Sample, chance: Floats, pulled: Design | None = None) -> None:
        """`pulled` is the design scaled by the root of how far refitting moves each row's chance,
        where that isn't its variance."""
        self._projection, self._chance = sample.projection, chance[sample.rows]
        self._sd = np.sqrt(self._chance * (1 - self._chance))
        if pulled is not None and pulled.scale is not None:
            self._projection, self._sd = (
                Projection.of(pulled, sample.rows),
                pulled.scale[sample.rows],
            )
        self._scale = float(np.mean(chance * (1 - chance))) ** 0.5

    def draw(self, noise: Noise, count: int) -> Floats:
        errors: Floats = (
            noise.rng.random((count, len(self._chance))) < self._chance
        ) - self._chance
        refitted = self._sd * self._projection.residuals(errors / self._sd)
        return np.asarray(refitted / self._scale, np.float32)


class Simulated:
    """Nulls that come with the model: an array (draws, rows), or a function `(rng, count)`."""

    def __init__(
        self, sample: Sample, source: Callable[..., Any] | Floats, scale: float = 1.0
    ) -> None:
        self._sample, self._source, self._scale, self._used = sample, source, scale, 0

    def draw(self, noise: Noise, count: int) -> Floats:
        source, n = self._source, len(self._sample.z)
        start, self._used = self._used, self._used + count
        drawn = source(noise.rng, count) if callable(source) else source[start : self._used]
        drawn = numbers(np.asarray(drawn), "the fit's nulls")
        if drawn.shape != (count, n) or np.isnan(drawn.sum()):
            raise CannotCheck(
                f"The fit's nulls must be numbers of shape {(count, n)} when {count} are asked "
                f"for, with none missing; these have shape {drawn.shape}."
            )
        return np.asarray(drawn.take(self._sample.rows, axis=1) / self._scale)
