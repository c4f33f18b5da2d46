"""Held-out predictions of several columns: outputs, quantiles and intervals, or classes."""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import MOST_ROWS_NAMED, level_spelling, vector
from pytest_autovi.data.predicted import bounds, classes_of, columns_in
from pytest_autovi.data.rows import Table
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.families import Binomial, Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.joint import Joint
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.fits.several import Several

_ROUNDING = 0.005  # of a probability that was saved with two decimals


def of_outputs(
    y_true: Any, y_pred: Any, X: Any, family: Family | None, name: str, **more: Any
) -> Several:
    """Columns are paired by name if both sides have the same names, and else by their places."""
    predictions, is_named = columns_in(y_pred, "y_pred")
    outcomes: dict[str, Any] = dict.fromkeys(predictions)
    if y_true is not None:
        outcomes, has_names = columns_in(y_true, "y_true")
        if len(outcomes) != len(predictions):
            raise CannotCheck(
                f"y_pred has {len(predictions)} columns, and y_true has {len(outcomes)}. Outputs "
                "need an outcome each. For other columns, give interval=, a list as quantile=, or "
                "family='multinomial'."
            )
        if has_names and is_named and outcomes.keys() & predictions.keys():
            if outcomes.keys() != predictions.keys():
                raise CannotCheck("y_true and y_pred share only some of their columns' names.")
            predictions = {key: predictions[key] for key in outcomes}
        if is_named and not has_names:
            outcomes = dict(zip(predictions, outcomes.values(), strict=True))
        is_named |= has_names
    names = list(outcomes) if is_named else [f"output {k + 1}" for k in range(len(outcomes))]
    parts = {
        output: predictions_fit(y, mu, X, family, name, **more)
        for output, y, mu in zip(names, outcomes.values(), predictions.values(), strict=True)
    }
    # One output's error may well follow another's outcome, so none is a view of the others.
    kept = set.intersection(*(set(part.X) for part in parts.values()))
    parts = {output: _with_features(part, kept) for output, part in parts.items()}
    return Several(f"{name} of {len(parts)} outputs", parts.copy, parts.copy)


def of_intervals(
    y_true: Any, y_pred: Any, X: Any, coverages: tuple[float, ...], **more: Any
) -> Several:
    quantiles = tuple(round(0.5 + side * c / 2, 9) for c in coverages for side in (-1, 1))
    percents = " and ".join(f"{100 * coverage:g}%" for coverage in coverages)
    name = f"{percents} interval{'s' if coverages[1:] else ''}"
    return _of_levels(y_true, bounds(y_pred, coverages), X, quantiles, name, True, more)


def of_quantiles(
    y_true: Any, y_pred: Any, X: Any, quantiles: tuple[float, ...], name: str, **more: Any
) -> Several:
    columns = list(columns_in(y_pred, "y_pred")[0].values())
    return _of_levels(y_true, columns, X, quantiles, name, False, more)


def of_classes(
    y_true: Any, y_pred: Any, X: Any, name: str, classes: list[str] | None = None, **more: Any
) -> Fit | Several:
    """Two classes are one binomial outcome: that of the last, in the order of their names."""
    columns, is_named = columns_in(y_pred, "y_pred")
    if len(columns) < 2:
        raise CannotCheck("For classes, y_pred needs a column of probabilities for each.")
    names, outcome = classes_of(y_true, classes or ([*columns] if is_named else None), len(columns))
    matrix = _matrix(list(columns.values()), _like(y_true, outcome))
    off = np.abs(matrix.sum(axis=1) - 1) > _ROUNDING * len(names)
    if (wrong := np.flatnonzero(off | (matrix < 0).any(axis=1))).size:
        raise CannotCheck(
            f"The probabilities at position {wrong[0]} add up to {matrix[wrong[0]].sum():.3g}, or "
            "one is negative. Give one column for each class, and no other."
        )
    order = np.argsort([level_spelling(label) for label in names], kind="stable")
    names, matrix = [names[k] for k in order], matrix[:, order].clip(0, 1)
    labels = np.full(len(matrix), np.nan)
    if outcome is not None:
        labels = np.append(np.argsort(order), np.nan)[np.nan_to_num(outcome, nan=-1).astype(int)]
    like = _first_series(y_true, *columns.values())

    def fit(y: Floats, mu: Floats, own_name: str) -> Fit:
        given = None if y_true is None else _like(y_true, y)
        found = predictions_fit(given, _like(like, mu), X, Binomial(), own_name, **more)
        return _with_features(found, set(found.X) - {found.target})

    def of_class(k: int, own_name: str = name) -> Fit:
        return fit(np.where(np.isnan(labels), np.nan, labels == k), matrix[:, k], own_name)

    if len(names) == 2:
        return of_class(1, f"{name}, for class {names[1]}")
    joint = Joint(labels, matrix, classes=tuple(names))
    whole = replace(fit(joint.y, joint.mu, name), joint=joint)
    return Several(
        f"{name}, for {len(names)} classes",
        cache(lambda: {f"class {label}": of_class(k) for k, label in enumerate(names)}),
        {name: whole}.copy,
        whole,
    )


