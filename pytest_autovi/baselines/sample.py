"""A bounded sample of a stream of batches, from which a baseline's bins and scale are chosen."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.baselines.axes import rounded
from pytest_autovi.baselines.tally import MadeFrom, Scale
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.variables import FITTED, Variable, factor

_SAMPLE_ROWS = 500_000

# The scale is fitted to the baseline, so it fits that better than any later data. With this many
# rows to a knot the difference is too small to look like drift.
_ROWS_PER_KNOT = 150
_MAX_KNOTS = 24


@dataclass(frozen=True)
class Sample:
    made_from: MadeFrom
    errors: Floats  # weighted
    variables: dict[str, Variable]
    dropped: int


def sample_of(fits: Iterable[Fit]) -> Sample | None:
    """None if there are no batches. Each row has a random priority, and the lowest are kept."""
    rng = np.random.default_rng(0)
    parts: list[dict[object, Variable]] = []
    cutoff, held, dropped, made_from = 1.0, 0, 0, None
    for fit in fits:
        made_from, dropped = made_from or MadeFrom.of(fit), dropped + fit.rows.dropped
        weights = 1 if fit.origin.weights is None else fit.origin.weights
        priority = rng.random(fit.n)
        errors = (fit.y - fit.fitted) * np.sqrt(weights)
        part = {0: Variable(priority), 1: Variable(errors), FITTED: Variable(fit.fitted), **fit.X}
        if parts and part.keys() != parts[0].keys():
            raise CannotCheck("Every batch of a baseline must have the same features.")
        parts.append(_below(part, cutoff))
        held += len(parts[-1][0].values)
        while held > _SAMPLE_ROWS:
            cutoff /= 2
            parts = [_below(part, cutoff) for part in parts]
            held = sum(len(part[0].values) for part in parts)
    if made_from is None:
        return None
    joined = {key: _joined([part[key] for part in parts], key) for key in parts[0]}
    named = {key: variable for key, variable in joined.items() if isinstance(key, str)}
    return Sample(made_from, joined[1].values, named, dropped)


def scale_of(prediction: Floats, errors: Floats) -> Scale:
    knots = int(np.clip(len(errors) // _ROWS_PER_KNOT, 1, _MAX_KNOTS))
    edges = np.unique(np.quantile(prediction, np.arange(1, knots) / knots))
    group = np.unique(np.searchsorted(edges, prediction), return_inverse=True)[1]
    rows = np.bincount(group)
    at, centre = np.bincount(group, prediction) / rows, np.bincount(group, errors) / rows
    squares = (errors - np.interp(prediction, at, centre)) ** 2
    # Both lean on the whole by a few rows' worth, as a group may be tiny or hold no events.
    spread = np.sqrt((np.bincount(group, squares) + 5 * squares.mean()) / (rows + 5)) + 1e-100
    centre *= rows / (rows + 5)
    step = float(np.diff(at).min(initial=abs(at[0]) + 1)) / 100
    return Scale(
        tuple(rounded(v, max(step, 1e-100)) for v in at.tolist()),
        tuple(rounded(v, s / 100) for v, s in zip(centre.tolist(), spread.tolist(), strict=True)),
        tuple(rounded(s, s / 100) for s in spread.tolist()),
    )


def _below(part: dict[object, Variable], cutoff: float) -> dict[object, Variable]:
    rows = np.flatnonzero(part[0].values < cutoff)
    return {key: variable.take(rows) for key, variable in part.items()}


def _joined(parts: list[Variable], name: object) -> Variable:
    parts = [part for part in parts if len(part.values)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if all(part.levels is None for part in parts):
        return Variable(np.concatenate([part.values for part in parts]), is_date=parts[0].is_date)
    if any(part.levels is None and not np.isnan(part.values).all() for part in parts):
        raise CannotCheck(f"{name!r} holds numbers in some batches and categories in others.")
    labels = [
        np.array(part.levels, object)[part.values]
        if part.levels
        else np.full(len(part.values), None)
        for part in parts
    ]
    return factor(np.concatenate(labels))
