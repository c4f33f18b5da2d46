"""Does `focus=` fail a model just when its 95% interval for a known effect is spoiled?

Each cell is a design, a family and a fault of some size. Its coverage is measured by simulation.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import rankdata

from benchmarks.common import Rng, repeat, share, table
from benchmarks.planted import designs
from pytest_autovi import CannotCheck, check

EFFECT = 0.4
FAMILIES = ("normal", "poisson", "binomial")


def _parts(rng: Rng, X: pd.DataFrame, fault: str, size: float) -> tuple[Any, Any, Any]:
    """The treatment, what the model misses of the mean, and the noise."""
    n, z = len(X), X.to_numpy()[:, 0]
    line = np.c_[np.ones(n), X]
    bend = z**2 - line @ np.linalg.lstsq(line, z**2, rcond=None)[0]
    bend, noise = bend / bend.std(), rng.normal(size=n)
    chance = {"a curve in a confounder": expit(1.5 * bend.clip(-1.5, 1.5))}.get(fault, 0.5)
    treat = (rng.random(n) < (0.12 if "small" in fault else chance)) * 1.0
    treat[rng.choice(n, 4, replace=False)] = 0, 0, 1, 1
    if "curve" in fault:
        return treat, 0.3 * size * bend, noise
    if fault == "a small and noisier arm":
        noise *= 1 + size * treat
    elif fault == "wild rows in a small arm":
        noise[rng.permutation(np.flatnonzero(treat))[: max(int(treat.sum()) // 6, 1)]] += 6 * size
    elif fault == "skew":
        noise = np.expm1(0.4 * size * noise) - np.expm1(0.08 * size**2)
    elif fault == "a fan in a covariate":
        noise *= np.exp(size * (rankdata(z) / n - 0.5))
    return treat, 0, noise


_OF_THE_MEAN = ("none", "a curve in a confounder", "a curve in an unrelated covariate")
FAULTS = {
    "normal": (
        *_OF_THE_MEAN,
        "a small and noisier arm",
        "wild rows in a small arm",
        "skew",
        "a fan in a covariate",
    ),
    "poisson": (*_OF_THE_MEAN, "overdispersion"),
    "binomial": _OF_THE_MEAN,
}


def model(rng: Rng, X: pd.DataFrame, family: str, fault: str, size: float) -> Any:
    treat, missed, noise = _parts(rng, X, fault, size)
    total = X.to_numpy().sum(axis=1)
    linear = EFFECT * treat + 0.3 * total / total.std() + missed
    exog = np.c_[np.ones(len(X)), treat, X]  # so the treatment is named x1
    if family == "normal":
        return sm.OLS(linear + noise, exog).fit()
    if family == "binomial":
        return sm.GLM(rng.binomial(1, expit(linear + missed)), exog, sm.families.Binomial()).fit()
    extra = rng.gamma(4 / size**2, size**2 / 4, len(X)) if fault == "overdispersion" else 1
    return sm.GLM(
        rng.poisson(np.exp(1 + linear - missed / 2) * extra), exog, sm.families.Poisson()
    ).fit()


def trial(
    rng: Rng, X: pd.DataFrame, *cell: Any, checked: bool = True
) -> tuple[float, float, float]:
    """Whether the interval covers, and whether the check fails with the focus, and without."""
    fitted = model(rng, X, *cell)
    low, high = fitted.conf_int()[1]
    try:
        fails = [not check(fitted, focus=f) if checked else np.nan for f in ("x1", None)]
    except CannotCheck:
        fails = [np.nan, np.nan]
    return low <= EFFECT <= high, *fails


def report(start: int = 2, real: int = 4, runs: int = 160) -> None:
    """The tests were shaped on `start` = 0, which shares no data set with the default."""
    rng = np.random.default_rng(start)
    frames = [pd.DataFrame(rng.normal(size=(n, 3)), columns=[*"abc"]) for n in (300, 1500)]
    frames += [X.clip(*X.quantile([0.02, 0.98]).to_numpy(), axis=1) for X in designs(start, real)]
    frames = [X.loc[:, X.std() > 0] for X in frames]
    cells = [
        (k, family, fault, size)
        for k, family in product(range(len(frames)), FAMILIES)
        for fault in FAULTS[family]
        for size in ((1,) if fault == "none" else (1, 2.5))
    ]

    def measured(rng: Rng, run: int) -> Any:
        k, *cell = cells[run]
        found = [trial(rng, frames[k], *cell, checked=r < runs // 8) for r in range(runs)]
        return np.nanmean(np.array(found, float), axis=0)

    found = pd.DataFrame(cells, columns=["design", "family", "fault", "size"])
    found[["covers", "focus", "plain"]] = repeat(f"focus {start}", measured, len(cells))
    bands: dict[str, Callable[[Any], Any]] = {
        "under 80%": lambda covers: covers < 0.8,
        "80% to 93%": lambda covers: (covers >= 0.8) & (covers < 0.93),
        "93% or more": lambda covers: covers >= 0.93,
    }
    table(
        f"Focus: {len(cells)} cells, each with {runs} intervals and {runs // 8} checks",
        ("the interval covers", "family", "cells", "fails with focus", "fails without"),
        (
            (band, family, len(part), share(part.focus), share(part.plain))
            for band, is_in in bands.items()
            for inside in [found[is_in(found.covers)]]
            for family, part in [("all", inside), *inside.groupby("family")]
        ),
    )
