"""Whether anything spoils the coefficients that the user will report.

The question has tests of its own. A curve in a confounder can bias a coefficient long before it
shows in a plot, and a glaring fan can leave it sound.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import gammaincc, stdtr

from pytest_autovi.arrays import Floats, Ints, centred, unit_scale
from pytest_autovi.data.columns import FITTED, Variable
from pytest_autovi.facts import Fact
from pytest_autovi.faults import costs, mean
from pytest_autovi.faults.fault import Symptom
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.findings import Cost
from pytest_autovi.fits.estimates import Estimates, columns_of_coefficient
from pytest_autovi.lineup.severity import severity_past
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import (
    BIAS,
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    INTERACTION,
    NON_LINEARITY,
    OF_THE_MEAN,
    OUTLIERS,
    WEAK,
)
from pytest_autovi.views.arrangement import Arrangement
from pytest_autovi.views.order import even_sample
from pytest_autovi.views.view import View

# Either of these brings a 95% interval's coverage down to about 90%.
_BIAS_MARGIN = 0.5  # in standard errors
_ERROR_MARGIN = 0.2  # the share by which a standard error is too small

_MOST_CELLS = 30_000_000  # rows times columns, past which the rows are sampled
_ROWS_PER_KNOT, _MOST_KNOTS, _MOST_PRODUCTS = 25, 8, 30
_REPEATS = 0.98  # the share of a term's variance past which another column only repeats it

Blocks = dict[tuple[str, ...], Floats]  # columns to add, by the views that they are of


@dataclass(frozen=True)
class Harm:
    p_value: float
    symptom: Symptom  # whose severity is that of the harm
    cause: Symptom | None = None  # the fault behind it, among those that the plots showed


def judged(
    prepared: PreparedFit,
    places: list[int],
    symptoms: Sequence[Symptom],
    p_of_plots: float,
    tested: Arrangement,
    allow: frozenset[str],
) -> list[Harm]:
    """Each way in which the coefficients could be spoiled, with p allowing for their number.

    `tested` is the arrangement whose dependence the stated standard errors must bear.
    """
    fit = prepared.fit
    assert fit.design is not None
    most = _MOST_CELLS // (fit.design.matrix.shape[1] + 4 * len(prepared.views) + _MOST_PRODUCTS)
    rows = even_sample(prepared.order[prepared.kept[prepared.order]], most)
    estimates = Estimates.of(fit, rows)
    estimates = estimates if len(rows) == fit.n else estimates.refitted()
    harms = [
        harm
        for blocks in _mendings(prepared, estimates, places, symptoms)
        for harm in _biased(prepared, estimates, places, symptoms, blocks)
    ]
    # Even robust errors are held to each row's, since some weights make them too small.
    by_row = HETEROSKEDASTICITY not in allow and DEPENDENCE not in fit.allow
    ways: list[Ints | None] = [None] if by_row else []
    ways += costs.clusters_of(tested, rows)
    harms += _too_narrow(prepared, estimates, places, symptoms, tested, ways)
    harms = [replace(harm, p_value=min(harm.p_value * len(harms), 1)) for harm in harms]
    seen = (Harm(p_of_plots, _as_harm(s, prepared, places), s) for s in symptoms)
    return harms + [harm for harm in seen if harm.symptom.severity != WEAK]


def _own_columns(estimates: Estimates, places: list[int]) -> set[str]:
    return {name for k in places for name in columns_of_coefficient(estimates.names[k])}


def _as_harm(symptom: Symptom, prepared: PreparedFit, places: list[int]) -> Symptom:
    """Outliers harm a coefficient that they move. And no one coefficient describes a column whose
    own effect is curved, or depends on another."""
    fit, estimates = prepared.fit, Estimates.of(prepared.fit)
    if symptom.pattern in OF_THE_MEAN:
        is_own = {*symptom.views} & {None, *_own_columns(estimates, places)}
        return symptom if is_own else replace(symptom, severity=WEAK)
    if not len(symptom.about):
        return replace(symptom, severity=WEAK)
    rest = Estimates.of(fit, np.delete(np.arange(fit.n), symptom.about)).refitted()
    change, stated = (rest.values - estimates.values)[places], estimates.stated_errors()[places]
    # A move within the other rows' own interval is no more than chance.
    is_beyond = np.abs(change) > costs.Z_95 * np.linalg.norm(rest.scores(places), axis=0)
    sizes = np.abs(change) / stated * is_beyond
    k = int(sizes.argmax())
    moved = costs.movement(estimates, places[k], float(change[k]), float(stated[k]))
    cost = costs.moved_by_rows("them" if len(symptom.about) > 1 else "it", moved)
    return replace(symptom, severity=severity_past(sizes[k], _BIAS_MARGIN), cost=cost)


def _biased(
    prepared: PreparedFit,
    estimates: Estimates,
    places: list[int],
    symptoms: Sequence[Symptom],
    blocks: Blocks,
) -> Iterator[Harm]:
    """Hausman's (1978) test, of the fit against one with more columns."""
    mended = estimates.refitted(np.hstack([*blocks.values()]))
    ways = costs.clusters_of(prepared.arrangement, estimates.rows)
    apart = estimates.scores(places) - mended.scores(places)
    apart = costs.cluster_sums(apart, ways[0] if ways else None)
    stated = estimates.stated_errors() * math.sqrt(len(estimates.rows) / prepared.fit.n)
    for k, squares in zip(places, np.square(apart).T + 1e-100, strict=True):
        change = float(mended.values[k] - estimates.values[k])
        df = min(3 * squares.sum() ** 2 / (squares @ squares), len(squares) - 1)
        p_value = 2 * float(stdtr(df, -abs(change) / math.sqrt(squares.sum())))
        moved = costs.movement(estimates, k, change, float(stated[k]))
        text = (
            "mending the mean moves the coefficient of {term:name} from {before:n} to {after:n} "
            "(its standard error is {error:2})"
        )
        severity = severity_past(abs(change) / stated[k], _BIAS_MARGIN)
        culprit = next(iter(blocks))
        if severity != WEAK and len(blocks) > 1:
            alone = {view: estimates.refitted(block).values[k] for view, block in blocks.items()}
            culprit = max(alone, key=lambda view: alone[view] * change)
        cause = next((s for s in symptoms if {*_blamed(s)} == {*culprit}), None)
        symptom = cause or _unseen_term(prepared, culprit, estimates.names[k])
        cost = Cost("mean", text, **moved)
        yield Harm(p_value, replace(symptom, severity=severity, cost=cost), cause)


