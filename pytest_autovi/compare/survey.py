"""The first pass over a baseline's rows, which settles its bins, caps, periods and keys."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Ints
from pytest_autovi.compare import row_ids
from pytest_autovi.compare.axes import LEAST_ROWS, Axis, Crossing
from pytest_autovi.compare.document import Inputs, MadeFrom, Predictions, Tail
from pytest_autovi.compare.metrics import Losses
from pytest_autovi.compare.periods import (
    LEAST_PERIODS,
    Label,
    is_date,
    joined,
    period_column,
    period_labels,
)
from pytest_autovi.compare.scored import PERIOD, ROW_ID, BoundedSample, Scored, compact
from pytest_autovi.compare.table import HASH_CELLS, Plan
from pytest_autovi.compare.usual import usual_inputs
from pytest_autovi.data.columns import FITTED, OF_PREDICTIONS, Variable
from pytest_autovi.errors import CannotCheck, exact_fit, too_few_rows
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import OwnLoss
from pytest_autovi.views.view import require_few_views

MIN_ROWS = 30
_MOST_LEVELS = 200_000  # a column with more holds identifiers
_FEW_TIES = 5
_FEATURE_KEYS = 2
# Of many periods, evenly spaced ones are kept: fewer where there are many bins.
_MOST_PERIODS, _FEWEST_KEPT, _PERIOD_CELLS = 200, 40, 300_000


@dataclass(frozen=True, eq=False)
class Outline:
    """All that a baseline needs beside its sums."""

    made_from: MadeFrom
    plan: Plan
    left_out: dict[str, str]
    tail: Tail | None = None
    inputs: dict[str, Inputs] = field(default_factory=dict)
    broken: dict[str, list[Label]] = field(default_factory=dict)  # periods, by column
    predictions: Predictions | None = None


@dataclass(frozen=True, eq=False)
class Survey:
    made_from: MadeFrom
    family: Family | None
    rows: int
    sample: BoundedSample
    levels: dict[str, Counter[str] | None]  # all rows by level; None past the most that are counted

    @classmethod
    def of(cls, fit: Fit, rows: Scored) -> "Survey":
        family = fit.family
        if family and family.parameter is not None:  # it may have one for each row
            family = Family.named(f"{family.name}({family.parameter})")
        return cls.of_rows(MadeFrom.of(fit), family, rows)

    @classmethod
    def of_rows(cls, made_from: MadeFrom, family: Family | None, rows: Scored) -> "Survey":
        levels = {name: _sizes(v) for name, v in rows.columns.items() if v.levels is not None}
        return cls(made_from, family, len(rows), BoundedSample.of(rows), levels)

    def __add__(self, other: "Survey") -> "Survey":
        if not (self.rows and other.rows):
            return self if self.rows else other
        self.made_from.require_like(other.made_from, "the first batch", "a later one")
        if self.sample.distinct.columns.keys() != other.sample.distinct.columns.keys():
            raise CannotCheck("Every batch of a baseline must have the same features.")
        levels = self.levels | other.levels
        for name in self.levels.keys() & other.levels.keys():
            mine, theirs = self.levels[name], other.levels[name]
            both = None if mine is None or theirs is None else mine + theirs
            levels[name] = both if both is None or len(both) <= _MOST_LEVELS else None
        rows, sample = self.rows + other.rows, self.sample + other.sample
        return replace(self, rows=rows, sample=sample, levels=levels)

    def outline(
        self, period: str | None, metric: Any, *, is_stored: bool, own: OwnLoss | None = None
    ) -> Outline:
        """A baseline that isn't stored serves one no-worse check, so needs no inputs."""
        rows = self.sample.rows()
        rows = replace(rows, columns={name: compact(v) for name, v in rows.columns.items()})
        is_labelled = not np.isnan(rows.y).all()
        usable = rows.take(np.flatnonzero(rows.complete if is_labelled else ~np.isnan(rows.mu)))
        if len(usable) < MIN_ROWS:
            raise too_few_rows(len(usable), len(rows) - len(usable), MIN_ROWS)
        period, sampled = period_column(rows.columns, period), len(rows) / self.rows
        if period == PERIOD:  # a night may come with the column, and without the labels
            period = next(k for k, v in rows.columns.items() if _is_alike(v, rows.columns[PERIOD]))
        axes: dict[str, Axis] = {}
        left_out = {}
        for name, column in usable.columns.items():
            reason = "periods" if name == period else self._why_left_out(name, column)
            if name == FITTED or not reason:
                sizes = self.levels.get(name) if column.levels is not None else None
                axes[name] = (
                    Axis.of_levels(sizes)
                    if sizes
                    else Axis.of_numbers(column.values, sampled=sampled)
                )
            elif name != PERIOD:
                left_out[name] = reason
        require_few_views(len(axes))
        views: dict[str, Axis | Crossing] = {**axes}
        outline = Outline(self.made_from, Plan(views, Losses()), left_out)
        if is_labelled:
            losses = self._losses(usable, metric)
            losses, tail = replace(losses, own=own or losses.own).with_caps(
                usable.y, usable.mu, usable.joint
            )
            features = [name for name in [*axes][1:] if name not in OF_PREDICTIONS]
            keys = _keys(usable, features) if is_stored or rows.ids is None else ((ROW_ID,),)
            outline = replace(outline, plan=Plan(views, losses, keys), tail=tail)
        if not is_stored:
            return outline
        periods = {None: np.arange(len(rows))}
        if period:
            blocks, by_block = _blocks(
                rows.columns[period], usable.columns[period], outline.plan.size, sampled
            )
            outline = replace(outline, plan=replace(outline.plan, period=period, blocks=blocks))
            periods = by_block if len(by_block) >= LEAST_PERIODS else periods  # type: ignore[assignment]
        found = {k: usual_inputs(axes[k], rows.columns[k], [*periods.values()]) for k in axes}
        return replace(
            outline,
            inputs={name: inputs for name, (inputs, _) in found.items()},
            broken={name: [[*periods][k] for k in at] for name, (_, at) in found.items() if at},
            predictions=row_ids.predictions_of(self.sample) if is_labelled else None,
        )

    def _why_left_out(self, name: str, column: Variable) -> str | None:
        """Columns that would expose rows, or that move by their nature, stay out of a baseline."""
        if is_date(column):
            return "dates" if len(period_labels(column)[1]) > 1 else "one date"
        if column.levels is not None:
            sizes = self.levels.get(name)
            return "identifiers" if sizes is None or len(sizes) > max(32, self.rows / 2) else None
        values = column.values[~np.isnan(column.values)]
        if len(values) < LEAST_ROWS:
            return "too few values"
        is_serial = np.ptp(values) < 10 * self.rows and (values == np.rint(values)).all()
        return "identifiers" if is_serial and len(np.unique(values)) == len(values) else None

    def _losses(self, rows: Scored, metric: Any) -> Losses:
        error, made = rows.y - rows.mu, self.made_from
        if np.abs(error).max() <= max(1e-10 * np.ptp(rows.y), 1e-14 * np.abs(rows.y).max(), 1e-50):
            raise exact_fit()
        fit = Fit(
            fitted=rows.mu,
            resid=error,
            y=rows.y,
            weights=rows.weights if made.weighted else None,
            family=self.family,
            quantile=made.quantile,
            joint=rows.joint,
        )
        return Losses(own=OwnLoss.of(fit), chosen=metric, weighs=made.weighted)


