"""The wide mix: many nulls, and mostly faint faults of everyday kinds, at every size."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri, pdtr

from pytest_autovi.arrays import Floats
from pytest_autovi.vision.plots import Shown
from tflite_models.training import shapes
from tflite_models.training.divergence import divergence, target
from tflite_models.training.laws import Law, everyday_laws
from tflite_models.training.scenario import (
    PLOTS_PER_SCENARIO,
    Scenario,
    noise,
    orthonormal,
    residuals,
)

NULL_SHARE = 0.35

# What the fit took out of the plot, and how often.
FITTINGS = {
    "line": 0.68,  # x is a predictor, or the fitted value
    "level": 0.08,  # x was left out of the model
    "scale": 0.10,  # held-out predictions with an estimated spread
    "nothing": 0.14,  # normal scores, where a wrong spread shows too
}
_SHOWN = {Shown.EVERYTHING: 0.76, Shown.MEAN_AND_SPREAD: 0.1, Shown.MEAN: 0.14}

# Ranges of rows and how often; log-uniform within each.
_SIZES = {
    (8, 40): 0.08,
    (40, 500): 0.73,
    (500, 4096): 0.14,
    (4096, 4097): 0.025,
    (4097, 60_000): 0.025,
}

# Which of mean, spread and shape are faulty, and how often.
_FAULTS = {
    (1, 0, 0): 0.47,
    (0, 1, 0): 0.34,
    (0, 0, 1): 0.10,
    (1, 1, 0): 0.025,
    (1, 0, 1): 0.015,
    (0, 1, 1): 0.04,
    (1, 1, 1): 0.01,
}


def _pick(rng: np.random.Generator, shares: dict[object, float]) -> int:
    return min(int(np.searchsorted(np.cumsum([*shares.values()]), rng.random())), len(shares) - 1)


def _strength(rng: np.random.Generator, n: int) -> float:
    """The KL to aim at: usually near the edge of detection."""
    top = np.log(n) + (2.5 if rng.random() < 0.2 else 0.3)
    faint = rng.random() < (0.7 if n <= 4096 else 0.3)
    return float(np.expm1(rng.uniform(1, min(4.3, top)) if faint else rng.uniform(1, top)))


def _law_near(rng: np.random.Generator, negentropy: float) -> Law:
    family = everyday_laws()[rng.integers(len(everyday_laws()))]
    return min(family, key=lambda law: abs(np.log((law.negentropy[2] + 1e-5) / negentropy)))


def _scaled(shape: Floats, basis: Floats, norm: float) -> Floats:
    """`shape`, scaled so that what the fit leaves of it has this norm; zero if it leaves none."""
    left = shape - basis @ (basis.T @ shape)
    length = np.sqrt(left @ left)
    return np.asarray(left * (norm / length if length > 1e-6 else 0))


def _log_spread(rng: np.random.Generator, t: Floats, kl: float, *, fixed_scale: bool) -> Floats:
    if fixed_scale and rng.random() < 0.6:
        return np.full(len(t), rng.choice([-1, 1, 1]) * min(np.sqrt(kl / len(t)), 1.2))
    shape = _scaled(
        shapes.spread_shape(rng, t), orthonormal(len(t)), np.sqrt(min(kl, 0.6 * len(t)))
    )
    return np.asarray(shape.clip(-1.6, 2.2))


def _counts(rng: np.random.Generator, x: Floats, t: Floats, kl: float) -> Scenario:
    """Normal scores of sparse counts with a wrong mean, which shows mostly in the upper tail."""
    n = len(x)
    mean = np.exp(rng.uniform(-3.5, 1) + rng.uniform(-1, 1) * t)
    shape = shapes.mean_shape(rng, t, unfitted=True) * rng.choice([-1, 1])
    log_ratio = (shape * np.sqrt(2 * kl / (mean @ shape**2 + 1e-9))).clip(-3, 3)
    true = mean * np.exp(log_ratio)
    y = rng.poisson(true, (PLOTS_PER_SCENARIO, n))
    below = np.where(y > 0, pdtr(np.maximum(y - 1, 0), mean), 0)
    z = ndtri((below + rng.random(y.shape) * (pdtr(y, mean) - below)).clip(1e-12, 1 - 1e-12))
    return Scenario(x, z, target((true * log_ratio - true + mean).sum()), fitting=3)


def _truncated(rng: np.random.Generator, x: Floats, t: Floats, basis: Floats) -> Scenario:
    """A floor under y, which cuts a diagonal off the plot. Rows below it are clipped or lost."""
    floor = rng.uniform(-3, 0) - rng.uniform(0.3, 2.5) * t
    clipped = rng.random() < 0.5

    def errors(u: Floats) -> Floats:
        if clipped:
            return np.asarray(np.maximum(ndtri(u), floor))
        return np.asarray(-ndtri(ndtr(-floor) * (1 - u)))

    grid = errors(np.linspace(1 / 48, 1 - 1 / 48, 24)[:, None])
    # Each row's cut shape adds to the divergence of its mean and spread, roughly by the share cut.
    kl = divergence(basis, grid.mean(axis=0), np.maximum(grid.std(axis=0), 0.3))
    kl += (0.6 if clipped else 0.25) * ndtr(floor).sum()
    y = errors(rng.uniform(1e-9, 1 - 1e-9, (PLOTS_PER_SCENARIO, len(x))))
    return Scenario(x, residuals(y, basis), target(kl))


def _scenario(rng: np.random.Generator) -> Scenario:
    low, high = [*_SIZES][_pick(rng, dict(_SIZES.items()))]
    n = int(np.exp(rng.uniform(np.log(low), np.log(high))))
    x, t = shapes.axis(rng, n)
    fitting = _pick(rng, dict(FITTINGS.items()))
    shown = [*_SHOWN][_pick(rng, dict(_SHOWN.items()))]
    others = int(rng.integers(1, min(n // 3, 10))) if n < 500 and rng.random() < 0.15 else 0
    basis = (
        orthonormal(n, x, *rng.standard_normal((others, n))) if fitting == 0 else orthonormal(n)
    )[:, : None if fitting < 2 else 0]
    fixed_scale = fitting == 3 and shown is Shown.EVERYTHING

    null = rng.random() < NULL_SHARE
    kl = 0.0 if null else _strength(rng, n)
    if shown is Shown.EVERYTHING and not null and n < 20_000:
        if fitting == 3 and n > 100 and rng.random() < 0.2:
            return _counts(rng, x, t, kl)
        if fitting == 0 and n < 4096 and rng.random() < 0.025:
            return _truncated(rng, x, t, basis)
    curved, unequal, odd = (0, 0, 0) if null else [*_FAULTS][_pick(rng, dict(_FAULTS.items()))]
    if shown is not Shown.EVERYTHING and not null:
        unequal = unequal and shown is Shown.MEAN_AND_SPREAD
        curved, odd = curved or not unequal, 0
    kl /= max(curved + unequal + odd, 1)

    mean, sd, law = np.zeros(n), np.ones(n), None
    if curved:
        unfitted = fitting > 0
        mean = _scaled(shapes.mean_shape(rng, t, unfitted=unfitted), basis, np.sqrt(2 * kl))
        mean *= rng.choice([-1, 1])
    if unequal:
        sd = np.exp(_log_spread(rng, t, kl, fixed_scale=fixed_scale))
    if odd:
        law = _law_near(rng, kl / n)
    d = target(divergence(basis, mean, sd, law, fixed_scale=fixed_scale))

    # What a plot does not show is there as a nuisance, and adds nothing to D.
    if shown is not Shown.EVERYTHING and rng.random() < 0.6:
        law = _law_near(rng, 10 ** rng.uniform(-2, -0.3))
    if shown is Shown.MEAN and rng.random() < 0.5:
        sd = np.exp(_log_spread(rng, t, n * rng.uniform(0, 0.4), fixed_scale=False))
        sd /= np.sqrt(np.mean(sd**2))
    y = mean + sd * noise(rng, n, law)
    return Scenario(x, y if fixed_scale else residuals(y, basis), d, shown, fitting)


def scenarios(rng: np.random.Generator) -> Iterator[Scenario]:
    while True:
        yield _scenario(rng)