def _blamed(symptom: Symptom) -> tuple[str | None, ...]:
    return symptom.views if symptom.pattern in OF_THE_MEAN else ()


def _unseen_term(prepared: PreparedFit, names: tuple[str, ...], term: str) -> Symptom:
    text = "the model misses part of the effect of {name:name}, and gives that part to {term:name}"
    effect = Fact("confounded", text, name=":".join(names), term=term)
    if len(names) > 1:
        remedy = Fact(
            "product", "a term for {first:name}:{second:name}", first=names[0], second=names[1]
        )
        return Symptom(INTERACTION, 0, effect, remedy, names[0])
    if names[0] not in prepared.fit.X:
        remedy = Fact("add_column", "adding {name:name} to the model", name=names[0])
        return Symptom(BIAS, 0, effect, remedy, names[0])
    view = next(view for view in prepared.views if view.name == names[0])
    remedy = mean.remedy(prepared, view, prepared.order[:0], curved=True)
    return Symptom(NON_LINEARITY, 0, effect, remedy, view.name)


def _mendings(
    prepared: PreparedFit, estimates: Estimates, places: list[int], symptoms: Sequence[Symptom]
) -> Iterator[Blocks]:
    """Ways to mend the mean: the columns that it lacks, a curve in each column, and products."""
    rows, own = estimates.rows, {FITTED, *_own_columns(estimates, places)}
    by = prepared.arrangement
    time = [] if by.time is None else [View.of(by.time_name, Variable(by.time))]
    views = {
        view.name: view.take(rows) for view in (*time, *prepared.views) if view.name not in own
    }
    seen = [_blamed(symptom) for symptom in symptoms]
    lines = {name: _basis(view, -1) for name, view in views.items()}
    curves: Blocks = {}
    for name, view in views.items():
        knots = len(rows) // (_ROWS_PER_KNOT * (1 if (name,) in seen else 2 * len(views)))
        curves[name,] = _basis(view, min(knots, _MOST_KNOTS if (name,) in seen else 3))
    products: Blocks = {}
    room = min(len(rows) // _ROWS_PER_KNOT, _MOST_PRODUCTS)
    pairs = combinations((name for name in views if name in prepared.fit.X), 2)
    for a, b in sorted(pairs, key=lambda pair: pair not in seen and pair[::-1] not in seen):
        if (width := lines[a].shape[1] * lines[b].shape[1]) <= room:
            products[a, b] = (lines[a][:, :, None] * lines[b][:, None]).reshape(len(rows), -1)
            room -= width

    terms = centred(estimates.design.matrix[:, places].T)

    def repeats_a_term(block: Floats) -> bool:
        left = Design(centred(block.T).T).projection().residuals(terms)
        return bool((np.square(left).sum(1) < (1 - _REPEATS) * np.square(terms).sum(1)).any())

    lacking: Blocks = {(name,): line for name, line in lines.items() if name not in prepared.fit.X}
    for blocks in (lacking, curves, products):
        if kept := {key: block for key, block in blocks.items() if not repeats_a_term(block)}:
            yield kept


def _basis(view: View, knots: int) -> Floats:
    """A factor's dummies; or a parabola with hinges, which for -1 knots is only a line."""
    x = view.variable.values
    if view.is_factor:
        return np.asarray((view.bins[:, None] == np.flatnonzero(view.totals)) * 1.0)
    missing = np.isnan(x)
    x = unit_scale(centred(np.where(missing, np.nanmean(x), x)))
    if knots < 0:
        return x[:, None]
    hinges = (x[:, None] - np.quantile(x, np.linspace(0, 1, knots + 2)[1:-1])).clip(0)
    return np.column_stack([x, x**2, hinges, missing])


def _too_narrow(
    prepared: PreparedFit,
    estimates: Estimates,
    places: list[int],
    symptoms: Sequence[Symptom],
    tested: Arrangement,
    ways: Sequence[Ints | None],
) -> Iterator[Harm]:
    """Robust standard errors against the stated ones: by each way's clusters, or by row."""
    scores, stated = estimates.scores(places), estimates.stated_errors()[places]
    shares = np.square(estimates.design.influence(places))
    sizes = np.square(estimates.errors) / (1 - estimates.leverage)
    for way in ways:
        squares, weights = (
            np.square(costs.cluster_sums(scores, way)),
            costs.cluster_sums(shares, way),
        )
        for column, k in enumerate(places):
            ratio = float(squares[:, column].sum() / stated[column] ** 2)
            p_value = _p_of_ratio(ratio, weights[:, column], sizes if way is None else None)
            term, factor = estimates.names[k], math.sqrt(ratio)
            patterns = (DISPERSION, HETEROSKEDASTICITY, OUTLIERS) if way is None else (DEPENDENCE,)
            cause = next((s for s in symptoms if s.pattern in patterns), None)
            symptom = cause or _unseen_spread(prepared, term, None if way is None else tested)
            cost = costs.wrong_error(term, factor, clustered=way is not None)
            severity = severity_past(factor - 1, _ERROR_MARGIN)
            yield Harm(p_value, replace(symptom, severity=severity, cost=cost), cause)


def _p_of_ratio(ratio: float, weights: Floats, sizes: Floats | None) -> float:
    """Of a weighted mean of squared errors, were they drawn at random from `sizes`, or were they
    those of normal errors. It is taken as a gamma with the same three moments."""
    weights, second, third = weights / weights.sum(), 2.0, 8.0
    if sizes is not None:
        about = sizes / sizes.mean() - 1
        second, third = float(np.mean(about**2)) + 1e-12, max(float(np.mean(about**3)), 1e-6)
    variance, skew = second * (weights @ weights), third * np.sum(weights**3)
    scale = skew / (2 * variance)
    shape = variance / scale**2
    return float(gammaincc(shape, max(shape + (ratio - 1) / scale, 0)))


def _unseen_spread(prepared: PreparedFit, term: str, by: Arrangement | None) -> Symptom:
    if by is not None:
        name = by.groups_name if by.groups is not None else by.time_name
        effect = Fact("of_term", "rows that err together decide {term:name}", term=term)
        remedy = Fact("for_dependence", "clustered or HAC standard errors")
        return Symptom(DEPENDENCE, 0, effect, remedy, name if by.coords is None else "coords")
    text = "the rows that decide {term:name} vary more than the model says"
    views = (view.name for view in prepared.views if view.name in columns_of_coefficient(term))
    remedy = Fact("weigh", "robust standard errors (cov_type='HC3'), with no freq_weights")
    return Symptom(
        HETEROSKEDASTICITY, 0, Fact("of_term", text, term=term), remedy, next(views, None)
    )
