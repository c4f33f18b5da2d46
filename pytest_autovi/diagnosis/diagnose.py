"""Weigh the rival causes of a failure, and name those that stand.

Patterns are peeled off in turn: the mean, dependence, the spread, then the shape. So a curve isn't
reported again as the unequal spread and skew that it causes. A pattern that vanishes without a few
rows is put down to them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pytest_autovi.arrays import Floats, Ints, centred, rms
from pytest_autovi.diagnosis import mean, outliers, spread
from pytest_autovi.diagnosis.case import MOST_ROWS_NAMED, Case
from pytest_autovi.diagnosis.dependence import dependence_symptom
from pytest_autovi.diagnosis.outliers import Trimmed
from pytest_autovi.diagnosis.trends import CLEAR
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.nulls.design import EXACT, Projection
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.patterns import (
    BIAS,
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    INTERACTION,
    NON_LINEARITY,
    NON_NORMALITY,
    OUTLIERS,
    SPREAD_AND_SHAPE,
    WEAK,
)
from pytest_autovi.views.order import even_sample
from pytest_autovi.views.view import View

# Any moderate fault is plain in this many rows. Only if none is are all rows searched.
WORKING_ROWS = 5000
_MOST_ROWS = 500_000

_ROUNDS = 3  # patterns of one kind that are looked for
SIDE_EFFECT = 0.15  # a pattern with less than this share of the leader's divergence may be its echo

_BESIDE_ANOTHER = 2 * CLEAR  # one fault makes the tests of the others less trusty
WILD = 4.0  # the evidence at which rows are outliers whatever the errors' shape
_APART = 2.0  # and that at which they are, if the errors should be normal
_FEW_ROWS, _FEW_SHARE = 4, 0.01  # a pattern that vanishes without more rows than this is a pattern
_WORLD_APART = 4.0
_VANISHED = 0.35  # the share of its divergence that a pattern must keep, to be more than them
_ACCOUNTED, _NEIGHBOURS = 4.5, 10  # SDs that a pattern may leave of a far row that it explains
_TILTED = 0.5  # SDs by which outliers move the other residuals, past which nothing else can be told


def diagnose(case: Case) -> list[Symptom]:
    """At least one symptom, the likeliest cause first."""
    found = _search(case, WORKING_ROWS)
    if case.fit.n > WORKING_ROWS and not _sure(found):
        found = _search(case, _MOST_ROWS)
    if not (sure := _sure(found)):
        guess = max(found, key=lambda s: s.evidence, default=None) or _nothing()
        effect = guess.effect if guess.evidence > 2 else Fact("unexplained", guess=guess.pattern)
        return [replace(guess, effect=effect, at_least=WEAK)]
    least = SIDE_EFFECT * sure[0].divergence
    others = (s for s in sure[1:] if s.evidence > _BESIDE_ANOTHER)
    return [sure[0], *(s for s in others if s.divergence >= least or s.at_least != WEAK)]


def _nothing() -> Symptom:
    return Symptom(BIAS, 0, 0, Fact("unexplained", guess=BIAS), Fact("more_terms"))


def _sure(found: list[Symptom]) -> list[Symptom]:
    return sorted((s for s in found if s.evidence > CLEAR), key=lambda s: -s.divergence)


def _search(case: Case, most_rows: int) -> list[Symptom]:
    residuals, allowed = case.residuals, case.residuals.allowed
    if OUTLIERS in allowed:
        return _peel(case, most_rows)[0]
    found, left = _peel(case, most_rows)
    # A pattern that is plain in a sample of the rows isn't due to a few of them.
    is_plain = case.fit.n > most_rows and any(s.pattern != NON_NORMALITY for s in _sure(found)[:1])
    if is_plain and not outliers.could_be_gross(residuals.values):
        return found

    trimmed = Trimmed.of(residuals.values, residuals.design, case.order)
    rows, apart = outliers.wild(case.fit, trimmed.sizes)
    if apart < WILD:
        rows = trimmed.far
    if not len(rows):
        return found

    rest = replace(case, aside=np.union1d(case.aside, rows))
    without = _peel(rest, most_rows)[0]
    is_weighed = case.fit.n <= most_rows or apart < WILD  # a sample may well lack the wild rows
    if is_weighed and not _are_to_blame(case, trimmed, rows, apart, _sure(found), without, left):
        return found

    evidence = max(
        apart, float(trimmed.t[rows[0]] ** 2 / 2) - math.log(case.fit.n), _BESIDE_ANOTHER + 1
    )
    symptom = outliers.outlier_symptom(case, trimmed, rows, evidence)
    tilt = rms(centred(residuals.values - trimmed.resid)) / trimmed.sd
    if tilt > _TILTED and residuals.design is not None:
        return [symptom]
    return [symptom, *without]


def _are_to_blame(
    case: Case,
    trimmed: Trimmed,
    rows: Ints,
    apart: float,
    found: list[Symptom],
    without: list[Symptom],
    left: Floats,
) -> bool:
    """Whether some far rows are the cause, given the patterns with and without them.

    `apart` is the evidence that no smooth tail would reach them, and `left` is what the patterns
    leave of each row's residual.
    """

    def remaining(symptom: Symptom) -> float:
        alike = (s for s in without if _kind(s) == _kind(symptom) and s.evidence > CLEAR / 2)
        return max((s.divergence for s in alike), default=0) / max(symptom.divergence, 1e-9)

    patterns = [s for s in found if s.pattern != NON_NORMALITY]
    if any(remaining(s) and _leads_up_to(case, s, rows) for s in patterns):
        return False
    is_normal = not case.residuals.allowed & SPREAD_AND_SHAPE
    is_few = len(rows) <= max(_FEW_ROWS, min(_FEW_SHARE * case.fit.n, MOST_ROWS_NAMED) * is_normal)
    # More than a few can be to blame if they are a world apart, and only a curve reaches them.
    sizes = np.abs(trimmed.resid)
    if patterns[:1] and patterns[0].pattern == NON_LINEARITY:
        is_few |= bool(sizes[rows].min() > _WORLD_APART * np.delete(sizes, rows).max())
    if is_few and any(remaining(s) < _VANISHED for s in patterns[: 1 if apart < WILD else None]):
        return True
    if apart >= WILD:
        return not patterns or bool(np.abs(left[rows]).max() > _ACCOUNTED)
    if not is_normal or (patterns and patterns[0] is found[0]):
        return False
    # A heavy tail that gave many far rows would show in the others too.
    stand_apart = apart >= _APART or not found or len(rows) >= MOST_ROWS_NAMED
    return stand_apart and not any(
        s.pattern == NON_NORMALITY and s.evidence > CLEAR / 2 for s in without
    )


def _kind(symptom: Symptom) -> str:
    """The faults of the mean shade into each other."""
    return BIAS if symptom.pattern in (NON_LINEARITY, INTERACTION) else symptom.pattern


def _leads_up_to(case: Case, pattern: Symptom, rows: Ints) -> bool:
    """Whether most far rows are where their neighbours in a pattern's view err the same way."""
    view = next((view for view in case.views if view.name == pattern.view), None)
    if view is None or _kind(pattern) != BIAS:
        return False
    others = even_sample(case.order, 10 * WORKING_ROWS)
    others = others[~np.isin(others, rows)]
    x, errors = view.variable.values, case.residuals.values
    usual, places = errors[others], x[others]
    centre, sd = np.median(usual), _robust_sd(usual)

    def agrees(row: int) -> bool:
        nearest = np.argpartition(np.abs(places - x[row]), min(_NEIGHBOURS, len(others) - 1))
        own = (errors[row] - centre) / sd
        theirs = (usual[nearest[:_NEIGHBOURS]].mean() - centre) / sd * np.sign(own)
        return bool(theirs > max(1, abs(own) / _ACCOUNTED**2))

    return bool(np.mean([agrees(row) for row in rows[:MOST_ROWS_NAMED]]) > 0.5)


