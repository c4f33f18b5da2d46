"""Random numbers of our own, which can't repeat the stream that made a user's data."""

import zlib
from functools import cache, cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.vision.raster import REFERENCE_ROWS

NULLS, BOOTSTRAP, _POOLED = range(3)
_PRIVATE = 0x6175746F7669

# A check's first normal noise, enough for any first stage, is a stretch of a pool drawn once.
_STRETCH = 20 * REFERENCE_ROWS
_POOL = 2**20

# A data set's fingerprint is which of this many residuals are over this size: about half of them,
# and no round number, so that rounding noise doesn't change it.
_FINGERPRINT_ROWS = 128
_LARGE = 0.67449


def stream(seed: int, purpose: int = NULLS, *more: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_PRIVATE, purpose, *more)))


class Noise:
    """One check's source of randomness, given by its seed and its standardised residuals.

    With the seed alone, every data set of one size would meet much the same null plots, and an
    unlucky set of those would raise the false alarms of all of them.
    """

    def __init__(self, seed: int, z: Floats, order: Ints) -> None:
        large = np.abs(z[order[:: -(-len(z) // _FINGERPRINT_ROWS)]]) > _LARGE
        self._seed, self._key = seed, zlib.crc32(large.tobytes() + str(seed).encode())
        self._used = 0

    @cached_property
    def rng(self) -> np.random.Generator:
        return stream(self._seed, NULLS, self._key)

    def normal(self, count: int, size: int) -> Floats:
        """Float32, and not to be written to."""
        start, self._used = self._used, self._used + count * size
        if self._used > _STRETCH:
            return self.rng.standard_normal((count, size), np.float32)
        stretch = _pool()[self._key % (_POOL - _STRETCH) :]
        return stretch[start : self._used].reshape(count, size)


@cache
def _pool() -> Floats:
    noise = stream(0, _POOLED).standard_normal(_POOL, np.float32)
    noise.flags.writeable = False
    return noise
