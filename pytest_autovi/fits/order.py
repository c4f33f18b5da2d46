"""A canonical order of rows, so that shuffled data meets the same random numbers."""

import zlib
from collections.abc import Iterable

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.variables import Variable

_KEY_BITS = 37
_TIE_BITS = 25
_JITTER_STREAM = 0x6A6974746572


def row_order(fit: Fit, extra: Iterable[Variable] = ()) -> Ints:
    """Rows by a blend of their predictors, and by y within ties. Units play no part."""
    keys = [variable.values for variable in (*fit.X.values(), *extra)]
    # In sample, fitted values add nothing to the predictors but rounding noise.
    if not fit.X or not fit.origin.in_sample:
        keys.append(fit.fitted)
    if fit.origin.weights is not None:
        keys.append(fit.origin.weights)
    blend = np.zeros(fit.n)
    for k, key in enumerate(keys):
        # Transcendental weights, so that unlike rows of a grid don't blend to one value.
        blend += _stretched(key, 1 / (k + np.pi))
    packed = np.rint(_stretched(blend, 2.0**_KEY_BITS)).astype(np.int64) << _TIE_BITS
    packed += np.rint(_stretched(fit.y, 2.0**_TIE_BITS - 1)).astype(np.int64)
    return np.argsort(packed)


def jitter_stream(counts: Floats, order: Ints) -> np.random.Generator:
    """The source of noise that breaks ties in discrete outcomes.

    It is seeded by the outcomes themselves, which are whole numbers and so free of rounding. The
    same data always gets the same noise, yet no one unlucky draw can haunt every data set.
    """
    digest = zlib.crc32(np.ascontiguousarray(counts[order] + 0.0).data)
    return np.random.default_rng([_JITTER_STREAM, digest])


def jitter(counts: Floats, order: Ints) -> Floats:
    noise = np.empty(len(counts))
    noise[order] = jitter_stream(counts, order).random(len(counts))
    return noise


def _stretched(values: Floats, top: float) -> Floats:
    low = values.min()
    if np.isnan(low):
        return _stretched(np.nan_to_num(values, nan=np.nan_to_num(np.fmin.reduce(values))), top)
    span = float(values.max() - low)
    return np.asarray((values - low) * (top / span if span > 1e-200 else 0.0))
