"""A bounded sample of any number of rows, the same however they are ordered or partitioned."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines import hashing
from pytest_autovi.baselines.document import MadeFrom
from pytest_autovi.data.columns import FITTED, MISSING_LEVEL, Variable
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit

_SAMPLE_ROWS = 100_000

PERIOD = "(period)"  # the name of periods that were given as labels, or as a datetime index


@dataclass(frozen=True, eq=False)
class Scored:
    """All of a batch's rows, with NaN for an outcome or a prediction that is missing."""

    y: Floats
    columns: dict[str, Variable]  # the predictions first
    weights: Floats

    @classmethod
    def of(cls, fit: Fit) -> "Scored":
        numbers, features = {"y_true": fit.outcome, "y_pred": fit.fitted}, fit.X
        numbers |= {} if fit.weights is None else {"weights": fit.weights}
        if fit.given:
            numbers, features = fit.given.numbers, fit.given.features
        mu = numbers["y_pred"]
        y = numbers["y_true"] if "y_true" in numbers else np.full(len(mu), np.nan)
        weights = numbers["weights"] if "weights" in numbers else np.ones(len(mu))
        return cls(y, {FITTED: Variable(mu), **features}, weights)

    @property
    def mu(self) -> Floats:
        return self.columns[FITTED].values

    @property
    def complete(self) -> Floats:
        return np.asarray(~np.isnan(self.y + self.mu + self.weights))

    def take(self, rows: Ints | slice) -> "Scored":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return Scored(self.y[rows], columns, self.weights[rows])


@dataclass(frozen=True, eq=False)
class Sample:
    """The distinct rows with the lowest hashes, and how often each occurs."""

    made_from: MadeFrom
    family: Family | None
    rows: Scored
    counts: Ints

    @classmethod
    def of(cls, fit: Fit, rows: Scored) -> "Sample":
        family = fit.family
        if family and family.parameter is not None:  # it may have one for each row
            family = Family.named(f"{family.name}({family.parameter})")
        return cls(MadeFrom.of(fit), family, rows, np.ones(len(rows.y), np.intp))._thinned()

    def __add__(self, other: "Sample") -> "Sample":
        if not (len(self.counts) and len(other.counts)):
            return self if len(self.counts) else other
        self.made_from.require_like(other.made_from, "the first batch", "a later one")
        a, b = self.rows, other.rows
        if a.columns.keys() != b.columns.keys():
            raise CannotCheck("Every batch of a baseline must have the same features.")
        columns = {name: _joined(a.columns[name], b.columns[name], name) for name in a.columns}
        rows = Scored(np.r_[a.y, b.y], columns, np.r_[a.weights, b.weights])
        return replace(self, rows=rows, counts=np.r_[self.counts, other.counts])._thinned()

    def expanded(self) -> Scored:
        """With repeats, and with only the levels that occur."""
        repeats = np.ceil(self.counts * min(2 * _SAMPLE_ROWS / max(self.counts.sum(), 1), 1))
        rows = self.rows.take(np.repeat(np.arange(len(repeats)), repeats.astype(np.intp)))
        return replace(rows, columns={name: _compact(v) for name, v in rows.columns.items()})

    def _thinned(self) -> "Sample":
        if self.counts.sum() <= _SAMPLE_ROWS:
            return self
        columns = map(hashing.of_variable, self.rows.columns.values())
        hashes = hashing.combined(hashing.of_numbers(self.rows.y), columns)
        ordered = np.sort(hashes)
        distinct = ordered[np.r_[True, ordered[1:] != ordered[:-1]]]
        low = np.flatnonzero(hashes <= distinct[:_SAMPLE_ROWS][-1])
        _, first, which = np.unique(hashes[low], return_index=True, return_inverse=True)
        rows = self.rows.take(low[first])
        rows = replace(rows, columns={name: _compact(v) for name, v in rows.columns.items()})
        return replace(self, rows=rows, counts=np.bincount(which, self.counts[low]).astype(np.intp))


def _compact(variable: Variable) -> Variable:
    """With only the levels that occur, in an order that doesn't depend on the batches."""
    if variable.levels is None:
        return variable
    used = np.flatnonzero(np.bincount(variable.values, minlength=len(variable.levels)))
    places, levels = pd.factorize(np.array(variable.levels, object)[used], sort=True)
    codes = np.zeros(len(variable.levels), np.intp)
    codes[used] = places
    return Variable(codes[variable.values], tuple(levels))


def _joined(a: Variable, b: Variable, name: str) -> Variable:
    if a.levels is None and b.levels is None:
        return Variable(np.r_[a.values, b.values], None, a.is_date or b.is_date)
    numeric, other = (a, b) if a.levels is None else (b, a)
    if numeric.levels is None:  # a column that is all missing has no type of its own
        if numeric.missing.all():
            empty = Variable(np.zeros(len(numeric.values), np.intp), (MISSING_LEVEL,))
        elif other.missing.all():
            numeric, empty = other, Variable(np.full(len(other.values), np.nan))
        else:
            raise CannotCheck(f"{name!r} holds numbers in some batches and categories in others.")
        return _joined(*((empty, b) if numeric is a else (a, empty)), name)
    assert a.levels is not None
    assert b.levels is not None
    return _compact(Variable(np.r_[a.values, b.values + len(a.levels)], a.levels + b.levels))
