"""Everyday x axes, and everyday shapes for a missed mean or an unequal spread.

The benchmark judges the network on families that are absent here: sawtooth and chirp means,
periodic and locally bursting spread, crossing lines, rings, skew that changes with x, Laplace
errors and omitted interactions. Adding one of them here voids that table.
"""

import numpy as np

from pytest_autovi.arrays import Floats
from tflite_models.training import paper
from tflite_models.training.laws import levels
from tflite_models.training.scenario import stretch


def axis(rng: np.random.Generator, n: int) -> tuple[Floats, Floats]:
    """The plotted x, and the x in [-1, 1] that faults are functions of."""
    kind = rng.random()
    if kind < 0.66:
        x = paper.predictor(rng, n)
    elif kind < 0.74:
        log_x = rng.standard_normal(n) * rng.uniform(0.6, 2)
        x = np.exp(log_x)
        return stretch(x), stretch(log_x if rng.random() < 0.5 else x)
    elif kind < 0.78:
        x = rng.standard_t(rng.uniform(2, 6), n)
    elif kind < 0.85:
        centres = rng.uniform(-1, 1, rng.integers(2, 6))
        x = rng.choice(centres, n) + rng.uniform(0.03, 0.3) * rng.standard_normal(n)
    else:
        count = int(np.exp(rng.uniform(np.log(2), np.log(40))))
        x = rng.choice(levels(rng, count), n, p=rng.dirichlet(np.full(count, rng.uniform(1, 20))))
    x = stretch(x)
    return x, x


def _level_effects(rng: np.random.Generator, t: Floats) -> Floats:
    """An unrelated effect for each level or cluster, or an effect for just one of them."""
    count = int(rng.integers(3, 33))
    level = np.minimum(((t + 1) / 2 * count).astype(np.intp), count - 1)
    if rng.random() < 0.4:
        return np.asarray(level == level[0], float)
    return np.asarray(rng.standard_normal(count)[level])


def _gaussian_process(rng: np.random.Generator, t: Floats, roughest: float) -> Floats:
    """A random smooth curve, as a sum of waves whose frequencies are up to about `roughest`."""
    frequencies = rng.standard_normal(6) * np.exp(rng.uniform(np.log(3), np.log(roughest)))
    waves = np.sin(np.outer(t, frequencies) + rng.uniform(0, 2 * np.pi, 6))
    return np.asarray(waves @ rng.standard_normal(6))


def mean_shape(rng: np.random.Generator, t: Floats, *, unfitted: bool) -> Floats:
    """With `unfitted`, nothing has taken out an offset or a tilt, so these are common."""
    if unfitted and rng.random() < 0.55:
        offset, tilt = rng.standard_normal(2) * [(1, 0), (0, 1), (1, 1)][rng.integers(3)]
        return np.asarray(offset + tilt * (t - t.mean()) / (t.std() + 1e-9))
    at = t[0]
    kind = rng.choice(11, p=[0.22, 0.17, 0.29, 0.10, 0.01, 0.01, 0.01, 0.01, 0.02, 0.15, 0.01])
    if kind < 2:
        return np.asarray(t ** (2 + kind))
    if kind == 2:
        return paper.hermite(int(4 + 15 * rng.random()), t)
    if kind == 3:
        return np.asarray(np.sin(np.exp(rng.uniform(1.5, 3.2)) * t + rng.uniform(0, 2 * np.pi)))
    if kind == 4:
        return np.asarray(np.maximum(t - at, 0))
    if kind == 5:
        return np.asarray(t > at, float)
    if kind == 6:
        return np.asarray(np.exp(rng.uniform(1, 5) * t))
    if kind == 7:
        return np.asarray(np.exp(-(((t - at) / rng.uniform(0.04, 0.4)) ** 2)))
    if kind == 8:
        return _level_effects(rng, t)
    if kind == 9:
        return _gaussian_process(rng, t, 18)
    return np.asarray(np.log(t + 1 + 10 ** rng.uniform(-2, -0.3)))


def spread_shape(rng: np.random.Generator, t: Floats) -> Floats:
    """The shape of the log SD."""
    kind = rng.choice(7, p=[0.08, 0.79, 0.01, 0.01, 0.01, 0.09, 0.01])
    if kind == 0:
        return t
    if kind == 1:
        centre = (rng.uniform(-1, 1), 0.0, 1.0, -1.0)[rng.choice(4, p=[0.3, 0.3, 0.2, 0.2])]
        return np.asarray(np.log(paper.fan(t, centre, np.exp(rng.uniform(-1.5, 4)))))
    if kind == 2:
        return np.asarray(t > t[0], float)
    if kind == 3:
        return np.asarray(np.log(t + 1 + 10 ** rng.uniform(-1.5, 0)))
    if kind == 4:
        return np.asarray(-((t - rng.uniform(-0.3, 0.3)) ** 2))
    if kind == 5:
        return _gaussian_process(rng, t, 12)
    return _level_effects(rng, t)
