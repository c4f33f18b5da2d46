"""A canonical order of rows, so that shuffled data meets the same random numbers."""

import math
from collections.abc import Iterable

import numpy as np

from pytest_autovi.arrays import Floats, Ints

_KEY_BITS = 37
_TIE_BITS = 25


def row_order(keys: Iterable[Floats], y: Floats) -> Ints:
    """Rows by a blend of their `keys`, and by `y` within ties. Units play no part."""
    blend, reach = np.zeros(len(y)), 1e-9
    for k, key in enumerate(keys):
        # Transcendental weights, so that unlike rows of a grid don't blend to one value.
        weight = 1 / (k + math.pi)
        blend += _stretched(key, weight)
        reach += weight
    blend *= 2.0**_KEY_BITS / reach
    packed = blend.astype(np.int64) << _TIE_BITS
    packed += _stretched(y, 2.0**_TIE_BITS - math.pi).astype(np.int64)
    return packed.argsort()


def even_sample(order: Ints, size: int) -> Ints:
    if size >= len(order):
        return order
    return np.asarray(order[((np.arange(size) + 0.5) * (len(order) / size)).astype(np.intp)])


def _stretched(values: Floats, top: float) -> Floats:
    low = float(np.minimum.reduce(values))
    if math.isnan(low):
        return _stretched(np.nan_to_num(values, nan=np.nan_to_num(np.fmin.reduce(values))), top)
    span = float(np.maximum.reduce(values)) - low
    return np.asarray((values - low) * (top / span if span > 1e-200 else 0.0))
