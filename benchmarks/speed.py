"""Time `check` beside the classical tests, and then everything else."""

import shutil
import subprocess
import time
import tracemalloc
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import statsmodels.api as sm

import pytest_autovi as autovi
from benchmarks import doors, nights, scale
from benchmarks.common import classical, public, table
from pytest_autovi.reports.figures.canvas import png

_RNG = np.random.default_rng(2027)


def _median(jobs: Iterable[Callable[[], Any]]) -> float:
    """Milliseconds. Each job is a new data set, so that no single one is tuned to."""
    times = []
    for job in jobs:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def _data(n: int, p: int, bend: float = 0) -> tuple[np.ndarray, np.ndarray]:
    X = sm.add_constant(_RNG.normal(size=(n, p)))
    return X.sum(axis=1) + bend * X[:, 1] ** 2 + _RNG.normal(size=n), X


def _model(kind: str, n: int, p: int, bend: float) -> tuple[Callable[[], Any], Any]:
    """The classical work on new data, and our model of the same rows."""
    y, X = _data(n, p, bend)
    if kind == "OLS":
        model = sm.OLS(y, X).fit()
    elif kind == "HC3":
        model = sm.OLS(y, X).fit(cov_type="HC3")
    elif kind == "predictions":
        model = autovi.from_predictions(y, X.sum(axis=1), X=X[:, 1:])
    else:
        mean = np.exp(0.3 * X[:, 1:].sum(axis=1) / p**0.5 + bend * (X[:, 1] ** 2).clip(0, 4))
        is_count = kind == "Poisson"
        drawn = _RNG.poisson(mean) if is_count else _RNG.binomial(1, mean**2 / (3 + mean**2))
        model = sm.GLM(
            drawn, X, (sm.families.Poisson if is_count else sm.families.Binomial)()
        ).fit()
    return lambda: classical(sm.OLS(y, X).fit()), model


def _times(kind: str, n: int, p: int, bend: float, job: Any = autovi.check) -> tuple[float, float]:
    """Ours and the classical, taken in turn, since the machine's speed wanders."""
    times = []
    for _ in range(int(np.clip(600_000 / (n * (p + 2)), 3, 100))):
        theirs, model = _model(kind, n, p, bend)
        times.append([_median([each]) for each in (theirs, partial(job, model))])
    theirs, ours = np.median(times, axis=0)
    return ours, theirs


def _checks() -> None:
    kinds = ("OLS", "HC3", "Poisson", "logistic", "predictions")

    def row(n: int, p: int) -> tuple[str, ...]:
        times = [[_times(kind, n, p, bend) for bend in (0, 0.5)] for kind in kinds]
        cells = ("; ".join(f"{ours / theirs:.2g}" for ours, theirs in pair) for pair in times)
        return f"{n:,} x {p}", f"{times[0][0][1]:,.1f}", *cells

    sizes = [(300, 1), (300, 3), (300, 20), (2000, 3), (2000, 20), (12_000, 6), (100_000, 3)]
    head = ("rows x predictors", "classical, ms", *kinds)
    table("Over the classical time: passing; failing", head, (row(*size) for size in sizes))

    ours, theirs = _times("OLS", 300, 3, 0.5, autovi.suggest_fix)
    print(f"\nA fix for 300 x 3 takes {ours / theirs:.0f} times the classical time.")
    ours, theirs = _times("OLS", 10**6, 10, 0.5)
    model = _model("OLS", 10**6, 10, 0.5)[1]
    tracemalloc.start()
    autovi.check(model)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"A failure of a million x 10: {ours:.0f} ms, {ours / theirs:.2f} times, {peak:.0f} MB.")
    script = Path(__file__).with_name("dharma.R")
    done = shutil.which("Rscript") and subprocess.run(
        ["Rscript", script], capture_output=True, text=True
    )
    if done and done.returncode == 0:
        print(
            "\nDHARMa at 300 rows: {:.1f} ms for lm, {:.1f} ms for a Poisson glm.".format(
                *map(float, done.stdout.split())
            )
        )
    else:
        print("\nDHARMa was not timed: it needs Rscript on the PATH, with the DHARMa package.")


