"""Tonight's features and predictions, labelled or not: breakage fails, and movement is a note."""

import math
import re
from collections.abc import Iterator

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.baselines import tally as columns
from pytest_autovi.baselines.document import View
from pytest_autovi.baselines.summary import LEAST_PERIODS, log_spread
from pytest_autovi.comparison.today import Today
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.patterns import BROKEN_INPUT, STRONG

# A share of rows must pass the baseline's largest by this much, and by this many standard errors.
_SHARE_MARGIN, _SURE = 0.1, 3.0
_STUCK = 0.98

# Values are rescaled if their size and spread move alike: by this factor and this many SDs between
# periods or, without periods, by the larger factor.
_LEAST_FACTOR, _PERIOD_SDS, _FACTOR_WITHOUT_PERIODS = 1.5, 8, 3.0

# A column that is constant within a period, such as the day of the year, may well leave its range.
_CALENDAR_FACTOR = 20.0
_CALENDAR = re.compile(
    r"(^|[\W_])(year|yr|quarter|season|month|mon|week|weekday|weekend|wday|day|dayofweek|dayofyear"
    r"|dow|doy|hour|holiday|workday)s?($|[\W_])",
    re.IGNORECASE,
)

WORTH_A_NOTE = 0.1  # the customary line between a stable and a shifted population
_MOVES_NOTED = 5


def breakages(today: Today, chosen: list[int], *, errors_pass: bool) -> list[Symptom]:
    """At most one for each view. Broken features come before the predictions that they break."""
    found = []
    for k in [*chosen[1:], *chosen[:1]] if chosen[:1] == [0] else chosen:
        view = today.stored.views[k]
        if effect := next(_faults(today, k, errors_pass), None):
            remedy, picture = Fact("mend_input", name=view.name), distribution(today, k)
            found.append(
                Symptom(
                    BROKEN_INPUT, math.inf, 0, effect, remedy, view.name, STRONG, picture=picture
                )
            )
    return found


def _faults(today: Today, k: int, errors_pass: bool) -> Iterator[Fact]:
    view, tally = today.stored.views[k], today.tally
    usual, sums, values = view.inputs, tally.sums["inputs"][k, 0], tally.sums["values"][k, 0]
    if not today.is_there(k):
        yield Fact("retyped" if view.name in tally.columns else "gone")
    rows, known = sums[columns.GIVEN], max(sums[columns.GIVEN] - sums[columns.MISSING], 1)
    periods = today.stored.periods
    has_periods = periods is not None and periods.count >= LEAST_PERIODS
    calendar = usual.by_period or (
        bool(_CALENDAR.search(view.name)) and (not has_periods or usual.commonest > 0.5)
    )

    sure = _SURE / 2 if has_periods else _SURE  # the largest of many periods is already high

    def beyond(share: float, most: float, count: float) -> bool:
        margin = _SHARE_MARGIN * min(1, 3 * (1 - most))
        noise = math.sqrt((most * (1 - most) + 0.01) * (1 / count + 1 / today.stored.rows))
        return share > most + max(margin, sure * noise) and most < _STUCK

    if beyond(share := sums[columns.MISSING] / rows, usual.missing, rows):
        yield Fact("missing", share=share, usual=usual.missing)
    strange, commonest = sums[columns.STRANGE] / rows, values.max() / known
    may_be_new = calendar and not usual.cycles
    if not view.axis.bounds and not may_be_new and beyond(strange, usual.strange, rows):
        yield Fact("unseen", share=strange, usual=usual.strange)
    if (
        commonest > _STUCK
        and not calendar
        and beyond(commonest, usual.commonest, known)
        and usual.commonest < 0.9
    ):
        yield Fact("stuck", share=commonest, usual=usual.commonest)
    if not view.axis.bounds:
        return

    low, high = view.axis.bounds[0], view.axis.bounds[-1]
    value = tally.commonest.get((k, int(values.argmax())))
    is_new = value is not None and not low <= value <= high
    # A column of a few values, such as a flag, can't tell a default from a change of mix.
    continuous = usual.commonest < 0.25 and view.axis.size > 8 and not calendar
    if (
        value is not None
        and continuous
        and beyond(commonest - _SHARE_MARGIN * (not is_new), usual.commonest, known)
    ):
        yield Fact("default", share=commonest, value=value, usual=usual.commonest)
    factor, spread = _rescaling(view, sums)
    if calendar:
        if abs(factor) > math.log(_CALENDAR_FACTOR) and strange > usual.strange + _SHARE_MARGIN:
            yield Fact("far_out", share=strange, low=low, high=high)
        return
    sd = usual.magnitude[1] if usual.magnitude else 0
    least = (
        max(math.log(_LEAST_FACTOR), _PERIOD_SDS * sd)
        if has_periods
        else math.log(_FACTOR_WITHOUT_PERIODS)
    )
    # A factor of five or more is no season, however much the nights vary.
    least = min(least, max(math.log(5), 4 * sd)) + _SURE / math.sqrt(
        max(sums[columns.NOT_ZERO], 1)
    ) * (not has_periods)
    if abs(factor) > least and spread / factor > 0.5:
        yield Fact("rescaled", factor=math.exp(factor))
    only_moved = errors_pass and abs(spread) < math.log(_LEAST_FACTOR)
    if beyond(strange, usual.strange, rows) and not only_moved:
        yield Fact("far_out", share=strange, low=low, high=high)