def _peel(case: Case, most_rows: int) -> tuple[list[Symptom], Floats]:
    """Also gives what is left of each row's residual, in SDs."""
    residuals, allowed = case.residuals, case.residuals.allowed
    order = case.order[case.kept[case.order]]
    most_rows = max(most_rows, residuals.design.least_rows if residuals.design else 0)
    by_neighbours = case.arrangement and DEPENDENCE not in allowed
    rows = (
        case.arrangement.neighbours_sample(order, most_rows)
        if by_neighbours
        else even_sample(order, most_rows)
    )
    projection = Projection.of(residuals.design, rows)
    if len(kept := np.flatnonzero(projection.leverage < EXACT)) < len(rows):
        rows, projection = rows[kept], projection.without_exact_rows(kept)
    views = [view.take(rows) for view in case.views]
    # Normal scores have a trend of their own if the variance is wrong, so they can't show the mean.
    source = case.errors
    errors = before = projection.residuals(source[rows])
    arrangement = case.arrangement.take(rows) if by_neighbours else None

    def dependence() -> Symptom | None:
        if arrangement is None:
            return None
        noise = Noise(0, errors).normal(20, len(rows))
        return dependence_symptom(
            case, errors, arrangement, views, noise - projection.residuals(noise)
        )

    found: list[Symptom] = []
    dependent = dependence()
    for turn in range(1 + _ROUNDS):
        if turn == 0:
            rival = mean.offset_rival(errors, projection)
        else:
            least = CLEAR / 2 if _sure(found) else -math.inf
            rival = mean.best_rival(
                errors, views, projection, least, interactions=INTERACTION not in allowed
            )
        if (
            dependent
            and dependent.evidence > CLEAR
            and rival
            and rival.merit < dependent.divergence
        ):
            rival = None  # dependent rows wander, and any curve will follow them
        if rival is None and turn:
            break
        if rival is None:
            continue
        if turn and rival.evidence <= CLEAR / 2 and _sure(found):
            break  # it would never be reported, and measuring it takes all rows
        symptom = mean.mean_symptom(case, rival, rows)
        if symptom and all((s.view, s.pattern) != (symptom.view, symptom.pattern) for s in found):
            found.append(symptom)
        if turn and rival.evidence <= CLEAR:
            break
        projection = projection.with_columns(rival.basis)
        errors = projection.residuals(errors)
        dependent = dependence() if rival.evidence > CLEAR else dependent
    found = mean.with_wrong_rate(case, _scaled(found, case, rows))
    curved = bool(_sure(found))

    own = [s for s in residuals.symptoms() if s.evidence > CLEAR]
    if curved and own and np.mean(errors**2) - 1 < (np.mean(before**2) - 1) / 2:
        own = []  # the wrong mean accounts for most of the extra variance
    others = [dependent] if dependent else []
    if own:
        # Excess zeros explain the overdispersion that comes with them, so they lead.
        top = 1.01 * max(s.divergence for s in own)
        found += [replace(s, divergence=top) if s.pattern == NON_NORMALITY else s for s in own]
    elif dependent and dependent.evidence > 2 * CLEAR:
        pass  # dependent rows bunch, which looks like unequal spread and an odd shape
    elif residuals.errors is None or not curved:
        # Normal scores tie the spread to the mean: with a wrong mean, their shape says nothing.
        errors = errors if source is residuals.values else residuals.values[rows]
        more, errors = spread_and_shape(
            case, errors, views, rows, CLEAR / 2 if curved else -math.inf
        )
        others += more
    found += _scaled(others, case, rows)
    if NON_NORMALITY not in allowed and (piled := spread.piled_symptom(case)):
        top = 1.01 * max((s.divergence for s in found), default=0)
        found = [s for s in found if s.pattern != NON_NORMALITY]
        found.append(replace(piled, divergence=max(top, piled.divergence)))
    left = np.zeros(case.fit.n)
    left[rows] = errors / _robust_sd(errors)
    return found, left