def _is_alike(column: Variable, periods: Variable) -> bool:
    is_same = column.levels == periods.levels and np.array_equal(column.values, periods.values)
    return column is periods or (is_same and is_date(column))


def _sizes(column: Variable) -> Counter[str] | None:
    assert column.levels is not None
    sizes = np.bincount(column.values, minlength=len(column.levels))
    used = np.flatnonzero(sizes)
    if len(used) > _MOST_LEVELS:
        return None
    return Counter(
        dict(zip((column.levels[k] for k in used.tolist()), sizes[used].tolist(), strict=True))
    )


def _keys(rows: Scored, features: list[str]) -> tuple[tuple[str, ...], ...]:
    """Several, where outcomes tie, so that one survives a change of features."""

    def ties(key: tuple[str, ...]) -> Ints:
        return np.unique(rows.key_hashes(key), return_counts=True)[1]

    if not features or ties(()).max() <= _FEW_TIES + len(rows) / HASH_CELLS:
        return ((),)
    single = sorted(((name,) for name in features[:50]), key=lambda key: np.square(ties(key)).sum())
    return tuple(dict.fromkeys([(), *single[:_FEATURE_KEYS], tuple(features)]))


def _blocks(
    column: Variable, usable: Variable, bins: int, sampled: float
) -> tuple[dict[Label, Label], dict[Label, Ints]]:
    """The period that each label counts in, and the rows of each such period."""
    codes, labels = period_labels(usable)
    runs = joined(dict(zip(labels, np.bincount(codes) / sampled, strict=True)))
    most = min(max(_PERIOD_CELLS // bins, _FEWEST_KEPT), _MOST_PERIODS)
    runs = runs[:: -(-len(runs) // most) or 1]
    blocks = {label: run[0] for run in runs for label in run}
    codes, labels = period_labels(column)
    places = {run[0]: k for k, run in enumerate(runs)}
    place = np.array([places.get(blocks.get(label), -1) for label in labels])[codes]
    return blocks, {first: np.flatnonzero(place == k) for first, k in places.items()}
