"""Forecasts of many series, with one row a night for each series and horizon."""

import time
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks.common import Rng, public, repeat, share, table
from pytest_autovi import Baseline, Result, check, check_drift, check_no_worse, from_predictions

_USUAL, _WATCHED = 90, 90  # periods


def _forecasts(wide: pd.DataFrame, season: int, horizons: tuple[int, ...]) -> pd.DataFrame:
    """The mean of the last four like periods that were known so far ahead."""
    frames = []
    for horizon in horizons:
        first = -(-horizon // season)
        predicted = sum(wide.shift(season * k) for k in range(first, first + 4)) / 4
        long = pd.DataFrame({"y": wide.stack(), "predicted": predicted.stack()}).dropna()
        frames.append(long.rename_axis(["date", "series"]).reset_index().assign(horizon=horizon))
    return pd.concat(frames, ignore_index=True)


@cache
def births(horizons: tuple[int, ...] = (1,)) -> pd.DataFrame:
    frame = public("mosaicData::Birthdays")
    frame = frame[frame.year >= 1984].assign(date=lambda f: pd.to_datetime(f.date.str[:10]))
    return _forecasts(frame.pivot_table("births", "date", "state", "sum") * 1.0, 7, horizons)


@cache
def employment() -> pd.DataFrame:
    """Last month, times the same month's growth a year before. Its errors have long tails."""
    frame = public("fpp3::us_employment")
    frame["date"] = pd.to_datetime(frame.Month, format="mixed")
    wide = frame.pivot_table("Employed", "date", "Series_ID").loc["1995":].dropna(axis=1)
    predicted = wide.shift() * wide.shift(12) / wide.shift(13)
    long = pd.DataFrame({"y": wide.stack(), "predicted": predicted.stack()}).dropna()
    return long.rename_axis(["date", "series"]).reset_index()


@cache
def riders() -> pd.DataFrame:
    """Its 20 stations are too few for the target, and their errors move together."""
    frame = public("modeldata::Chicago")
    wide = frame.set_index(pd.to_datetime(frame.date)).iloc[-1500:, 2:22]
    return _forecasts(wide, 7, (1,))


SETS: dict[str, Callable[[], pd.DataFrame]] = {
    "births": births,
    "births, 3 horizons": lambda: births((1, 8, 15)),
    "births, as 80% intervals": lambda: births().assign(half=lambda f: 1.55 * f.predicted**0.5),
    "employment": employment,
    "riders": riders,
}


def _fit(frame: pd.DataFrame) -> object:
    X = frame.drop(columns=["y", "predicted", "half"], errors="ignore")
    if "half" not in frame:
        return from_predictions(frame.y, frame.predicted, X=X)
    bounds = np.c_[frame.predicted - frame.half, frame.predicted + frame.half]
    return from_predictions(frame.y, bounds, X=X, interval=0.8)


def _names(result: Result, series: str) -> bool:
    regions = (f.effect.data.get("segment", f.effect) for f in result.findings[:1])
    found = (getattr(region, "region", None) for region in regions)
    return any(region is not None and region.level == series for region in found)


def _nights(frame: pd.DataFrame, rng: Rng, *, in_order: bool) -> dict[str, list[bool]]:
    dates = np.sort(frame.date.unique())
    dates = dates[rng.integers(len(dates) - _USUAL - _WATCHED + 1) :][: _USUAL + _WATCHED]
    dates = dates if in_order else rng.permutation(dates)
    usual = frame[frame.date.isin(dates[:_USUAL])]
    baseline = Baseline.of(_fit(usual))
    rmse = np.sqrt(np.square(usual.y - usual.predicted).groupby(usual.series).mean())
    smallest = usual.groupby("series").y.mean().nsmallest(10).index
    found: dict[str, list[bool]] = {"sound": [], "one": [], "zero": []}
    for _, night in frame[frame.date.isin(dates[_USUAL:])].groupby("date"):
        series = rng.choice(rmse.index)
        error = 5 * rmse[series] * rng.choice([-1, 1])
        off = night.assign(y=night.y.mask(night.series == series, night.predicted + error))
        zero = night.assign(predicted=night.predicted.mask(night.series.isin(smallest), 0))
        found["sound"].append(not check_drift(_fit(night), baseline=baseline))
        found["one"].append(_names(check_drift(_fit(off), baseline=baseline), series))
        found["zero"].append(not check_drift(_fit(zero), baseline=baseline))
    return found


def nights(windows: int = 8) -> None:
    def rows() -> Iterator[list[str]]:
        for name, make in SETS.items():
            frame, row = make(), [name]
            for in_order in (False, True):
                runs = repeat(
                    name,
                    lambda rng, _, f=frame, o=in_order: _nights(f, rng, in_order=o),
                    windows,
                    list,
                )
                keys = ("sound", "one") if in_order else ("sound", "one", "zero")
                row += [share(red for run in runs for red in run[key]) for key in keys]
            yield [row[0], str(frame.series.nunique()), *row[1:]]

    head = ("data", "series", "control nights red", "one off by 5 RMSEs: named first")
    head += ("ten smallest at zero: red", "real nights red", "named, on those")
    table("Many series", head, rows())


def pull_requests(runs: int = 100) -> None:
    frame = births((1, 8, 15))
    frame = frame[frame.date >= "1988-10-01"]
    baseline = Baseline.of(_fit(frame))

    def trial(rng: Rng, factor: float) -> tuple[bool, float]:
        chosen = rng.choice(frame.series.unique(), 8, replace=False)
        errors = (frame.y - frame.predicted) * np.where(frame.series.isin(chosen), factor, 1)
        result = check_no_worse(_fit(frame.assign(predicted=frame.y - errors)), baseline=baseline)
        failed = {s.region.level for s in result.segments if not s.passed}
        return not result, len(failed & {*chosen}) / 8

    rows = []
    for factor in (1.5, 2.5):
        found = repeat("series", lambda rng, _, factor=factor: trial(rng, factor), runs)
        rows.append([f"{factor} times", share(found[:, 0]), share(found[:, 1])])
    table("Eight shops of 51 get worse", ("their error", "red", "of the eight, named"), rows)


def narrow_intervals(runs: int = 400) -> None:
    def trial(rng: Rng, narrow: float, is_known: bool) -> bool:
        x, group = rng.normal(size=1500), rng.integers(3, size=1500)
        coverage = np.where(group == 0, narrow, (2.4 - narrow) / 2)
        half = ndtri(0.5 + coverage / 2)
        X = {"x": x, "group": group} if is_known else {"x": x}
        bounds = np.c_[x - half, x + half]
        return not check(from_predictions(x + rng.normal(size=1500), bounds, X=X, interval=0.8))

    rows = [
        [
            f"{narrow:.0%}",
            *(
                share(repeat("narrow", lambda rng, _, n=narrow, k=known: trial(rng, n, k), runs))
                for known in (True, False)
            ),
        ]
        for narrow in (0.8, 0.7, 0.65, 0.6)
    ]
    head = ("coverage in a third of the rows", "red", "red, with no feature that tells them")
    table("An 80% interval that is right overall, at 1,500 rows", head, rows)


def growth() -> None:
    rng, rows = np.random.default_rng(0), []
    for count in (100, 1000, 10_000):
        names, level = [f"s{k}" for k in range(count)], rng.lognormal(3, 1, count)
        dates = np.repeat(pd.date_range("2026-01-01", periods=61), count)
        frame = pd.DataFrame({"date": dates, "series": names * 61, "predicted": [*level] * 61})
        frame["y"] = frame.predicted * rng.lognormal(0, 0.1, len(frame))
        start = time.perf_counter()
        baseline = Baseline.of(_fit(frame[:-count]))
        made, night, seconds = time.perf_counter() - start, _fit(frame[-count:]), []
        for _ in range(5):
            start = time.perf_counter()
            check_drift(night, baseline=baseline)
            seconds.append(time.perf_counter() - start)
        sizes = (
            f"{1000 * made:,.0f}",
            f"{1000 * min(seconds):.1f}",
            f"{len(baseline.text) / 1000:,.0f}",
        )
        rows.append([f"{count:,}", *sizes])
    table(
        "Series, over 60 nights", ("series", "`Baseline.of`, ms", "a night, ms", "file, kB"), rows
    )


def report() -> None:
    nights()
    pull_requests()
    narrow_intervals()
    growth()
