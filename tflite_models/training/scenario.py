"""What the generators hand to the simulator."""

from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats, unit_scale
from pytest_autovi.vision.plots import Shown
from tflite_models.training.laws import Law

# Fresh noise is cheaper than a fresh scenario, so each scenario gives this many plots.
PLOTS_PER_SCENARIO = 4


@dataclass(frozen=True)
class Scenario:
    """Plots of one simulated model."""

    x: Floats  # (n,) for all plots, or (plots, n)
    resid: Floats  # (plots, n), on a unit scale
    d: float
    shown: Shown = Shown.EVERYTHING
    fitting: int = 0  # index into wide.FITTINGS


def orthonormal(n: int, *columns: Floats) -> Floats:
    """A basis (n, 1 + columns) for a design with an intercept."""
    basis = np.empty((1 + len(columns), n))
    basis[0] = n**-0.5
    for k, column in enumerate(columns, 1):
        rest = column - (basis[:k] @ column) @ basis[:k]
        basis[k] = rest / max(float(np.sqrt(rest @ rest)), 1e-6)
    return basis.T


def noise(rng: np.random.Generator, n: int, law: Law | None) -> Floats:
    shape = (PLOTS_PER_SCENARIO, n)
    return rng.standard_normal(shape, np.float32) if law is None else law.draw(rng, shape)


def residuals(y: Floats, basis: Floats) -> Floats:
    return unit_scale(y - (y @ basis) @ basis.T)


def stretch(x: Floats) -> Floats:
    """Rescale to [-1, 1]."""
    low = x.min()
    return np.asarray((x - low) * (2 / max(x.max() - low, 1e-12)) - 1)