def _features() -> Iterator[tuple[str, str, str]]:
    def timed(
        label: str, make: Callable[[int], Any], job: Callable[[Any], Any]
    ) -> tuple[str, str, str]:
        cells = []
        for n, runs in ((300, 15), (1_000_000, 1)):
            inputs = [make(n) for _ in range(runs)]
            cells.append(f"{_median(lambda made=made: job(made) for made in inputs):,.1f}")
        return label, cells[0], cells[1]

    def ols(n: int, bend: float = 0) -> Any:
        return sm.OLS(*_data(n, 3, bend)).fit()

    def glm(family: Any, draw: Callable[..., Any]) -> Callable[[int], Any]:
        def make(n: int) -> Any:
            X = _data(n, 3)[1]
            return sm.GLM(draw(np.exp(X @ [0, 0.3, 0.3, 0.3])), X, family).fit()

        return make

    def scored(n: int) -> Any:
        y, X = _data(n, 3)
        return autovi.from_predictions(y, X.sum(axis=1), X=X[:, 1:])

    families = sm.families
    yield timed("OLS", ols, autovi.check)
    yield timed("Poisson GLM", glm(families.Poisson(), _RNG.poisson), autovi.check)
    yield timed(
        "logistic GLM",
        glm(families.Binomial(), lambda m: _RNG.binomial(1, m / (1 + m))),
        autovi.check,
    )
    yield timed(
        "gamma GLM",
        glm(families.Gamma(families.links.Log()), lambda m: _RNG.gamma(2, m)),
        autovi.check,
    )
    yield timed("predictions", scored, autovi.check)
    for pattern in ("non-normality", "heteroskedasticity"):
        yield timed(
            f"allow {pattern}", ols, lambda model, allow=pattern: autovi.check(model, allow=allow)
        )
    for option, arranged in {
        "time": np.arange,
        "groups": lambda n: np.arange(n) % 50,
        "coords": lambda n: _RNG.random((n, 2)),
    }.items():
        yield timed(
            f"{option}=",
            lambda n, option=option, arranged=arranged: (ols(n), {option: arranged(n)}),
            lambda pair: autovi.check(pair[0], **pair[1]),
        )
    yield timed("focus=", ols, partial(autovi.check, focus="x1"))

    yield timed("100 bootstrap refits", ols, lambda model: autovi.check(model, boot_draws=100))
    yield timed("Baseline.of", scored, autovi.Baseline.of)
    for compare in (autovi.check_drift, autovi.check_no_worse):
        yield timed(
            compare.__name__,
            lambda n: (scored(n), autovi.Baseline.of(scored(n))),
            lambda pair, compare=compare: compare(pair[0], baseline=pair[1]),
        )
    results = {n: autovi.check(ols(n, 0.5)) for n in (300, 1_000_000)}
    for name in (
        name for name in dir(autovi) if name.startswith("plot_") and name != "plot_history"
    ):
        yield timed(
            f"{name}, to PNG",
            results.get,
            lambda result, name=name: png(getattr(autovi, name)(result)),
        )


def _real_work() -> Iterator[tuple[str, str, str]]:
    """At the usual size, and at ten times it."""
    replay = nights.Replay(nights.TUNED_ON["flights"](), None)
    sizes = [
        [pd.concat([night] * k, ignore_index=True) for night in replay.nights[:60]] for k in (1, 10)
    ]
    for label, change, labels in [
        ("a night of flights (900 rows, 7 features)", lambda f: f, True),
        ("the same, failing", lambda f: f.assign(y=f.y + 60), True),
        ("the same, without labels", lambda f: f, False),
    ]:
        jobs = (
            [partial(replay.check, change(night), labels=labels) for night in part]
            for part in sizes
        )
        yield label, *(f"{_median(part):,.1f}" for part in jobs)

    frames = [public("ggplot2::diamonds").sample(n, random_state=0) for n in (5000, 50_000)]
    fits = [
        autovi.from_predictions(f.price, 7756 * f.carat - 2256, X=f.drop(columns="rownames"))
        for f in frames
    ]
    yield (
        "`Baseline.of`, 5,000 diamonds",
        *(f"{_median([partial(autovi.Baseline.of, f)] * 5):,.1f}" for f in fits),
    )
    jobs = [partial(autovi.check_no_worse, f, baseline=autovi.Baseline.of(f)) for f in fits]
    yield "`check_no_worse`, paired, on them", *(f"{_median([job] * 9):,.1f}" for job in jobs)
    models = [
        sm.OLS.from_formula("price ~ carat + cut + depth", f[: len(f) // 10]).fit() for f in frames
    ]
    yield (
        "`suggest_fix`, 500 diamonds",
        *(f"{_median([partial(autovi.suggest_fix, m)]):,.1f}" for m in models),
    )


def _extremes() -> Iterator[tuple[str, str]]:
    frame = pd.DataFrame({"g": _RNG.integers(0, 1000, 20_000), "x": _RNG.normal(size=20_000)})
    frame["y"] = frame.x + _RNG.normal(size=20_000)
    start = time.perf_counter()
    model = sm.OLS.from_formula("y ~ x + C(g)", frame).fit()
    label = f"a 1,000-level factor, 20,000 rows (the fit takes {time.perf_counter() - start:.1f} s)"
    yield label, f"{_median([lambda: autovi.check(model)]):,.0f}"

    predicted = _RNG.normal(size=1_000_000)
    y = predicted + _RNG.normal(size=1_000_000)
    baseline = autovi.Baseline.of(autovi.from_predictions(y, predicted))
    batches = (autovi.from_predictions(y, predicted) for _ in range(10))
    yield (
        "check_drift, 10 million rows in batches",
        f"{_median([lambda: autovi.check_drift(batches, baseline=baseline)]):,.0f}",
    )
    failing = sm.OLS(*_data(300, 1, 0.5)).fit()
    yield (
        "a failure at alpha=0.0001, 300 rows",
        f"{_median([lambda: autovi.check(failing, alpha=1e-4)]):,.0f}",
    )


_TABLES = {
    "check": _checks,
    "features": lambda: table(
        "Features, with 3 predictors", ("ms", "300 rows", "1 million rows"), _features()
    ),
    "real": lambda: table("Real work", ("ms", "usual size", "ten times that"), _real_work()),
    "scale": scale.report,
    "extremes": lambda: table("Extremes", ("", "ms"), _extremes()),
    "doors": doors.report,
}


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(_TABLES)))
def main(tables: tuple[str, ...]) -> None:
    """Print all tables, or the named ones."""
    for name in tables or _TABLES:
        _TABLES[name]()


if __name__ == "__main__":
    main()
