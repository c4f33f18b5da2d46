"""Predictions of several columns, in the shapes that libraries give them."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import MISSING_LEVEL, level_spelling, named_columns, variable
from pytest_autovi.data.frames import columns_of
from pytest_autovi.errors import CannotCheck, choices

MAX_COLUMNS = 200
_BOUND = re.compile(r"(.*)-(lo|hi)-(\d+(?:\.\d+)?)")  # as in statsforecast's "AutoETS-lo-80"


def has_several(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return bool(values) and np.ndim(values[0]) > 0 and len(values[0]) > 1
    shape: Any = (0, len(values)) if isinstance(values, dict) else getattr(values, "shape", ())
    return len(shape) > 1 and shape[1] > 1


def columns_in(values: Any, name: str) -> tuple[dict[str, Any], bool]:
    """Also gives whether the columns came with names."""
    if isinstance(values, tuple) and values and all(hasattr(v, "shape") for v in values):
        columns = {f"x{k}": column for k, column in enumerate(values, 1)}
    else:
        columns = dict(named_columns(values, name))
    if len(columns) > MAX_COLUMNS:
        raise CannotCheck(f"{name} has {len(columns):,} columns; the limit is {MAX_COLUMNS}.")
    is_numbered = isinstance(getattr(values, "columns", None), pd.RangeIndex)
    return columns, columns_of(values) is not None and not is_numbered


def bounds(y_pred: Any, coverages: tuple[float, ...]) -> list[Any]:
    """The lower and the upper bound of each interval in turn."""
    if isinstance(y_pred, tuple) and len(y_pred) == 2 and np.ndim(y_pred[1]) == 3:
        y_pred = y_pred[1]  # MAPIE's points and intervals
    if isinstance(y_pred, np.ndarray) and y_pred.ndim == 3 and y_pred.shape[1] == 2:
        y_pred = y_pred.transpose(0, 2, 1).reshape(len(y_pred), -1)
    columns = columns_in(y_pred, "y_pred")[0]
    named = {name: found for name in columns if (found := _BOUND.fullmatch(name))}
    if not named:
        return list(columns.values())
    if len(models := dict.fromkeys(found[1] for found in named.values())) > 1:
        raise CannotCheck(
            f"y_pred has intervals of several models: {', '.join(models)}. Give those of one."
        )
    by_level = {(found[2], float(found[3])): columns[name] for name, found in named.items()}
    wanted = [(side, round(100 * coverage, 6)) for coverage in coverages for side in ("lo", "hi")]
    for side, level in wanted:
        if (side, level) not in by_level:
            name = f"{next(iter(models))}-{side}-{level:g}"
            raise CannotCheck(f"y_pred has no column {name!r}. {choices(name, named)}")
    return [by_level[key] for key in wanted]


def classes_of(y_true: Any, names: list[str] | None, count: int) -> tuple[list[str], Floats | None]:
    """The class of each column, and each row's column. Without `names`, classes are in order."""
    if y_true is None:
        return names or [str(k) for k in range(count)], None
    column = variable(y_true, "y_true")
    if column.levels is None:
        codes, values = pd.factorize(column.values, sort=True)
        labels = [f"{value:.15g}" for value in values]
    else:
        codes, labels = np.where(column.missing, -1, column.values), list(column.levels)
    used = sorted(set(np.unique(codes).tolist()) - {-1})
    seen = [labels[k] for k in used if labels[k] != MISSING_LEVEL]
    if names is None:
        names = [str(k) for k in range(count)]
        if not {*map(level_spelling, seen)} <= {*names}:
            names = seen if column.levels is None else sorted(seen)
        if len(names) != count:
            raise CannotCheck(
                f"y_pred has {count} columns, and y_true has {len(seen)} classes. Name each column "
                "after its class, as in pd.DataFrame(probabilities, columns=model.classes_)."
            )
    places = {level_spelling(name): k for k, name in enumerate(names)}
    for label in seen:
        if level_spelling(label) not in places:
            raise CannotCheck(
                f"y_true has the class {label!r}, and there is no probability of it. "
                f"{choices(label, names)}"
            )
    found = [places.get(level_spelling(label), np.nan) for label in labels]
    return names, np.array([*found, np.nan])[codes]
