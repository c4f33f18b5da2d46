"""Dependent rows: finding them, living with them, and how other tests do on the same data."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from statsmodels.stats.diagnostic import acorr_ljungbox

from benchmarks.common import ALPHA, Rng, ols, repeat, share, table
from benchmarks.kinds import serial_noise
from pytest_autovi import check

_ROWS, _CLEAR = 600, 0.4
# (rng, rows) -> the options, and a source of unit noise that has a given correlation
Arranged = tuple[dict[str, Any], Callable[[float], np.ndarray]]


def _time(rng: Rng, n: int) -> Arranged:
    return {"time": np.arange(n)}, lambda rho: serial_noise(rng, n, rho)


def _season(rng: Rng, n: int) -> Arranged:
    def noise(rho: float) -> np.ndarray:
        return lfilter([np.sqrt(1 - rho**2)], [1, *[0] * 11, -rho], rng.normal(size=n + 120))[120:]

    return {"time": np.arange(n)}, noise


def _groups(rng: Rng, n: int) -> Arranged:
    group = np.arange(n) % 40
    return {"groups": group}, lambda rho: _mixed(rng, rng.normal(size=40)[group], rho)


def _panel(rng: Rng, n: int) -> Arranged:
    options = {"groups": np.arange(n) // 10, "time": np.arange(n) % 10}
    return options, lambda rho: np.ravel([serial_noise(rng, 10, rho) for _ in range(n // 10)])


def _space(rng: Rng, n: int, reach: float = 0.05) -> Arranged:
    coords = rng.random((n, 2))

    def noise(rho: float) -> np.ndarray:
        waves = coords @ rng.normal(0, 1 / reach, (2, 100)) + rng.uniform(0, 2 * np.pi, 100)
        return _mixed(rng, np.cos(waves).sum(axis=1) / np.sqrt(50), rho)

    return {"coords": coords}, noise


def _mixed(rng: Rng, shared: np.ndarray, rho: float) -> np.ndarray:
    return np.sqrt(rho) * shared + np.sqrt(1 - rho) * rng.normal(size=len(shared))


ARRANGEMENTS = {"time": _time, "groups": _groups, "time and groups": _panel, "coords": _space}


def arranged(
    make: Any, rng: Rng, n: int, rho: float, bend: float = 0
) -> tuple[Any, dict[str, Any]]:
    """One predictor is as dependent as a clear fault is."""
    options, noise = make(rng, n)
    X = np.c_[noise(_CLEAR), rng.normal(size=n)]
    return ols(X, X.sum(axis=1) + bend * X[:, 0] ** 2 + noise(rho)), options


def levels(runs: int) -> None:
    def row(name: str) -> tuple[str, ...]:
        def rates(count: int, rho: float, bend: float = 0, **more: str) -> np.ndarray:
            def trial(rng: Rng, run: int) -> tuple[bool, float]:
                model, options = arranged(ARRANGEMENTS[name], rng, _ROWS, rho, bend)
                start = time.perf_counter()
                return not check(model, **options, **more), time.perf_counter() - start

            return repeat(f"{name}{rho}{bend}{more}", trial, count).T

        allow = {"allow": "dependence"}
        plain, kept = (
            rates(runs, 0, min_severity="weak"),
            rates(runs, _CLEAR, min_severity="weak", **allow),
        )
        found, curve = rates(runs // 5, _CLEAR)[0], rates(runs // 5, _CLEAR, 0.5, **allow)[0]
        times = (f"{1000 * np.median(seconds[red == 0]):.1f}" for red, seconds in (plain, kept))
        return (
            name,
            share(plain[0]),
            share(found),
            share(kept[0]),
            share(curve),
            " and ".join(times),
        )

    head = (
        "given",
        "false alarms",
        f"a correlation of {_CLEAR} caught",
        "allowed: false alarms",
        "allowed: 0.5 x^2 caught",
        "ms to pass",
    )
    table(
        f"Dependence ({_ROWS} rows, {runs:,} runs; a fifth for power)", head, map(row, ARRANGEMENTS)
    )


def beside_peers(runs: int) -> None:
    cases = {
        "independent, in time": (_time, 0),
        "lag 1 of 0.15": (_time, 0.15),
        "lag 1 of -0.15": (_time, -0.15),
        "lag 12 of 0.25": (_season, 0.25),
        "independent, in space": (_space, 0),
        "15% of variance shared nearby": (_space, 0.15),
        "5% shared over a third of the map": (lambda rng, n: _space(rng, n, 0.3), 0.05),
    }

    def row(name: str) -> tuple[str, ...]:
        rng, frames, ours, ljung_box = np.random.default_rng([*cases].index(name)), [], [], []
        for run in range(runs // 5):
            model, options = arranged(cases[name][0], rng, 300, cases[name][1])
            ours.append(check(model, **options).p_value <= ALPHA)
            columns = {"run": run, "y": model.model.endog, "time": np.arange(300)}
            columns |= dict(zip(("x1", "x2"), model.model.exog.T[1:], strict=True))
            if "time" in options:
                ljung_box.append(acorr_ljungbox(model.resid, [10]).lb_pvalue.item() <= ALPHA)
            else:
                columns |= dict(zip(("east", "north"), options["coords"].T, strict=True))
            frames.append(pd.DataFrame(columns))
        theirs = _dharma(pd.concat(frames), next(iter(options)))
        return name, share(ours), share(ljung_box) if ljung_box else "", theirs

    head = ("errors", "ours, for any fault", "Ljung-Box, 10 lags", "DHARMa")
    table(f"p <= 0.05, on the same data (300 rows, {runs // 5} runs)", head, map(row, cases))


def _dharma(rows: pd.DataFrame, kind: str) -> str:
    if not shutil.which("Rscript"):
        return "needs Rscript"
    with tempfile.TemporaryDirectory() as folder:
        rows.to_csv(path := Path(folder) / "rows.csv")
        script = Path(__file__).with_name("dharma_dependence.R")
        printed = subprocess.check_output(["Rscript", script, path, kind], text=True)
    return share(float(p) <= ALPHA for p in printed.split())
