"""A batch's rows as comparisons see them, and a bounded sample of any number of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.data import hashing
from pytest_autovi.data.columns import FITTED, MISSING_LEVEL, Variable, variable
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.joint import Joint

PERIOD = "(period)"  # the column of periods that were given as labels, or as a datetime index
ROW_ID = "(row id)"
_SAMPLE_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Scored:
    """All of a batch's rows, with NaN for an outcome or a prediction that is missing."""

    y: Floats
    columns: dict[str, Variable]  # the predictions first
    weights: Floats
    ids: Ints | None = None  # hashes of `row_id`
    joint: Joint | None = None  # the columns that the predictions stand for

    @classmethod
    def of(cls, fit: Fit, period: Any = None, row_id: Any = None) -> "Scored":
        """`period` and `row_id` are values, or name columns of X."""
        numbers, features, rows = {"y_true": fit.outcome, "y_pred": fit.fitted}, fit.X, fit.rows
        numbers |= {} if fit.weights is None else {"weights": fit.weights}
        ids = None
        if given := fit.given:
            numbers, features, rows, ids = given.numbers, given.features, given.rows, given.ids
        mu = numbers["y_pred"]
        columns = {FITTED: Variable(mu), **features, **(fit.joint.views if fit.joint else {})}
        if period is not None and not isinstance(period, str):
            columns[PERIOD] = rows.column(period, "period")
        elif isinstance(rows.labels, pd.DatetimeIndex | pd.PeriodIndex):
            columns[PERIOD] = variable(rows.labels, PERIOD)
        if row_id is not None:
            ids = rows.ids(row_id, features)
        y = numbers["y_true"] if "y_true" in numbers else np.full(len(mu), np.nan)
        weights = numbers["weights"] if "weights" in numbers else np.ones(len(mu))
        return cls(y, columns, weights, ids, fit.joint)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def mu(self) -> Floats:
        return self.columns[FITTED].values

    @property
    def complete(self) -> Mask:
        return np.asarray(~np.isnan(self.y + self.mu + self.weights))

    def take(self, rows: Ints | slice) -> "Scored":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        ids = None if self.ids is None else self.ids[rows]
        return Scored(
            self.y[rows], columns, self.weights[rows], ids, self.joint and self.joint.take(rows)
        )

    @property
    def predictions(self) -> Floats:
        """(rows, columns)"""
        return self.joint.predictions if self.joint else self.mu[:, None]

    def with_predictions(self, predictions: Floats) -> "Scored":
        joint = self.joint and replace(self.joint, predictions=predictions)
        y, mu = (joint.y, joint.mu) if joint else (self.y, predictions[:, 0])
        return replace(self, y=y, columns={**self.columns, FITTED: Variable(mu)}, joint=joint)

    def renamed(self, names: dict[str, str]) -> "Scored":
        return replace(self, columns={names.get(k, k): v for k, v in self.columns.items()})

    def __add__(self, other: "Scored") -> "Scored":
        """With the columns that both have."""
        if not (self and other):
            return self or other
        columns = {
            name: _joined(column, other.columns[name], name)
            for name, column in self.columns.items()
            if name in other.columns
        }
        ids = None if self.ids is None or other.ids is None else np.r_[self.ids, other.ids]
        weights, joint = (
            np.r_[self.weights, other.weights],
            self.joint and other.joint and self.joint + other.joint,
        )
        return Scored(np.r_[self.y, other.y], columns, weights, ids, joint)

    def key_hashes(self, key: tuple[str, ...]) -> Ints:
        """Of what tells rows apart: their id, or else their outcome and these columns."""
        if key == (ROW_ID,) and self.ids is not None:
            return self.ids
        outcome = hashing.of_numbers(self.joint.outcome if self.joint else self.y)
        others = (hashing.of_variable(self.columns[name]) for name in key)
        return hashing.combined(outcome, others) if key else outcome

    def has(self, key: tuple[str, ...]) -> bool:
        return self.ids is not None if key == (ROW_ID,) else self.columns.keys() >= set(key)


@dataclass(frozen=True, eq=False)
class BoundedSample:
    """The distinct rows with the lowest hashes, whatever the rows' order or partitions."""

    distinct: Scored
    counts: Ints

    @classmethod
    def of(cls, rows: Scored) -> "BoundedSample":
        return cls(rows, np.ones(len(rows), np.intp))._thinned()

    def __add__(self, other: "BoundedSample") -> "BoundedSample":
        counts = np.r_[self.counts, other.counts]
        return BoundedSample(self.distinct + other.distinct, counts)._thinned()

    def rows(self) -> Scored:
        """With their repeats, in proportion."""
        total = self.counts.sum()
        if total == len(self.counts):
            return self.distinct
        repeats = np.ceil(self.counts * min(2 * _SAMPLE_ROWS / total, 1)).astype(np.intp)
        return self.distinct.take(np.repeat(np.arange(len(repeats)), repeats))

    def _thinned(self) -> "BoundedSample":
        rows = self.distinct
        if self.counts.sum() <= _SAMPLE_ROWS:
            return self
        hashes = rows.key_hashes(tuple(rows.columns) if rows.ids is None else (ROW_ID,))
        ordered = np.sort(hashes)
        highest = ordered[np.r_[True, ordered[1:] != ordered[:-1]]][:_SAMPLE_ROWS][-1]
        low = np.flatnonzero(hashes <= highest)
        _, first, which = np.unique(hashes[low], return_index=True, return_inverse=True)
        rows = rows.take(low[first])
        rows = replace(rows, columns={name: compact(v) for name, v in rows.columns.items()})
        return BoundedSample(rows, np.bincount(which, self.counts[low]).astype(np.intp))


def compact(column: Variable) -> Variable:
    """With only the levels that occur, in an order that doesn't depend on the batches."""
    if column.levels is None:
        return column
    used = np.flatnonzero(np.bincount(column.values, minlength=len(column.levels)))
    places, levels = pd.factorize(np.array(column.levels, object)[used], sort=True)
    codes = np.zeros(len(column.levels), np.intp)
    codes[used] = places
    return Variable(codes[column.values], tuple(levels))


def _joined(a: Variable, b: Variable, name: str) -> Variable:
    if a.levels is None and b.levels is None:
        return Variable(np.r_[a.values, b.values], None, a.is_date or b.is_date)
    if a.levels is not None and b.levels is not None:
        return compact(Variable(np.r_[a.values, b.values + len(a.levels)], a.levels + b.levels))
    # A column that is all missing has no type of its own.
    if a.missing.all():
        return _joined(_missing_like(b, len(a.values)), b, name)
    if b.missing.all():
        return _joined(a, _missing_like(a, len(b.values)), name)
    raise CannotCheck(f"{name!r} holds numbers in some batches and categories in others.")


def _missing_like(column: Variable, rows: int) -> Variable:
    if column.levels is None:
        return Variable(np.full(rows, np.nan))
    return Variable(np.zeros(rows, np.intp), (MISSING_LEVEL,))
