"""False alarms: for awkward designs, with `allow`, and for every kind of model."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm

from benchmarks.common import Rng, classical_rejects, ols, repeat, share, table
from benchmarks.kinds import KINDS
from benchmarks.more_kinds import MORE
from pytest_autovi import CannotCheck, check, from_predictions

_BEND = 0.5


def _alarm(model: Any, severity: str = "weak", **options: Any) -> float:
    try:
        return not check(model, min_severity=severity, **options)
    except CannotCheck:
        return np.nan


def _linear(x: Callable[[Rng], np.ndarray]) -> Callable[[Rng], Any]:
    def make(rng: Rng) -> Any:
        X = np.asarray(x(rng), float)
        return ols(X, X.sum(axis=1) + rng.normal(size=len(X)))

    return make


def _weighted(rng: Rng) -> Any:
    x = rng.uniform(0.1, 10, 200)
    return sm.WLS(x + x * rng.normal(size=200), sm.add_constant(x), x**-2).fit()


def _rounded(rng: Rng, n: int, step: float) -> Any:
    x = rng.normal(size=n)
    return ols(x, step * np.rint((5 + x + rng.normal(size=n)) / step))


_DESIGNS = {
    "300 rows, 1 predictor": _linear(lambda rng: rng.normal(size=(300, 1))),
    "300 rows, 6 predictors": _linear(lambda rng: rng.normal(size=(300, 6))),
    "10 rows": _linear(lambda rng: rng.normal(size=(10, 1))),
    "20 rows": _linear(lambda rng: rng.normal(size=(20, 2))),
    "extreme leverage": _linear(lambda rng: rng.standard_cauchy((100, 2))),
    "discrete predictors": _linear(lambda rng: rng.integers(0, [2, 5], (200, 2))),
    "40 rows, 25 predictors": _linear(lambda rng: rng.normal(size=(40, 25))),
    "weights": _weighted,
    "outcome in whole numbers, SD 1": lambda rng: _rounded(rng, 300, 1),
    "the same, 5,000 rows": lambda rng: _rounded(rng, 5000, 1),
    "outcome in steps of 1.5 SD": lambda rng: _rounded(rng, 300, 1.5),
    "ten levels of one row": lambda rng: _linear(
        lambda rng: np.c_[rng.normal(size=200), np.eye(200)[:, :10]]
    )(rng),
    "20,000 rows, 3 skewed predictors": _linear(lambda rng: rng.lognormal(0, 0.7, (20_000, 3))),
    "100,000 rows": _linear(lambda rng: rng.normal(size=(100_000, 1))),
}


def designs(runs: int) -> None:
    def row(name: str) -> tuple[str, ...]:
        def trial(rng: Rng, run: int) -> tuple[float, float]:
            model = _DESIGNS[name](rng)
            return _alarm(model), classical_rejects(
                model
            ) if model.nobs < 5000 and name != "weights" else np.nan

        ours, theirs = repeat(name, trial, runs).T
        return name, share(ours), "" if np.isnan(theirs).all() else share(theirs)

    title = f'False alarms of least squares (min_severity="weak", {runs:,} runs each)'
    table(title, ("design", "ours", "classical three"), map(row, _DESIGNS))


_SHAPE, _SPREAD = "non-normality", "heteroskedasticity"
_NOISES = {
    "lognormal": (lambda rng, x: (rng.lognormal(0, 0.8, len(x)) - np.exp(0.32)) / 1.3, [_SHAPE]),
    "t, 3 df": (lambda rng, x: rng.standard_t(3, len(x)) / 1.7, [_SHAPE]),
    "five levels": (lambda rng, x: rng.integers(-2, 3, len(x)) / 1.4, [_SHAPE]),
    "fan": (lambda rng, x: np.exp(0.5 * x) * rng.normal(size=len(x)) / 1.3, [_SPREAD]),
    "SD = abs(x)": (lambda rng, x: x * rng.normal(size=len(x)), [_SPREAD]),
    "skewed fan": (
        lambda rng, x: np.exp(0.5 * x) * (rng.exponential(size=len(x)) - 1) / 1.3,
        [_SHAPE, _SPREAD],
    ),
    "t bow tie": (
        lambda rng, x: (0.3 + abs(x)) * rng.standard_t(4, len(x)) / 1.8,
        [_SHAPE, _SPREAD],
    ),
}


def allowed(runs: int) -> None:
    def row(name: str) -> tuple[str, ...]:
        noise, allow = _NOISES[name]

        def rate(n: int, bend: float, count: int) -> str:
            def trial(rng: Rng, run: int) -> float:
                X = rng.normal(size=(n, 2))
                y = X.sum(axis=1) + bend * X[:, 0] ** 2 + noise(rng, X[:, 0])
                return not check(
                    ols(X, y), allow=allow, min_severity="moderate" if bend else "weak"
                )

            return share(repeat(f"{name} {n} {bend}", trial, count))

        alarms = rate(50, 0, runs), rate(300, 0, runs), rate(10_000, 0, runs // 2)
        return name, " and ".join(allow), *alarms, rate(300, _BEND, runs // 4)

    head = ("noise", "allowed", "50 rows", "300 rows", "10,000 rows", "0.5 x^2 caught, 300 rows")
    table(
        f"False alarms and power with allow ({runs:,} runs; half at 10,000 rows)",
        head,
        map(row, _NOISES),
    )


_AMOUNTS = {
    **{
        f"lognormal, sigma {s}": lambda rng, n, s=s: rng.lognormal(-s * s / 2, s, n)
        for s in (1, 1.5, 2)
    },
    "95% zeros, lognormal claims": lambda rng, n: (
        (rng.random(n) < 0.05) * rng.lognormal(-0.72, 1.2, n) * 20
    ),
    "Pareto, index 2.2": lambda rng, n: 1.2 * rng.pareto(2.2, n),
}


def amounts(runs: int) -> None:
    def rate(name: str, n: int, factor: float = 1) -> str:
        def trial(rng: Rng, run: int) -> float:
            mean = rng.lognormal(0, 0.5, n)
            return _alarm(from_predictions(mean * _AMOUNTS[name](rng, n), factor * mean))

        return share(repeat(f"{name}{n}{factor}", trial, runs // (2 if factor == 1 else 10)))

    table(
        f"False alarms for true means of skewed amounts ({runs // 2:,} runs), and power",
        ("outcome over its mean", "100 rows", "300", "3,000", "halved predictions caught, 3,000"),
        ((k, rate(k, 100), rate(k, 300), rate(k, 3000), rate(k, 3000, 0.5)) for k in _AMOUNTS),
    )


def kinds(runs: int, chosen: dict[str, Any] = KINDS) -> None:
    def row(name: str) -> tuple[str, ...]:
        def model(rng: Rng, n: int, bend: float = 0) -> Any:
            data, fit = chosen[name](rng, n, bend)
            return fit(**data)

        def timed(rng: Rng, run: int) -> tuple[float, float]:
            fitted, start = model(rng, 300), time.perf_counter()
            return _alarm(fitted, seed=run % 40), time.perf_counter() - start

        def shuffled(rng: Rng, run: int) -> bool:
            data, fit = chosen[name](rng, 300, 0.13)
            order = rng.permutation(300)
            return _alarm(fit(**data)) == _alarm(fit(**{k: v[order] for k, v in data.items()}))

        alarms, seconds = repeat(name, timed, runs).T
        slow = name.startswith(
            ("GLS,", "MixedLM", "from_sim", "ARIMA", "SARIMAX", "Zero", "Hurdle")
        )
        large = (
            []
            if slow
            else repeat(name + " large", lambda rng, run: _alarm(model(rng, 10_000)), runs // 4)
        )
        power = repeat(
            name + " bent", lambda rng, run: _alarm(model(rng, 600, _BEND), "moderate"), runs // 10
        )
        same = repeat(name + " shuffled", shuffled, runs // 10)
        milliseconds = f"{1000 * pd.Series(seconds[alarms == 0]).median():.1f}"
        return (
            name,
            share(alarms),
            "" if slow else share(large),
            share(power),
            share(same),
            milliseconds,
        )

    table(
        f"Every kind of model ({runs:,} runs over 40 seeds; a quarter at 10,000 rows, a tenth "
        "elsewhere)",
        (
            "kind",
            "false alarms, 300 rows",
            "10,000 rows",
            "0.5 x^2 caught, 600 rows",
            "same verdict shuffled",
            "ms to pass, 300 rows",
        ),
        map(row, chosen),
    )


def more_kinds(runs: int) -> None:
    def row(name: str) -> tuple[str, ...]:
        make, pattern = MORE[name]

        def model(rng: Rng, n: int, size: float) -> Any:
            data, fit = make(rng, n, size)
            return fit(**data)

        def timed(rng: Rng, run: int) -> tuple[float, float]:
            fitted, start = model(rng, 300, 0), time.perf_counter()
            return _alarm(fitted, seed=run % 40), time.perf_counter() - start

        def caught(rng: Rng, run: int) -> tuple[bool, bool]:
            findings = check(model(rng, 800, _BEND)).findings
            return bool(findings), any(finding.pattern == pattern for finding in findings)

        alarms, seconds = repeat(name, timed, runs).T
        found = repeat(name + " faulty", caught, runs // 5).T
        return name, share(alarms), *map(share, found), f"{1000 * np.median(seconds):.1f}"

    head = ("kind", "false alarms, 300 rows", "its fault caught, 800 rows", "and named", "ms")
    table(f"More kinds ({runs:,} runs, and a fifth for power)", head, map(row, MORE))
