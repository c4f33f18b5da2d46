"""The training target, D = log(1 + KL), after Li et al. (arXiv:2411.01001)."""

import numpy as np

from pytest_autovi.arrays import Floats
from tflite_models.training.laws import NORMAL_SHARES, Law


def divergence(
    basis: Floats, mean: Floats, sd: Floats, law: Law | None = None, *, fixed_scale: bool = False
) -> float:
    """KL between the residuals of a faulty model and a correct one's, summed over rows.

    `basis` (n, p) is orthonormal and spans the design. `mean` is what the model omits, and `sd`
    is each row's error SD. `law` is None for normal errors. With `fixed_scale`, the correct model
    has unit variance instead of the data's own.
    """
    variance = sd**2
    leverage = np.einsum("ij,ij->i", basis, basis)
    kept = np.maximum(1 - leverage, 1e-9)
    missed = mean - basis @ (basis.T @ mean)
    # diag(RVR), for R = I - basis basis'
    mixed = np.einsum("ij,ij->i", basis @ ((basis.T * variance) @ basis), basis)
    actual = np.maximum(variance * (1 - 2 * leverage) + mixed, 1e-12)
    if law is None:
        assumed = kept * (1 if fixed_scale else variance.mean())
        return float((np.log(actual / assumed) - 1 + (assumed + missed**2) / actual).sum() / 2)
    assumed = kept * (1 if fixed_scale else sd.mean() ** 2)
    shape = np.interp(1 - kept**2 * variance / actual, NORMAL_SHARES, law.negentropy)
    return float(
        ((np.log(assumed / actual) - 1 + (actual + missed**2) / assumed) / 2 + shape).sum()
    )


def target(kl: float) -> float:
    return float(np.log1p(max(kl, 0.0)))
