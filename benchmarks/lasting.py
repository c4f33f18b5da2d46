"""Nights that are checked with a history: sound ones, a loss that lasts, and a growing business."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import Rng, repeat, share, table
from benchmarks.nights import FRESH, TUNED_ON, Replay, Series
from pytest_autovi import CannotCheck, check_drift

_DEALS, _BEFORE, _WEEK, _SMALL = 3, 7, 7, 25
_GROWTH, _MONTH = 1.007, 30


def _red(
    replay: Replay, nights: Iterable[pd.DataFrame], *, labels: bool = True, **more: object
) -> list[bool]:
    """Each night's verdict, with a history that starts empty."""
    found = []
    with tempfile.TemporaryDirectory() as folder:
        options = {"baseline": replay.baseline, "history": Path(folder) / "history.json", **more}
        for day, night in enumerate(nights):
            label = str(np.datetime64("2030-01-01") + day)
            try:
                tonight = replay.fit(night, labels=labels)
                found.append(not check_drift(tonight, label=label, **options))
            except CannotCheck:
                found.append(True)
    return found


def _worse(night: pd.DataFrame) -> pd.DataFrame:
    return night.assign(y=night.predicted + 1.5 * (night.y - night.predicted))


def _grown(night: pd.DataFrame, day: int) -> pd.DataFrame:
    """Outcomes, forecasts and the lags among the features all grow alike."""
    lags = [name for name in night if name.startswith("lag_") or name.endswith("_before")]
    return night.assign(**{k: night[k] * _GROWTH**day for k in ["y", "predicted", *lags]})


def _of_series(series: Series, rng: Rng) -> dict[str, list[bool]]:
    found: dict[str, list[bool]] = {k: [] for k in ("control", "small", "lasting", "growth")}
    for deal in range(_DEALS):
        replay = Replay(series, deal)
        nights = [replay.nights[k] for k in rng.permutation(len(replay.nights))]
        found["control"] += _red(replay, nights)
        small = (night.sample(min(_SMALL, len(night)), random_state=0) for night in nights)
        # A night of one row a series loses series when it is cut, so only its errors can be sound.
        found["small"] += _red(replay, small, exempt=[series.factor] if replay.is_roster else [])
        for start in range(0, min(len(nights) - _BEFORE - 2 * _WEEK, 60), 10):
            before, after = nights[start:][:_BEFORE], nights[start + _BEFORE :][: 2 * _WEEK]
            found["lasting"] += _red(replay, [*before, *map(_worse, after)])[-_WEEK:]
        if series.frame.y.min() >= 0:
            grown = (_grown(nights[day % len(nights)], day) for day in range(3 * _MONTH))
            found["growth"] += _red(replay, grown)[-_MONTH:]
    real = Replay(series, None)
    return found | {"real inputs": _red(real, real.nights, labels=False)}


def results(series: dict[str, Callable[[], Series]]) -> dict[str, dict[str, list[bool]]]:
    makers = list(series.values())
    found = repeat("lasting", lambda rng, k: _of_series(makers[k](), rng), len(series), list)
    return dict(zip(series, found, strict=True))


def report() -> None:
    found = results(TUNED_ON | FRESH)
    found["all"] = {
        k: [red for part in found.values() for red in part[k]] for k in found["flights"]
    }
    head = (
        "series",
        "control nights red",
        "the same, cut to 25 rows",
        "1.5 times the error: second week red",
        "0.7% growth a night: third month red",
        "real nights red, inputs only",
    )
    rows = ((name, *(share(v) if v else "" for v in part.values())) for name, part in found.items())
    table("Nights, with a history", head, rows)
