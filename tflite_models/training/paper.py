"""The generator of Li et al. (arXiv:2411.01001): Hermite curves, fans and non-normal errors."""

from collections.abc import Iterator

import numpy as np
from scipy.special import eval_hermitenorm

from pytest_autovi.arrays import Floats
from tflite_models.training.divergence import divergence, target
from tflite_models.training.laws import Law, levels, paper_laws
from tflite_models.training.scenario import Scenario, noise, orthonormal, residuals, stretch

BUCKETS = 50  # the paper keeps D flat over these, from 0 to TOP; the last is open-ended
TOP = 7.0


def bucket(d: Floats) -> Floats:
    return np.asarray(np.minimum(d * ((BUCKETS - 1) / TOP), BUCKETS - 1), np.intp)


def predictor(rng: np.random.Generator, n: int) -> Floats:
    kind = rng.integers(4)
    if kind == 0:
        return rng.uniform(-1, 1, n)
    if kind == 1:
        return stretch(rng.standard_normal(n))
    if kind == 2:
        return stretch(rng.lognormal(0, rng.uniform(0.3, 0.6), n))
    values = levels(rng, int(rng.integers(5, 11)))
    return np.asarray(values[rng.integers(0, len(values), n)])


def hermite(order: int, x: Floats) -> Floats:
    return stretch(eval_hermitenorm(order, 2 * stretch(x)))


def fan(x: Floats, centre: float, strength: float) -> Floats:
    return np.asarray(np.sqrt(1 + strength * (2 - abs(centre)) * (x - centre) ** 2))


def _error_law(rng: np.random.Generator, sd: float) -> Law:
    uniform, discrete, lognormal, sds = paper_laws()
    choices = uniform, discrete[rng.integers(len(discrete))], lognormal[np.abs(sds - sd).argmin()]
    return choices[rng.integers(3)]


def scenarios(rng: np.random.Generator) -> Iterator[Scenario]:
    """An endless stream, thinned so that no bucket of D gets far ahead of the others."""
    kept = np.zeros(BUCKETS)
    while True:
        two, curved, unequal, odd, uncentred = rng.random(5) < 0.5
        n, order = int(rng.integers(50, 501)), int(rng.integers(2, 19))
        xs = [predictor(rng, n) for _ in range(1 + two)]
        linear = np.sum(xs, axis=0)
        sigma = rng.uniform(0.25, 3) ** 2
        law = _error_law(rng, sigma) if odd else None
        sd = sigma * fan(linear, rng.uniform(-1, 1), unequal * rng.uniform(0, 10) ** 2)
        mean = np.sum([hermite(order, x) for x in xs], axis=0) if curved else np.zeros(n)
        if law and uncentred:
            mean = mean + law.offset * sd
        basis = orthonormal(n, *xs)
        d = target(divergence(basis, mean, sd, law))
        slot = bucket(np.array(d))
        if kept[slot] > 1.3 * kept.mean() + 5:
            continue
        kept[slot] += 1
        y = linear + mean + sd * noise(rng, n, law)
        yield Scenario((y @ basis) @ basis.T, residuals(y, basis), d)
