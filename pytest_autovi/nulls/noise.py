"""Random numbers of our own, which can't repeat the stream that made a user's data."""

import zlib
from functools import cache, cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints

NULLS, BOOTSTRAP, _POOLED, _JITTER = range(4)
_PRIVATE = 0x6175746F7669

# A check's first normal noise, enough for any pilot, is a stretch of a pool that is drawn once.
_STRETCH = 100_000
_POOL = 2**19

# A data set's fingerprint is which of this many residuals are over this size: about half of them,
# and no round number, so that rounding noise doesn't change it.
_FINGERPRINT_ROWS = 128
_LARGE = 0.67449


def stream(seed: int, purpose: int, *more: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_PRIVATE, purpose, *more)))


class Noise:
    """One check's source of randomness, given by its seed and its standardised residuals.

    With the seed alone, every data set of one size would meet much the same null plots, and an
    unlucky set of those would raise the false alarms of all of them.
    """

    def __init__(self, seed: int, z: Floats) -> None:
        large = np.abs(z[:: -(-len(z) // _FINGERPRINT_ROWS)]) > _LARGE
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

    def signs(self, count: int, size: int) -> Floats:
        return np.asarray(np.copysign(np.float32(1), self.normal(count, size)))


def jitter_stream(outcomes: Floats, order: Ints) -> np.random.Generator:
    """The source of noise that breaks ties in discrete outcomes.

    It is seeded by `outcomes`, which must be whole numbers and so free of rounding. The same data
    always gets the same noise, yet no one unlucky draw can haunt every data set.
    """
    return stream(zlib.crc32(np.ascontiguousarray(outcomes[order] + 0.0).data), _JITTER)


def jitter(outcomes: Floats, order: Ints) -> Floats:
    uniform = np.empty(len(outcomes))
    uniform[order] = jitter_stream(outcomes, order).random(len(outcomes))
    return uniform


@cache
def _pool() -> Floats:
    noise = stream(0, _POOLED).standard_normal(_POOL, np.float32)
    noise.flags.writeable = False
    return noise
