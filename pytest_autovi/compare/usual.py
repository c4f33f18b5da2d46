"""What a column is usually like, from a baseline's periods. One broken period excuses nothing."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.compare.axes import LEAST_ROWS, Axis, as_levels, rounded
from pytest_autovi.compare.document import Inputs
from pytest_autovi.compare.inputs import (
    CONSTANT,
    SCALE,
    Levels,
    Measure,
    Numbers,
    ceiling,
    sketch_places,
)
from pytest_autovi.data.columns import MISSING_LEVEL, Variable, level_spelling

_RARE_SHARE = 0.05  # rare levels get a sketch if they hold this share of the rows
_MOST_SDS = 3.0
_BITS_A_LEVEL = 4  # so that one guess in five is wrongly confirmed
_SCALE_WITHOUT_PERIODS = math.log(2) / 4


def usual_inputs(axis: Axis, column: Variable, periods: list[Ints]) -> tuple[Inputs, list[int]]:
    """`periods` holds each one's rows, in time order. Also gives those that look broken."""
    inputs, measures = (_of_numbers if axis.bounds else _of_levels)(axis, column, periods)
    usual, broken = usual_values(measures)
    if len(periods) == 1 and SCALE in usual:
        usual[SCALE] = round(_SCALE_WITHOUT_PERIODS, 3)
    return replace(inputs, usual=usual), broken


def usual_values(measures: Sequence[Sequence[Measure]]) -> tuple[dict[str, float], list[int]]:
    """For each statistic, what few periods exceed; and the periods that are far past that."""
    values = defaultdict(list)
    for measure in (measure for period in measures for measure in period):
        values[measure.statistic].append(measure.value)
    usual = {statistic: round(few_exceed(v), 3) for statistic, v in values.items()}
    broken = [
        k
        for k, period in enumerate(measures)
        if any(m.surely(3) > ceiling(m.statistic, usual[m.statistic]) for m in period)
    ]
    return usual, broken


def few_exceed(values: Sequence[float] | Floats) -> float:
    """The 90th percentile, but never the largest of several."""
    return float(np.sort(values)[-min(max(2, math.ceil(len(values) / 10)), len(values))])


def _of_numbers(
    axis: Axis, column: Variable, periods: list[Ints]
) -> tuple[Inputs, list[list[Measure]]]:
    parts = [Numbers.of(column.values[rows]) for rows in periods]
    inputs = Inputs(rows=[], usual={})
    if known := [part for part in parts if len(part.ordered)]:
        # With one period the ends must still lie well inside the rows, to tell none of them.
        share = 0.01 if parts[1:] else min(max(0.005, 3 / len(known[0].ordered)), 0.25)
        low = -few_exceed([-part.quantile(share) for part in known])
        high = few_exceed([part.quantile(1 - share) for part in known])
        # A long tail would make a range so wide that the whole column could move within it.
        tame = np.concatenate([part.ordered for part in known]).clip(low, high)
        centre, reach = float(tame.mean()), _MOST_SDS * float(tame.std())
        low, high = max(low, centre - reach), min(high, centre + reach)
        step = max((high - low) / 10, 1e-9 * abs(high), 1e-100)
        ends = rounded(low, step, -1), rounded(high, step, 1)
        sizes = [
            float(part.logs.mean())
            for part in known
            if len(part.logs) >= min(LEAST_ROWS, part.rows) / 2
        ]
        spreads = [spread for part in known if (spread := part.spread) is not None]
        inputs = replace(
            inputs,
            range=(max(ends[0], 0.0) if low >= 0 else ends[0], ends[1]),
            magnitude=round(float(np.median(sizes)), 1 if len(parts) == 1 else 2)
            if sizes
            else None,
            spread=round(float(np.median(spreads)), 1) if len(spreads) > len(known) / 2 else None,
            moves=len(known) > 1 and _counts_on(known),
        )
    return inputs, [part.measures(inputs) for part in parts]


def _counts_on(periods: list[Numbers]) -> bool:
    """Whether periods follow each other in even steps, as dates' parts and serial numbers do."""
    centres = np.array([period.quantile(0.5) for period in periods])
    width = np.median([period.quantile(0.9) - period.quantile(0.1) for period in periods])
    steps = np.diff(centres)[np.diff(centres) != 0]
    if len(steps) < 3:
        return bool(width == 0 and (steps == 1).mean() >= 0.5) if len(steps) else bool(width == 0)
    step = np.median(np.abs(steps))
    is_even = np.median(np.abs(np.diff(steps))) <= step / 2
    return bool(width <= step and is_even and not _comes_round(centres))


def _comes_round(values: Floats) -> bool:
    """As weekdays do, so that all its values have been seen."""
    return bool(np.count_nonzero(np.diff(values)) >= 2 * len(np.unique(values)))


def _of_levels(
    axis: Axis, column: Variable, periods: list[Ints]
) -> tuple[Inputs, list[list[Measure]]]:
    codes, levels = as_levels(column)
    parts = [Levels(levels, np.bincount(codes[rows], minlength=len(levels))) for rows in periods]
    sizes = np.array([part.sizes for part in parts], np.int32)
    totals, has_bin = sizes.sum(axis=0), np.isin(np.array(levels, object), axis.levels)
    is_rare = ~has_bin & (totals > 0) & (np.array(levels, object) != MISSING_LEVEL)
    is_sketched = totals[is_rare].sum() > _RARE_SHARE * totals.sum()
    kept = has_bin | is_sketched
    is_constant = np.median(sizes.max(axis=1) / sizes.sum(axis=1)) > CONSTANT
    moves = bool(parts[1:] and is_constant and not _comes_round(sizes.argmax(axis=1)))
    folded = np.unique([level.casefold() for level in levels], return_inverse=True)[1]

    # Each period is measured as a new one would be: against the levels of the others.
    measures = []
    for part in parts:
        known = kept & (totals > (part.sizes if parts[1:] else 1))
        recased = ~known & np.isin(folded, folded[known & has_bin])
        measures.append(part.measures(known | (moves & ~recased), recased))
    sound = np.delete(sizes, usual_values(measures)[1], axis=0).any(axis=0)
    sketch = b""
    if is_sketched:
        rare = [level_spelling(levels[k]) for k in np.flatnonzero(is_rare & sound)]
        bits = np.zeros(8 * math.ceil(max(_BITS_A_LEVEL * len(rare), 64) / 8), bool)
        bits[sketch_places(rare, len(bits))] = True
        sketch = np.packbits(bits).tobytes()
    broken = tuple(levels[k] for k in np.flatnonzero(has_bin & ~sound & (totals > 0)))
    return Inputs(rows=[], usual={}, broken_levels=broken, sketch=sketch, moves=moves), measures