def _of_levels(
    y_true: Any,
    columns: list[Any],
    X: Any,
    quantiles: tuple[float, ...],
    name: str,
    is_interval: bool,
    more: dict[str, Any],
) -> Several:
    if len(columns) != len(quantiles):
        what = "a lower and an upper bound for each interval" if is_interval else "each quantile"
        raise CannotCheck(
            f"y_pred must have {len(quantiles)} columns ({what}), not {len(columns)}."
        )
    order = np.argsort(quantiles)
    matrix, quantiles = _matrix(columns, y_true)[:, order], tuple(sorted(quantiles))
    outcome = np.full(len(matrix), np.nan) if y_true is None else vector(y_true, "y_true")
    joint, like = Joint(outcome, matrix, quantiles, is_interval), _first_series(*columns)
    crossed = joint.crossed
    if len(crossed) > len(matrix) / 2:
        raise CannotCheck(
            "In most rows a lower quantile lies above a higher one. Give the columns in the order "
            "of their quantiles, and an interval's lower bound first."
        )
    notes = (Fact("crossed", count=len(crossed), rows=tuple(crossed[:MOST_ROWS_NAMED].tolist())),)

    def fit_of(mu: Floats, **fields: Any) -> Fit:
        fields |= {"notes": notes if len(crossed) else ()}
        return predictions_fit(y_true, _like(like, mu), X, None, name, **fields, **more)

    whole = fit_of(joint.mu, joint=joint)

    @cache
    def each() -> dict[str, Fit]:
        names = [f"{quantile:g} quantile" for quantile in quantiles]
        names = ["lower bound", "upper bound"] if is_interval and len(names) == 2 else names
        return {
            k: fit_of(mu, quantile=q) for k, mu, q in zip(names, matrix.T, quantiles, strict=True)
        }

    def parts() -> dict[str, Fit]:
        kept = slice(None) if whole.rows.kept is None else whole.rows.kept
        views = {k: v.take(kept) for k, v in joint.views.items()}
        views = {
            k: v for k, v in views.items() if whole.n and np.ptp(v.values) > 1e-6 * v.values.max()
        }
        return {k: replace(fit, X=fit.X | views) for k, fit in each().items()}

    @cache
    def intervals() -> dict[str, Fit]:
        """The narrowest first."""
        pairs = ([k, -1 - k] for k in reversed(range(len(quantiles) // 2)))
        own = (
            Joint(outcome, matrix[:, p], (quantiles[p[0]], quantiles[p[1]]), True) for p in pairs
        )
        return {f"{100 * (j.coverage or 0):g}% interval": fit_of(j.mu, joint=j) for j in own}

    compared = each if not is_interval else intervals if quantiles[2:] else {name: whole}.copy
    return Several(name, parts, compared, whole)


def _matrix(columns: list[Any], y_true: Any) -> Floats:
    """A row that lacks one of its predictions lacks them all."""
    named = {f"y_pred's column {k + 1}": column for k, column in enumerate(columns)}
    numbers = Table.of(None, y_true=y_true, **named).numbers
    matrix = np.column_stack([numbers[name] for name in named])
    matrix[np.isnan(matrix).any(axis=1)] = np.nan
    return matrix


def _first_series(*columns: Any) -> Any:
    return next((column for column in columns if isinstance(column, pd.Series)), None)


def _like(column: Any, values: Floats | None) -> Any:
    """With that column's index and name, if it has them."""
    if values is None or not isinstance(column, pd.Series):
        return values
    return pd.Series(values, column.index, name=column.name)


def _with_features(fit: Fit, names: set[str]) -> Fit:
    assert fit.given is not None
    if names == fit.X.keys():
        return fit
    given = replace(fit.given, features={k: v for k, v in fit.given.features.items() if k in names})
    return replace(fit, X={k: v for k, v in fit.X.items() if k in names}, given=given)
