"""False alarms and power of the drift and no-worse checks."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import Rng, ols, repeat, share, table
from pytest_autovi import Baseline, Fit, check_drift, check_no_worse, from_predictions


def _scored(rng: Rng, n: int, error: Callable[..., Any] = lambda X, e: e, move: float = 0) -> Fit:
    X = pd.DataFrame(
        {"x": rng.normal(move, 1, n), "u": rng.uniform(0, 1, n), "g": rng.choice([*"abcde"], n)}
    )
    predicted = X.x + X.u
    return from_predictions(predicted + error(X, rng.normal(size=n)), predicted, X=X)


def _flawed(X: pd.DataFrame, e: np.ndarray) -> Any:
    return 0.5 * X.x**2 + np.exp(0.4 * X.x) * np.exp(0.6 * e)


def _claims(rng: Rng, n: int, rise: float = 1, move: float = 0) -> Fit:
    x = rng.normal(move, 1, n)
    rate = 0.044 * np.exp(0.5 * x)
    return from_predictions(rng.random(n) < rise * rate, rate, X={"x": x})


def _changed(error: Callable[..., Any]) -> tuple[Callable[..., Fit], Callable[..., Fit]]:
    return _scored, lambda rng, n: _scored(rng, n, error)


_UNEVEN = ((40, 2000), (300, 300), (300, 20_000), (20_000, 300), (2000, 2000))
_CHANGES = ((300, 2000), (2000, 300))
_DRIFT = {
    "unchanged": (_scored, _scored, _UNEVEN),
    "unchanged; curved, skewed, unequal spread": (
        *[lambda rng, n: _scored(rng, n, _flawed)] * 2,
        _UNEVEN,
    ),
    "unchanged 5% claim rate": (_claims, _claims, ((2000, 2000), (100_000, 100_000))),
    "inputs move 0.7 SD": (
        _scored,
        lambda rng, n: _scored(rng, n, move=0.7),
        ((300, 2000), (20_000, 20_000)),
    ),
    "inputs of the claim rate move 0.7 SD": (
        _claims,
        lambda rng, n: _claims(rng, n, move=0.7),
        ((100_000, 100_000),),
    ),
    "bias of 0.5 SD": (*_changed(lambda X, e: e + 0.5), _CHANGES),
    "tilt of 0.5 SD for each SD": (*_changed(lambda X, e: e + 0.5 * X.x), _CHANGES),
    "1.6 times the noise": (*_changed(lambda X, e: 1.6 * e), _CHANGES),
    "1.5 SD in one category of five": (*_changed(lambda X, e: e + 1.5 * (X.g == "c")), _CHANGES),
    "1.5 SD in a fifth of a range": (
        *_changed(lambda X, e: e + 1.5 * X.u.between(0.3, 0.5)),
        _CHANGES,
    ),
    "claim rate up 30%": (_claims, lambda rng, n: _claims(rng, n, 1.3), ((100_000, 100_000),)),
}


def drift(runs: int) -> None:
    def row(name: str, sizes: tuple[int, int]) -> tuple[object, ...]:
        before, after, _ = _DRIFT[name]

        def trial(rng: Rng, run: int) -> tuple[bool, bool]:
            result = check_drift(after(rng, sizes[1]), baseline=Baseline.of(before(rng, sizes[0])))
            return not result, result.p_value <= result.alpha

        count = runs if name.startswith("unchanged") and max(sizes) < 50_000 else runs // 5
        return (
            name,
            *(f"{n:,}" for n in (*sizes, count)),
            *map(share, repeat(f"{name}{sizes}", trial, count).T),
        )

    rows = (row(name, sizes) for name, case in _DRIFT.items() for sizes in case[2])
    table("Drift", ("today", "baseline rows", "today's rows", "runs", "fails", "p <= 0.05"), rows)


def no_worse(runs: int) -> None:
    def model(rng: Rng, curve: float, noise: float) -> Any:
        x = rng.uniform(-1, 1, 600)
        return ols(x, x + curve * x**2 + noise * rng.normal(size=600))

    changes = {
        "equal quality, fresh rows": (1.5, 1),
        "curve gone": (0, 1),
        "half the noise": (1.5, 0.5),
        "curve of 3.5 x^2": (3.5, 1),
        "twice the noise": (1.5, 2),
        "curve of 2.8 x^2, same RMSE": (2.8, 0.71),
    }

    def row(name: str) -> tuple[object, ...]:
        def trial(rng: Rng, run: int) -> bool:
            baseline = Baseline.of(model(rng, 1.5, 1))
            return not check_no_worse(model(rng, *changes[name]), baseline=baseline)

        count = runs if name.startswith("equal") else runs // 5
        return name, f"{count:,}", share(repeat(name, trial, count))

    title = "No worse than a baseline that misses 1.5 x^2 (600 rows, unit noise)"
    table(title, ("today", "runs", "fails"), map(row, changes))
