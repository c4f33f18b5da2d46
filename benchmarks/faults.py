"""Power on faults that training never saw, whether findings are right, and severity."""

import io
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from matplotlib.figure import Figure

from benchmarks.common import ALPHA, Rng, classical_rejects, ols, repeat, share, table
from pytest_autovi import check, vss, vss_of_image
from pytest_autovi.faults.interaction import Interactions
from tflite_models.training import paper


def _sign(rng: Rng, x: np.ndarray) -> np.ndarray:
    return rng.choice([-1, 1], len(x))


# (rng, x uniform on [-1, 1], unit normal noise, strength from 0.5 to 1) -> errors
_UNSEEN = {
    "sawtooth mean": lambda rng, x, e, s: e + 2.5 * s * (x * rng.uniform(1, 2.5) % 1),
    "chirp mean": lambda rng, x, e, s: e + s * np.sin(rng.uniform(3, 6) * (x + 1) ** 2),
    "periodic spread": lambda rng, x, e, s: e * np.exp(0.8 * s * np.sin(rng.uniform(6, 12) * x)),
    "burst of spread": lambda rng, x, e, s: (
        e * (1 + 3 * s * (abs(x - rng.uniform(-0.7, 0.7)) < 0.12))
    ),
    "crossing lines": lambda rng, x, e, s: e + 3 * s * x * _sign(rng, x),
    "ring": lambda rng, x, e, s: e + 3 * s * np.sqrt(1 - x**2) * _sign(rng, x),
    "skew that flips with x": lambda rng, x, e, s: np.sign(x) * (np.exp(s * e) - np.exp(s**2 / 2)),
    "Laplace errors": lambda rng, x, e, s: rng.laplace(size=len(x)),
    "omitted interaction": None,
}


# The training mix was chosen with the families above in view, but not with these.
_FURTHER = {
    "triangle wave": lambda rng, x, e, s: e + 4 * s * abs(x * rng.uniform(1, 2) % 1 - 0.5),
    "damped ringing": lambda rng, x, e, s: e + 3 * s * np.exp(-1.5 * (x + 1)) * np.cos(9 * (x + 1)),
    "a quiet stretch": lambda rng, x, e, s: (
        e * (1 - 0.8 * s * (abs(x - rng.uniform(-0.6, 0.6)) < 0.25))
    ),
    "a branch": lambda rng, x, e, s: e + 6 * s * x.clip(0) * (rng.random(len(x)) < 0.3),
    "capped errors": lambda rng, x, e, s: np.minimum(e, 1.6 - s),
}


def unseen_faults(runs: int) -> None:
    _misses("Misses on families kept out of training", _UNSEEN, runs)
    _misses("Misses on further families", _FURTHER, runs)


