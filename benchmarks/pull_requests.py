"""Harmless and harmful changes to boosted models of public data, through a saved baseline."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy import stats

from benchmarks.common import public, table
from pytest_autovi import Baseline, check_no_worse, from_predictions

_SPLITS, _MOST_ROWS, _MOST_HELD_OUT = 3, 25_000, 5000


@dataclass(frozen=True)
class Task:
    data: str
    target: str
    features: str  # the first is a number and the second a factor, both of which matter
    useful: str  # a feature that the old model lacks


TUNED_ON = [
    Task("ggplot2::diamonds", "price", "carat clarity cut depth table x", "color"),
    Task(
        "openintro::ames",
        "price",
        "area Neighborhood Overall_Qual Year_Built Lot_Area Garage_Cars Bedroom_AbvGr",
        "Total_Bsmt_SF",
    ),
    Task("nycflights13::flights", "air_time", "distance dest origin carrier hour day", "month"),
]
FRESH = [
    Task("mosaicData::Births", "births", "day_of_year wday year month", "day_of_month"),
    Task("AER::CPS1988", "wage", "experience region education ethnicity smsa", "parttime"),
    Task(
        "modeldata::concrete",
        "compressive_strength",
        "cement age water fly_ash superplasticizer",
        "blast_furnace_slag",
    ),
    Task("modeldata::Sacramento", "price", "sqft type longitude beds baths", "latitude"),
]


def _predict(train: pd.DataFrame, y: Any, X: pd.DataFrame, **settings: Any) -> np.ndarray:
    usual = {"n_estimators": 200, "learning_rate": 0.06, "subsample": 0.8, "subsample_freq": 1}
    model = LGBMRegressor(**{**usual, "random_state": 0, **settings}, verbose=-1, n_jobs=1)
    return model.fit(train, y).predict(X)


def _changes(
    task: Task, split: int
) -> Iterator[tuple[str, str, pd.Series, np.ndarray, pd.DataFrame]]:
    """The old model, and then each change: its name, kind, outcomes, predictions and features."""
    rng, features = np.random.default_rng(split), task.features.split()
    number, factor = features[:2]
    frame = public(task.data)[[task.target, task.useful, *features]].dropna()
    frame = frame.sample(min(len(frame), _MOST_ROWS), random_state=split)
    frame = frame.astype(
        dict.fromkeys([factor, *frame.select_dtypes(exclude="number")], "category")
    )
    frame["junk"] = rng.normal(size=len(frame))
    features.append("junk")
    held = min(len(frame) // 4, _MOST_HELD_OUT)
    test, train = frame[:held], frame[held:]
    y = test[task.target]

    def scored(columns: list[str], rows: pd.DataFrame = test, **settings: Any) -> tuple[Any, ...]:
        return (
            y,
            _predict(train[columns], train[task.target], rows[columns], **settings),
            test[columns],
        )

    _, old, X = scored(features)
    yield "", "old", y, old, X
    yield "another seed", "harmless", *scored(features, random_state=1)
    yield "other bins", "harmless", *scored(features, max_bin=200)
    yield "more trees", "harmless", *scored(features, n_estimators=300, learning_rate=0.04)
    yield "columns reordered", "harmless", *scored(features[::-1])
    yield "a useful feature added", "harmless", *scored([*features, task.useful])
    yield "a useless feature dropped", "harmless", *scored(features[:-1])
    rows = rng.permutation(held)
    yield (
        "renamed and shuffled",
        "harmless",
        y.iloc[rows],
        old[rows],
        X.iloc[rows].add_prefix("new_"),
    )
    for k in range(2):
        other = frame.sample(frac=1, random_state=100 + 2 * split + k)
        predicted = _predict(
            other[held:][features], other[held:][task.target], other[:held][features]
        )
        yield "a fresh split", "fresh", other[:held][task.target], predicted, other[:held][features]

    for name in features[:3]:
        yield "a feature dropped", "harmful", *scored([k for k in features if k != name])
    yield "a unit bug", "harmful", *scored(features, test.assign(**{number: test[number] * 1.1}))
    first, second = test[factor].value_counts().index[[0, 2]]
    mapped = test.assign(**{factor: test[factor].where(test[factor] != second, first)})
    yield "a level mapped to another", "harmful", *scored(features, mapped)
    logged = np.exp(_predict(train[features], np.log(train[task.target]), X))
    yield "a log target, uncorrected", "harmful", y, logged, X
    yield "too few trees", "harmful", *scored(features, n_estimators=30)
    for share in (0.03, 0.05, 0.08):
        noise, errors = rng.normal(size=held), y.to_numpy() - old
        noise -= errors * (noise @ errors) / (errors @ errors)
        noise *= np.sqrt(((1.0001 + share) ** 2 - 1) * (errors @ errors) / (noise @ noise))
        yield f"noise of {share:.0%}", "harmful", y, old + noise, X


def results(tasks: list[Task]) -> pd.DataFrame:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for task, split in ((task, split) for task in tasks for split in range(_SPLITS)):
            path = Path(folder) / f"{task.data.replace(':', '')}{split}.yaml"
            (_, _, y, old, X), *changes = _changes(task, split)
            Baseline.of(from_predictions(y, old, X=X)).save(path)
            before = (y - old) ** 2
            for name, kind, new_y, predicted, new_X in changes:
                result = check_no_worse(from_predictions(new_y, predicted, X=new_X), baseline=path)
                after = (new_y - predicted) ** 2
                if kind == "fresh":
                    p = stats.ttest_ind(after, before, alternative="greater").pvalue
                else:
                    p = stats.ttest_rel(after[before.index], before, alternative="greater").pvalue
                growth = (after.mean() / before.mean()) ** 0.5 - 1
                rows.append((task.data, name, kind, growth, not result, p < 0.01, result))
    return pd.DataFrame(rows, columns=["data", "change", "kind", "growth", "red", "t", "result"])


def report() -> None:
    for title, tasks in (("tuned on", TUNED_ON), ("not tuned on", FRESH)):
        found = results(tasks)
        paired = found[found.kind != "fresh"]
        groups = {
            "harmless, same rows": found[found.kind == "harmless"],
            "a fresh split": found[found.kind == "fresh"],
            "RMSE up 2% to 3%": paired[paired.growth.between(0.02, 0.03)],
            "RMSE up 3% or more": paired[paired.growth > 0.03],
        }
        table(
            f"Pull requests, {title}: {', '.join(task.data for task in tasks)}",
            ("change", "cases", "red", "red by a t-test, p < 0.01"),
            ((name, len(part), part.red.sum(), part.t.sum()) for name, part in groups.items()),
        )
