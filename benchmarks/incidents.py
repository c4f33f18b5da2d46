"""Broken inputs on the control nights of real series: each incident crossed with each oddity."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import Rng, repeat, share, table
from benchmarks.nights import FRESH, TUNED_ON, Replay, Series
from pytest_autovi import Baseline, CannotCheck, check_drift, from_predictions

Incident = Callable[[pd.Series, pd.Series, Rng], Any]  # of tonight's column and the baseline's

OF_NUMBERS: dict[str, Incident] = {
    "empty": lambda x, usual, rng: np.nan,
    "stuck": lambda x, usual, rng: usual.median(),
    "a default value": lambda x, usual, rng: x.mask(rng.permutation(len(x)) < len(x) / 2, -999),
    "another unit": lambda x, usual, rng: x * rng.choice([0.01, 100]),
    "negated": lambda x, usual, rng: -x,
    "moved by 9 SDs": lambda x, usual, rng: x + 9 * usual.std(),
}
OF_LEVELS: dict[str, Incident] = {
    "another letter case": lambda x, usual, rng: x.str.swapcase(),
    "all codes new": lambda x, usual, rng: "v2-" + x,
    "half the levels gone": lambda x, usual, rng: x,  # their rows are dropped
}
ODDITIES = (
    "none",
    "named like a date part",
    "set once a night",
    "one such night in the baseline",
    "25 rows",
    "no periods",
    "200 columns",
)
# A column that is set once a night has one value by its nature, and all but one level are gone.
_CANNOT_BE_TOLD = ("stuck", "half the levels gone")
_NIGHTS, _SMALL = 6, 25


def _broken(
    night: pd.DataFrame, usual: pd.DataFrame, incident: str, column: str, rng: Rng
) -> pd.DataFrame:
    if incident == "half the levels gone":
        return night[night[column].isin(usual[column].value_counts().index[1::2])]
    values = (OF_NUMBERS | OF_LEVELS)[incident](night[column], usual[column], rng)
    return night.assign(**{column: values})


def _with_oddity(frame: pd.DataFrame, oddity: str, column: str, rng: Rng) -> pd.DataFrame:
    frame = frame.astype({column: str}) if frame[column].dtype == "category" else frame
    if oddity == "set once a night":
        shuffled = frame.sample(frac=1, random_state=0)
        return frame.assign(**{column: shuffled.groupby("period")[column].transform("first")})
    if oddity == "200 columns":
        more = pd.DataFrame(rng.lognormal(size=(len(frame), 195)), frame.index).add_prefix("more_")
        return pd.concat([frame, more], axis=1)
    return frame


def _trials(replay: Replay, oddity: str, rng: Rng) -> Iterator[tuple[str, bool]]:
    """Each incident and whether its column was named; or "none", and whether that was red."""
    series, by_period = replay.series, replay.usual.groupby("period")
    nightly = [k for k in replay.features if by_period[k].nunique().max() == 1]
    for column, incidents in ((series.number, OF_NUMBERS), (series.factor, OF_LEVELS)):
        if not column:
            continue
        is_nightly = oddity == "set once a night" or column in nightly
        name = "hours_per_week" if oddity == "named like a date part" else column
        usual, *nights = (
            _with_oddity(frame, oddity, column, rng)
            for frame in (replay.usual, *replay.nights[:: len(replay.nights) // _NIGHTS][:_NIGHTS])
        )

        def fit(frame: pd.DataFrame, column: str = column, name: str = name) -> Any:
            X = frame.drop(columns=["y", "period", "predicted"]).rename(columns={column: name})
            return from_predictions(None, frame.predicted, X=X)

        def baseline_of(frame: pd.DataFrame) -> Baseline:
            period = None if oddity == "no periods" else frame.period.to_numpy()
            return Baseline.of(fit(frame), period=period)

        # Without periods, a user exempts the columns that are set once a night.
        others = [k for k in nightly if k != column] if oddity == "no periods" else []

        def named(night: pd.DataFrame, baseline: Baseline, exempt: list[str] = others) -> list[str]:
            small = oddity == "25 rows" and len(night) > _SMALL
            try:
                tonight = fit(night.sample(_SMALL, random_state=0) if small else night)
                return [
                    finding.view
                    for finding in check_drift(tonight, baseline=baseline, exempt=exempt).findings
                ]
            except CannotCheck:
                return ["could not check"]

        baseline = baseline_of(usual)
        # Cutting a night of one row a series takes series away, which is an incident itself.
        if not (
            (oddity == "25 rows" and replay.is_roster) or (oddity == "no periods" and is_nightly)
        ):
            yield from (("none", bool(named(night, baseline))) for night in nights)
        for incident in incidents:
            if is_nightly and incident in _CANNOT_BE_TOLD:
                continue
            if oddity == "one such night in the baseline":
                first = usual.period == usual.period.iloc[0]
                spoilt = _broken(usual[first], usual, incident, column, rng)
                baseline = baseline_of(pd.concat([spoilt, usual[~first]]))
            for night in nights:
                yield (
                    incident,
                    name in named(_broken(night, usual, incident, column, rng), baseline),
                )


def results(series: dict[str, Callable[[], Series]]) -> pd.DataFrame:
    def trial(rng: Rng, run: int) -> pd.DataFrame:
        name = list(series)[run]
        replay = Replay(series[name](), deal=0)
        rows = [(name, odd, *found) for odd in ODDITIES for found in _trials(replay, odd, rng)]
        return pd.DataFrame(rows, columns=["series", "oddity", "incident", "red"])

    return pd.concat(repeat("incidents", trial, len(series), combine=list), ignore_index=True)


def report() -> None:
    found = results(TUNED_ON | FRESH)

    def row(name: str, part: pd.DataFrame) -> tuple[object, ...]:
        broken, sound = part.red[part.incident != "none"], part.red[part.incident == "none"]
        return name, len(broken), share(broken), share(sound) if len(sound) else ""

    incidents = found[found.incident != "none"]
    parts = [("all", found), *found.groupby("oddity", sort=False)]
    parts += [*incidents.groupby("incident", sort=False), *found.groupby("series", sort=False)]
    head = ("", "incidents", "caught, with the column named", "sound nights red")
    table("Broken inputs", head, (row(*part) for part in parts))