def _rescaling(view: View, sums: Floats) -> tuple[float, float]:
    """The logs of the factors by which a column's size and its spread have changed."""
    usual = view.inputs
    if usual.magnitude is None or usual.spread is None or sums[columns.NOT_ZERO] < 5:
        return 0.0, 0.0
    size = sums[columns.LOG_SIZE] / sums[columns.NOT_ZERO]
    return float(size - usual.magnitude[0]), float(log_spread(sums) - usual.spread)


def stability_indexes(today: Today, chosen: list[int]) -> dict[str, float]:
    """Each column's population stability index."""
    found = {}
    for k in chosen:
        view = today.stored.views[k]
        before, after = np.array(view.inputs.rows), today.tally.sums["bins"][k, : view.axis.size]
        used = before + after > 0
        p, q = ((rows[used] + 0.5) / (rows[used] + 0.5).sum() for rows in (before, after))
        found[view.name] = float((q - p) @ np.log(q / p))
    return found


def expected_growth(today: Today, k: int, loss: str = SQUARED) -> float | None:
    """The factor by which the baseline's mean loss would change, at tonight's values of a view."""
    view = today.stored.views[k]
    if view.errors is None:
        return None
    rows, losses = np.array(view.errors.rows), np.array(view.errors.losses[loss])
    tonight = today.tally.sums["bins"][k, : view.axis.size] * (rows > 0)
    if not (tonight.any() and rows @ losses):
        return None
    return float((tonight @ losses / tonight.sum()) / (rows @ losses / rows.sum()))


def movement(today: Today, chosen: list[int], shifts: dict[str, float]) -> Fact:
    """The columns that moved beyond chance, by how much they should move the errors."""
    moves = []
    for k in chosen:
        view = today.stored.views[k]
        chance = 2 * (view.axis.size - 1) * (1 / today.tally.rows + 1 / today.stored.rows)
        if shifts[view.name] > WORTH_A_NOTE + chance:
            factor = expected_growth(today, k)
            moves.append(
                (view.name, shifts[view.name], None if factor is None else factor**0.5 - 1)
            )
    moves.sort(key=lambda move: (-round(abs(move[2] or 0), 3), -move[1]))
    return Fact("inputs_moved", moves=moves[:_MOVES_NOTED]) if moves else Fact("inputs_stable")


def distribution(today: Today, k: int) -> Fact:
    """The share of rows in each bin, then and now."""
    view, sums = today.stored.views[k], today.tally.sums["inputs"][k, 0]
    before, after = np.array(view.inputs.rows), today.tally.sums["bins"][k, : view.axis.size]
    return Fact(
        "distribution",
        name=view.name,
        regions=[view.axis.region(view.name, b, b) for b in range(view.axis.size)],
        old=before / max(before.sum(), 1),
        new=after / after.sum(),
        outside=float(sums[columns.OUTSIDE] / sums[columns.GIVEN]) if view.axis.bounds else 0.0,
    )
