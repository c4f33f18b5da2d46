"""Random numbers of our own, which can't repeat the stream that made a user's data."""

from functools import cached_property, lru_cache

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.vision.raster import REFERENCE_ROWS

NULLS, BOOTSTRAP, _SHARED = range(3)
_PRIVATE = 0x6175746F7669

# Enough normal noise for the first stage of any check. Checks of one seed would each draw the
# same numbers, so they are drawn once.
_SHARED_NOISE = 20 * REFERENCE_ROWS


def stream(seed: int, purpose: int = NULLS) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_PRIVATE, purpose)))


class Noise:
    """One check's source of randomness."""

    def __init__(self, seed: int) -> None:
        self._seed, self._used = seed, 0

    @cached_property
    def rng(self) -> np.random.Generator:
        return stream(self._seed)

    def normal(self, count: int, size: int) -> Floats:
        """Float32, and not to be written to."""
        start, self._used = self._used, self._used + count * size
        if self._used > _SHARED_NOISE:
            return self.rng.standard_normal((count, size), np.float32)
        return _shared(self._seed)[start : self._used].reshape(count, size)


@lru_cache(maxsize=4)
def _shared(seed: int) -> Floats:
    noise = stream(seed, _SHARED).standard_normal(_SHARED_NOISE, np.float32)
    noise.flags.writeable = False
    return noise
