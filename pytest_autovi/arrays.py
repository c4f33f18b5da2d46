"""The array types that pass between modules, and the few operations that all layers need."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, logsumexp

# The precision is left open: data are float64, and the hot path is float32.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]

# No few rows may outweigh all the rest: the largest four are held to 1.5 times the fifth. The count
# is fixed, so that what it takes from an honest long tail shrinks beside the noise as rows grow.
_WINSORISED_ROWS, _WINSOR_FACTOR = 4, 1.5


def centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))


def unit_scale(values: Floats) -> Floats:
    """Each plot divided by its root mean square."""
    mean_square = np.einsum("...i,...i->...", values, values) / values.shape[-1]
    return np.asarray(values / np.sqrt(mean_square + 1e-30)[..., None])


def rms(values: Floats) -> float:
    return math.sqrt(values @ values / max(len(values), 1))


def winsorised(values: Floats) -> Floats:
    """Each plot with its few largest values pulled in."""
    place = -1 - min(_WINSORISED_ROWS, values.shape[-1] // 20)
    limit = _WINSOR_FACTOR * np.partition(np.abs(values), place, axis=-1)[..., place, None]
    return np.asarray(values.clip(-limit, limit))


def normal_evidence(z: Any) -> Any:
    """-log p of a one-sided normal test."""
    return -log_ndtr(-z)


def score_evidence(scores: Floats) -> Any:
    """-log p of a one-sided score test, from each row's part in the score."""
    return normal_evidence(scores.sum(axis=-1) / np.sqrt(np.square(scores).sum(axis=-1) + 1))


def chi2_evidence(chi2: Any, df: Any) -> Any:
    """-log p of a chi-square test, by its signed root deviance, which never underflows."""
    ratio = np.maximum(chi2 / df, 1e-12)
    deviance = np.maximum(df * (ratio - 1 - np.log(ratio)), 0)
    return normal_evidence(np.copysign(np.sqrt(deviance), ratio - 1) + np.sqrt(2 / df) / 3)


def log_density(sample: Floats, at: Floats) -> Floats:
    """A Gaussian kernel estimate at Silverman's bandwidth, which copes with a constant sample."""
    sample = sample[:5000].astype(np.float64)
    width = max(1.06 * float(sample.std()) * len(sample) ** -0.2, 0.01)
    exponents = -0.5 * ((at[:, None] - sample) / width) ** 2
    return np.asarray(
        logsumexp(exponents, axis=1) - np.log(len(sample) * width * np.sqrt(2 * np.pi))
    )
