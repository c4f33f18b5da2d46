"""Replay public series night by night, as they came and with whole periods dealt out at random."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

from benchmarks.common import Rng, public, share, table
from pytest_autovi import Baseline, CannotCheck, Result, check_drift, from_predictions

_DEALS, _INCIDENT_NIGHTS, _LEAST_ROWS = 3, 10, 12


@dataclass(frozen=True)
class Series:
    frame: pd.DataFrame  # y, period and the features
    train: int  # periods
    baseline: int
    number: str  # features to break
    factor: str


def _flights() -> Series:
    f = public("nycflights13::flights")
    day = pd.to_datetime(f[["year", "month", "day"]])
    f = f.assign(y=f.arr_delay, period=day.dt.day_of_year, weekday=day.dt.day_of_week)
    names = "y period dep_delay hour weekday carrier origin dest distance"
    return Series(f[names.split()].dropna(), 59, 31, "distance", "carrier")


def _electricity() -> Series:
    f = public("fpp2::elecdemand")
    step = np.arange(len(f))
    f = pd.DataFrame(
        {
            "y": f.Demand,
            "period": step // 48,
            "half_hour": step % 48,
            "weekday": step // 48 % 7,
            "temperature": f.Temperature,
            "day_before": f.Demand.shift(48),
            "week_before": f.Demand.shift(7 * 48),
        }
    )
    return Series(f.dropna(), 173, 60, "temperature", "")


def _housing() -> Series:
    f = public("ggplot2::txhousing")
    lags = {f"lag_{k}": f.groupby("city").sales.shift(k) for k in (1, 12)}
    f = f.assign(y=f.sales, period=12 * f.year + f.month, **lags)
    return Series(f[["y", "period", "city", "month", *lags]].dropna(), 60, 24, "lag_1", "city")


def _calls() -> Series:
    f = public("fpp3::bank_calls")
    moment = pd.to_datetime(f.DateTime)
    f = pd.DataFrame(
        {
            "y": f.Calls,
            "period": pd.factorize(moment.dt.date)[0],
            "minute": 60 * moment.dt.hour + moment.dt.minute,
            "weekday": moment.dt.day_name(),
        }
    )
    lags = {f"lag_{k}": f.groupby("minute").y.shift(k) for k in (1, 5)}
    return Series(f.assign(**lags).dropna(), 60, 30, "lag_1", "weekday")


def _weather() -> Series:
    f = public("nycflights13::weather")
    f = f.assign(y=f.humid, period=pd.to_datetime(f[["year", "month", "day"]]).dt.day_of_year)
    names = "y period origin hour temp wind_speed pressure visib precip"
    return Series(f[names.split()].dropna(subset="y"), 150, 60, "temp", "origin")


def _employment() -> Series:
    f = public("fpp3::us_employment")
    month = pd.to_datetime(f.Month, format="%Y %b")
    f = f.assign(y=f.Employed, period=12 * month.dt.year + month.dt.month, month=month.dt.month)
    lags = {f"lag_{k}": f.groupby("Series_ID").y.shift(k) for k in (1, 12)}
    f = f.assign(**lags)[["y", "period", "Series_ID", "month", *lags]]
    return Series(f[month.dt.year >= 2002].dropna(), 84, 36, "lag_1", "Series_ID")


TUNED_ON = {"flights": _flights, "electricity": _electricity, "housing": _housing}
FRESH = {"bank calls": _calls, "humidity": _weather, "employment": _employment}


class Replay:
    """With `deal`, whole periods go to training, the baseline and the nights at random."""

    def __init__(self, series: Series, deal: int | None) -> None:
        frame = series.frame
        frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
        periods = np.unique(frame.period)
        periods = periods if deal is None else np.random.default_rng(deal).permutation(periods)
        train, usual, later = np.split(periods, [series.train, series.train + series.baseline])
        self.series, self.features = series, list(frame.columns.drop(["y", "period"]))
        rows = frame[frame.period.isin(train)]
        self.model = LGBMRegressor(verbose=-1, n_jobs=1).fit(rows[self.features], rows.y)
        frame["predicted"] = self.model.predict(frame[self.features])
        self.usual = frame[frame.period.isin(usual)]
        self.baseline = Baseline.of(self.fit(self.usual), period=self.usual.period)
        self.rmse = _rmse(self.usual)
        nights = frame[frame.period.isin(later)].groupby("period")
        self.nights = [night for _, night in nights if len(night) >= _LEAST_ROWS]

    @property
    def is_roster(self) -> bool:
        """Whether a night has one row for each of many series."""
        factor = self.series.factor
        return bool(factor) and not self.usual.duplicated(["period", factor]).any()

    def fit(self, night: pd.DataFrame, *, labels: bool = True) -> Any:
        return from_predictions(
            night.y if labels else None, night.predicted, X=night[self.features]
        )

    def check(self, night: pd.DataFrame, *, labels: bool = True) -> Result | None:
        try:
            return check_drift(self.fit(night, labels=labels), baseline=self.baseline)
        except CannotCheck:
            return None

    def is_no_worse(self, night: pd.DataFrame) -> bool:
        """Overall, and in each level or eighth of each feature that has ten rows tonight."""
        both = pd.concat([self.usual.assign(tonight=False), night.assign(tonight=True)])
        both["square"] = (both.y - both.predicted) ** 2
        for name in [*self.features, "predicted"]:
            column = both[name]
            parts = column if column.dtype == "category" else pd.qcut(column, 8, duplicates="drop")
            cells = both.groupby([parts, "tonight"], observed=True).square.agg(["mean", "size"])
            means = (
                cells["mean"].where(cells["size"] >= 10).unstack().reindex(columns=[False, True])
            )
            if (means[True] > means[False]).any():
                return False
        return _rmse(night) <= self.rmse


def _rmse(rows: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((rows.y - rows.predicted) ** 2)))


def incidents_in(
    replay: Replay, night: pd.DataFrame, rng: Rng
) -> Iterator[tuple[str, pd.DataFrame, bool, str | None]]:
    """Each with whether it has labels, and the column that should be named."""
    number, factor, n = replay.series.number, replay.series.factor, len(night)

    def some(share: float) -> np.ndarray:
        return rng.permutation(n) < round(share * n)

    def fed(name: str, values: Any) -> tuple[pd.DataFrame, bool, str]:
        broken = night.assign(**{name: values})
        return broken.assign(predicted=replay.model.predict(broken[replay.features])), False, name

    errors = night.y - night.predicted
    yield "a bias of two RMSEs", night.assign(y=night.y + 2 * replay.rmse), True, None
    noise = np.sqrt(8) * replay.rmse * rng.normal(size=n)
    yield "three times the noise", night.assign(y=night.predicted + errors + noise), True, None
    part = night[number] >= night[number].quantile(0.75)
    yield (
        "a quarter off by four RMSEs",
        night.assign(y=night.y + 4 * replay.rmse * part),
        True,
        None,
    )
    yield "three outcomes of 1e9", night.assign(y=night.y.mask(some(3 / n), 1e9)), True, None
    yield "a column all missing", *fed(number, np.nan)
    yield "a column 30% missing", *fed(number, night[number].mask(some(0.3)))
    yield "a unit change, by 100", *fed(number, night[number] * 100)
    yield "a unit change, by 10", *fed(number, night[number] / 10)
    yield "-999 in 30% of rows", *fed(number, night[number].mask(some(0.3), -999))
    yield "a stuck column", *fed(number, replay.usual[number].median())
    yield "stuck predictions", night.assign(predicted=night.predicted.median()), False, "fitted"
    if factor:
        text = night[factor].astype(str)
        yield "a new category in 25%", *fed(factor, text.mask(some(0.25), "new").astype("category"))
        yield "every code new", *fed(factor, (text + "_v2").astype("category"))


def results(series: dict[str, Callable[[], Series]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    nights, incidents, rng = [], [], np.random.default_rng(0)
    for name, make in series.items():
        made = make()
        for deal in (None, *range(_DEALS)):
            replay = Replay(made, deal)
            for night in replay.nights:
                both = replay.check(night), replay.check(night, labels=False)
                ratio = _rmse(night) / replay.rmse
                no_worse = ratio <= 1 and replay.is_no_worse(night)
                nights.append((name, deal is None, ratio, no_worse, *both))
            for night in (
                replay.nights[:: len(replay.nights) // _INCIDENT_NIGHTS + 1]
                if deal is not None
                else ()
            ):
                for incident, broken, labels, column in incidents_in(replay, night, rng):
                    result = replay.check(broken, labels=labels)
                    first = result.findings[0].view if result is not None and not result else None
                    incidents.append(
                        (name, incident, bool(first) and column in (None, first), result)
                    )
    columns = ["series", "real", "ratio", "no_worse", "labelled", "inputs"]
    return (
        pd.DataFrame(nights, columns=columns),
        pd.DataFrame(incidents, columns=["series", "incident", "caught", "result"]),
    )


def report() -> None:
    nights, incidents = results(TUNED_ON | FRESH)
    nights["red"], nights["inputs_red"] = (
        [not r for r in nights[k]] for k in ("labelled", "inputs")
    )

    def counted(part: pd.DataFrame) -> str:
        return f"{part.red.sum()} of {len(part)}"

    def row(name: str) -> tuple[str, ...]:
        part = nights[nights.series == name]
        control, real = part[~part.real], part[part.real]
        return (
            name,
            *map(share, (control.red, control.inputs_red, real.inputs_red)),
            counted(part[part.no_worse & ~part.inputs_red]),
            counted(part[part.ratio >= 1.5]),
            share(incidents[incidents.series == name].caught),
        )

    head = (
        "series",
        "control nights red",
        "the same, inputs only",
        "real nights red, inputs only",
        "no-worse nights red",
        "nights of 1.5x caught",
        "incidents caught",
    )
    table("Nights", head, map(row, TUNED_ON | FRESH))
    by_incident = incidents.groupby("incident", sort=False).caught
    table("Incidents", ("incident", "caught"), ((name, share(part)) for name, part in by_incident))
