"""The error distributions of the simulator, each with its distance from the normal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pytest_autovi.arrays import Floats

# A residual is its own error plus a normal share that the fit mixes in from the other rows.
NORMAL_SHARES = np.array([0, 0.002, 0.005, 0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.5, 0.75, 1])

_POOL = 200_000
_PAPER_SAMPLE = 1000  # the paper estimates each density from this many draws


@dataclass(frozen=True)
class Law:
    """A distribution with mean 0 and SD 1."""

    pool: Floats
    negentropy: Floats  # divergence from the normal, per row, at each of NORMAL_SHARES
    offset: float  # the mean that was taken off, in SDs

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        return np.asarray(self.pool[rng.integers(0, len(self.pool), shape)])


def kernel_negentropy(sample: Floats) -> float:
    """Mean log ratio of a kernel density of `sample` to the normal density that fits it.

    The bandwidth is Silverman's for the paper's 1,000 draws.
    """
    low, high = np.quantile(sample, [0.25, 0.75])
    bandwidth = 0.9 * min(sample.std(), max((high - low) / 1.34, 0.01)) * _PAPER_SAMPLE**-0.2
    step = bandwidth / 8
    cells = ((sample - sample.min()) / step).astype(np.intp)
    shares = np.bincount(cells) / len(sample)
    density = gaussian_filter1d(shares, 8, mode="constant") / step
    return float(np.log(density[cells]).mean() + (np.log(2 * np.pi * sample.var()) + 1) / 2)


def _law(raw: Floats, rng: np.random.Generator, *, as_paper: bool) -> Law:
    """With `as_paper`, negentropy keeps the bias of a 1,000-draw estimate, as the paper's D does.

    That bias adds up over rows, so laws that are used for large plots go without it.
    """
    pool = ((raw - raw.mean()) / raw.std()).astype(np.float32)
    shape = (8, _PAPER_SAMPLE) if as_paper else (1, _POOL // 2)
    own, others = pool[: shape[0] * shape[1]].reshape(shape), rng.standard_normal(shape)
    negentropy = np.array(
        [
            np.mean([kernel_negentropy(s) for s in np.sqrt(1 - w) * own + np.sqrt(w) * others])
            for w in NORMAL_SHARES
        ]
    )
    if not as_paper:
        negentropy -= negentropy[-1]
    return Law(pool, negentropy.clip(0), float(raw.mean() / raw.std()))


def levels(rng: np.random.Generator, count: int) -> Floats:
    """Levels in [-1, 1], evenly spaced half of the time."""
    return np.linspace(-1, 1, count) if rng.random() < 0.5 else rng.uniform(-1, 1, count)


@cache
def paper_laws() -> tuple[Law, list[Law], list[Law], Floats]:
    """The paper's uniform, discrete and lognormal errors, and the lognormals' SDs."""
    rng = np.random.default_rng(1)
    sds = np.linspace(0.25, 3, 24) ** 2
    sigmas = np.sqrt(np.log((1 + np.sqrt(1 + 4 * sds**2)) / 2))
    return (
        _law(rng.uniform(-1, 1, _POOL), rng, as_paper=True),
        [_law(rng.choice(levels(rng, 5 + k % 6), _POOL), rng, as_paper=True) for k in range(72)],
        [_law(rng.lognormal(0, sigma, _POOL), rng, as_paper=True) for sigma in sigmas],
        sds,
    )


@cache
def everyday_laws() -> list[list[Law]]:
    """Families of errors, each from its faintest member to its grossest."""
    rng = np.random.default_rng(2)

    def noise() -> Floats:
        return rng.standard_normal(_POOL)

    def rarely(share: float) -> Floats:
        return np.asarray(rng.random(_POOL) < share)

    families: list[Callable[[float], Floats]] = [
        lambda s: rng.standard_t(2.2 + 30 * (1 - s) ** 3, _POOL),
        lambda s: rng.lognormal(0, 0.02 + 1.2 * s**2, _POOL),
        lambda s: rng.gamma(0.5 / (0.02 + s) ** 3, 1, _POOL),
        lambda s: rng.uniform(-1, 1, _POOL) + 0.8 * (1 - s) * noise(),
        lambda s: rng.choice([-1, 1], _POOL) * (0.6 + 3 * s**2) + noise(),
        lambda s: rng.integers(0, 2 + round(8 * (1 - s)), _POOL) + 0.3 * (1 - s) * noise(),
        lambda s: rarely(0.02) * (2 + 10 * s**2) + noise(),
        lambda s: rarely(0.004) * (3 + 12 * s**2) + noise(),
        lambda s: noise() * (1 + rarely(0.04) * (0.5 + 6 * s**2)),
        lambda s: np.maximum(noise(), 2.6 * s - 2.4),
    ]
    strengths = np.linspace(0, 1, 12)
    return [[_law(make(s), rng, as_paper=False) for s in strengths] for make in families]