def _misses(title: str, families: dict[str, Any], runs: int) -> None:
    def trial(name: str, rng: Rng, run: int) -> tuple[bool, bool]:
        n, strength = (100, 300)[run % 2], rng.uniform(0.5, 1)
        x, noise = rng.uniform(-1, 1, n), rng.normal(size=n)
        if errors := families[name]:
            model = ols(x, 1 + x + errors(rng, x, noise, strength))
        else:
            other = rng.uniform(-1, 1, n)
            model = ols(np.c_[x, other], x + other + 2.5 * strength * x * other + noise)
        return check(model).p_value > ALPHA, not classical_rejects(model)

    misses = {k: repeat(k, lambda rng, run, k=k: trial(k, rng, run), runs // 4) for k in families}
    misses["all"] = np.concatenate(list(misses.values()))
    table(
        f"{title} (100 and 300 rows, {runs // 4} runs each)",
        ("family", "ours", "classical three"),
        ((name, *map(share, missed.T)) for name, missed in misses.items()),
    )


# (x, noise) -> errors, and the pattern that should be named
_CLEAR = {
    "square": (lambda x, e: e + 0.5 * x**2, "non-linearity"),
    "strong square": (lambda x, e: e + 3 * x**2, "non-linearity"),
    "sine": (lambda x, e: e + np.sin(2.5 * x), "non-linearity"),
    "hinge": (lambda x, e: e + 2 * np.maximum(x, 0), "non-linearity"),
    "fan": (lambda x, e: e * np.exp(0.45 * x), "heteroskedasticity"),
    "bow tie": (lambda x, e: e * (0.4 + abs(x)), "heteroskedasticity"),
    "skew": (lambda x, e: np.exp(0.6 * e), "non-normality"),
    "outliers": (lambda x, e: e + 8 * (np.arange(len(e)) < 4), "outliers"),
}


def findings(runs: int) -> None:
    def trial(name: str, rng: Rng, run: int) -> tuple[bool, bool]:
        errors, pattern = _CLEAR[name]
        X = pd.DataFrame(
            rng.normal(size=(300, 6)) + 0.4 * rng.normal(size=(300, 1)), columns=[*"abcdef"]
        )
        culprit = X.columns[run % 6]
        y = X @ rng.uniform(0.2, 1.5, 6) + errors(X[culprit].to_numpy(), rng.normal(size=300))
        found = check(ols(X, y)).findings
        right = (
            bool(found)
            and found[0].pattern == pattern
            and (pattern in ("non-normality", "outliers") or found[0].view == culprit)
        )
        return right, any(f.pattern != pattern for f in found)

    table(
        f"Findings (300 rows, six correlated predictors, one fault, {runs // 4} runs each)",
        ("fault", "first finding right", "another pattern named too"),
        (
            (k, *map(share, repeat(k, lambda rng, run, k=k: trial(k, rng, run), runs // 4).T))
            for k in _CLEAR
        ),
    )


def interactions(runs: int) -> None:
    def trial(rng: Rng, factor: bool, columns: int, **fit: str) -> bool:
        X = pd.DataFrame(rng.normal(size=(300, columns))).add_prefix("x")
        second = (X.x1 > 0) * 2.0 - 1 if factor else X.x1
        frame = X.assign(x1=np.where(second > 0, "a", "b") if factor else X.x1)
        frame["y"] = X.drop(columns="x1").sum(axis=1) + second + rng.normal(size=300)
        frame["y"] += 6 / np.sqrt(300) * X.x0 * second
        found = check(smf.ols(f"y ~ {' + '.join(X)}", frame).fit(**fit)).findings
        named = [{f.effect.data.get(k) for k in ("first", "second")} for f in found[:1]]
        return named == [{"x0", "x1"}]

    def row(name: str, factor: bool, columns: int) -> tuple[str, ...]:
        rates = (
            repeat(
                f"{name}{fit}",
                lambda rng, run, fit=fit: trial(rng, factor, columns, **fit),
                runs // 4,
            )
            for fit in ({}, {"cov_type": "HC3"})
        )
        return name, *map(share, rates)

    cases = [("two numbers among 5", False, 5), ("a number and a factor among 5", True, 5)]
    table(
        f"An interaction of t = 6, found and named first (300 rows, {runs // 4} runs each)",
        ("pair", "plain errors", "HC3"),
        (row(*case) for case in [*cases, ("two numbers among 20", False, 20)]),
    )

    def single(rng: Rng, run: int) -> tuple[bool, bool]:
        X, noise = rng.normal(size=(300, 5)), rng.normal(size=300)
        errors = noise * np.exp(0.15 * X[:, 0]) if run % 2 else noise + 0.16 * X[:, 0] ** 2
        model = ols(X, X.sum(axis=1) + errors)
        with mock.patch.object(Interactions, "applies", return_value=False):
            without = check(model)
        return check(model).p_value <= ALPHA, without.p_value <= ALPHA

    print(
        "\nA faint fault in one of 5 columns: caught {} with the search, {} without.".format(
            *map(share, repeat("single", single, runs).T)
        )
    )


def bootstrap(runs: int) -> None:
    def trial(rng: Rng, n: int, bend: float) -> float:
        X = rng.normal(size=(n, 2))
        model = ols(X, X.sum(axis=1) + bend * X[:, 0] ** 2 + rng.normal(size=n))
        return check(model, boot_draws=100).boot_fail_share

    def row(n: int) -> tuple[str, ...]:
        shares = (
            repeat(f"boot{n}{b}", lambda rng, run, b=b: trial(rng, n, b), runs // 20)
            for b in (0, 0.5)
        )
        return f"{n:,}", *(f"{np.median(values):.0%}" for values in shares)

    head = ("rows", "a correct model", "0.5 x^2 missing")
    table("The median share of bootstrap refits that would fail", head, map(row, (50, 300, 10_000)))


def severity() -> None:
    faults = {
        "0.03 x^2 missing (MVI 3.0)": lambda x: 0.03 * x**2,
        "0.4 x^2 missing (MVI 8.2)": lambda x: 0.4 * x**2,
        "0.5% of rows off by 8 SD": lambda x: 8.0 * (np.arange(len(x)) % 200 == 0),
        "1 row in 100,000 off by 100 SD": lambda x: 100.0 * (np.arange(len(x)) % 100_000 == 0),
    }
    sizes = (5000, 100_000, 2_000_000, 10_000_000)

    def cell(fault: str, n: int) -> str:
        x, noise = np.random.default_rng(n).normal(size=(2, n))
        result = check(ols(x, x + faults[fault](x) + noise))
        return (
            f"{'passes' if result else 'fails'}, {result.severity or 'p > alpha'}, {result.mvi:.1f}"
        )

    rows = ((fault, *(cell(fault, n) for n in sizes)) for fault in faults)
    table("Verdict, severity and MVI by rows", ("fault", *(f"{n:,}" for n in sizes)), rows)


def pictures(runs: int) -> None:
    def trial(rng: Rng, run: int) -> tuple[float, float]:
        stream = paper.scenarios(rng)
        scenario = [next(stream) for _ in range(2)][-1]
        x, resid = scenario.x[0], scenario.resid[0]
        figure, picture = Figure((5.25, 4.2)), io.BytesIO()
        ax = figure.add_axes((0, 0, 1, 1))
        ax.axhline(0, color="red", linewidth=1)
        ax.plot(x, resid, "ko", ms=3)
        figure.savefig(picture, dpi=100)
        return vss(x, resid), vss_of_image(picture, len(x))

    data, image = repeat("pictures", trial, runs // 4).T
    row = (
        f"{np.corrcoef(data, image)[0, 1]:.3f}",
        f"{np.sqrt(np.mean((data - image) ** 2)):.2f}",
        f"{np.median(abs(data - image)):.2f}",
    )
    title = f"A picture's score against its data's ({runs // 4} plots of 50 to 500 points)"
    table(title, ("correlation", "RMS difference", "median difference"), [row])