def spread_and_shape(
    case: Case, errors: Floats, views: Sequence[View], rows: Ints, least: float
) -> tuple[list[Symptom], Floats]:
    """Those with over `least` evidence; and the errors, with any unequal spread divided out."""
    residuals, allowed, found = case.residuals, case.residuals.allowed, []
    if residuals.scale and DISPERSION not in allowed:
        found.append(spread.dispersion_symptom(case, errors))
    for _ in range(_ROUNDS):
        if (unequal := spread.spread_symptom(case, errors, views, rows, least)) is None:
            break
        symptom, ratio = unequal
        if HETEROSKEDASTICITY not in allowed and all(s.view != symptom.view for s in found):
            found.append(symptom)
        if symptom.evidence <= CLEAR:
            break
        errors, least = errors / ratio, max(least, CLEAR / 2)
    if NON_NORMALITY not in allowed and (shape := spread.shape_symptom(case, errors, rows, least)):
        found.append(shape)
    return found, errors


def _robust_sd(errors: Floats) -> float:
    """The median absolute error, scaled to be the SD of normal ones."""
    return float(1.4826 * np.median(np.abs(errors)) + 1e-200)


def _scaled(found: list[Symptom], case: Case, rows: Ints) -> list[Symptom]:
    """From a sample's divergence to that of all rows."""
    return [replace(s, divergence=s.divergence * case.fit.n / len(rows)) for s in found]
