"""Which kind of dependence the rows show, and how strong it is."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, centred, unit_scale, winsorised
from pytest_autovi.detectors.dependence import Dependence
from pytest_autovi.diagnosis.case import MOST_ROWS_NAMED, Case
from pytest_autovi.diagnosis.trends import CLEAR
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.findings import POINTS
from pytest_autovi.patterns import DEPENDENCE, MODERATE, WEAK
from pytest_autovi.views.arrangement import Arrangement
from pytest_autovi.views.view import View

# Even a faint correlation matters to a fit, if large groups make its variances this much too small.
_DESIGN_EFFECT = 2.0
_LAGS_DRAWN, _GROUPS_DRAWN = 40, 60


def dependence_symptom(
    case: Case, errors: Floats, arrangement: Arrangement, views: Sequence[View], noise: Floats
) -> Symptom | None:
    """`noise` is as for `Dependence`. Figures are of the model's own residuals, on all rows."""
    if not all(np.ptp(winsorised(centred(values))) for values in (errors, case.plotted)):
        return None
    detector = Dependence(arrangement, views, noise)
    z, n, found = detector.standardised(errors[None]), len(errors), []
    for key, test in detector.tests.items():
        sums, taken = test.sums(z), detector.taken[key]
        evidence = max(float(e[0]) for e in test.evidence(sums, taken))
        if key[0] == "serial":
            correlations = ((sums[0, 1:] + taken[1:]) / (sums[0, 0] + taken[0])).clip(-0.99, 0.99)
            gains = -n * np.log1p(-(correlations**2)) / 2
            gains[1:] -= math.log(test.lags)
            gain, detail = float(gains.max()), int(gains.argmax()) + 1
        elif key[0] == "far":
            gain, detail = float(sums[0, 0]) / 2 - math.log(test.count), 0
        elif key[0] == "neighbours":
            nearby = test.links.T @ z[0]
            gain, detail = (
                -n * math.log1p(-min(float(z[0] @ unit_scale(nearby) / n) ** 2, 0.99)) / 3,
                0,
            )
        else:
            share, df = min(float(sums[0, 0]) / n, 0.999), max(test.count - float(taken[0]), 0.5)
            ratio = max(share * n / df, 1)
            within = (1 - share) * n / max(n - df, 1)
            gain, detail = -(df * math.log(ratio) + (n - df) * math.log(min(within, 1))) / 2, 0
        found.append((min(gain, 3 * evidence + n * (evidence > 10)), evidence, key, detail))
    if not found:
        return None
    gain, evidence, key, lag = max(found)
    effect, picture, design_effect = _measured(case, key, lag)
    if key[0] == "far":
        effect, remedy = _far_group(case), Fact("look_at_rows")
        evidence -= math.log(len(found))
        return Symptom(
            DEPENDENCE, evidence, gain, effect, remedy, key[1], MODERATE, effect.rows, picture
        )
    remedy = Fact(
        "for_dependence",
        kind=key[0],
        name=case.arrangement.groups_name if key[0] == "slopes" else key[1],
        lag=lag,
        slope=_varying_slope(detector, errors, arrangement),
        held_out=case.fit.held_out,
        is_normal=case.residuals.errors is None,
    )
    severity = MODERATE if design_effect > _DESIGN_EFFECT and not case.fit.held_out else WEAK
    evidence -= math.log(len(found))
    view = case.arrangement.groups_name if key[0] == "slopes" else key[1]
    return Symptom(DEPENDENCE, evidence, gain, effect, remedy, view, severity, picture=picture)


def _far_group(case: Case) -> Fact:
    groups, fit = case.arrangement.groups, case.fit
    assert groups is not None
    standing = np.bincount(groups, centred(case.plotted)) / np.sqrt(np.bincount(groups))
    rows = np.flatnonzero(groups == np.abs(standing).argmax())
    return Fact(
        "far_group",
        name=case.arrangement.groups_name,
        count=len(rows),
        rows=fit.rows.as_given(rows[:MOST_ROWS_NAMED]),
        error=float((fit.outcome - fit.fitted)[rows].mean()),
    )


def _varying_slope(detector: Dependence, errors: Floats, arrangement: Arrangement) -> str | None:
    """The column whose slope differs most between groups, once their levels are taken out."""
    if arrangement.groups is None:
        return None
    groups = arrangement.groups
    within = errors - (np.bincount(groups, errors) / np.bincount(groups))[groups]
    z = detector.standardised(within[None]) * math.sqrt(1 - (groups.max() + 1) / len(groups))
    found = [
        (float(test.evidence(test.sums(z), detector.taken[key])[0][0]), key[1])
        for key, test in detector.tests.items()
        if key[0] == "slopes"
    ]
    evidence, name = max(found, default=(0, None))
    return name if evidence > CLEAR + 2 else None


def _measured(case: Case, key: tuple[str, str], lag: int) -> tuple[Fact, Fact, float]:
    """The effect, its picture, and the factor by which it swells the variance of a mean."""
    kind, name = key
    resid, arrangement = centred(case.plotted), case.arrangement
    resid = resid if not len(case.aside) else winsorised(resid)
    test: Any = Dependence(arrangement, case.views, np.zeros((1, len(resid)))).tests.get(key)
    if kind == "serial":
        sums = test.sums(resid[None])[0]
        correlations = sums[1:] / sums[0]
        drawn: Any = slice(max(_LAGS_DRAWN, lag + 2))
        picture = Fact(
            "correlogram", values=correlations[drawn], pairs=test.pairs[drawn], name=name
        )
        return (
            Fact("serial", lag=lag, correlation=float(correlations[lag - 1]), name=name),
            picture,
            1,
        )
    if arrangement.coords is not None and name == "coords":
        links = (
            Dependence(arrangement, (), np.zeros((1, len(resid)))).tests["neighbours", name].links
        )
        moran = float(resid @ (links @ resid) / links.sum() / resid.var())
        drawn = case.order[:: -(-len(resid) // POINTS)]
        picture = Fact("map", coords=arrangement.coords[drawn], values=resid[drawn], n=len(resid))
        return Fact("spatial", correlation=moran), picture, 1

    cells = test.cells
    sizes = np.bincount(cells) * 1.0
    if kind == "slopes":
        columns = {view.name: view.variable.values for view in case.views}
        x = np.nan_to_num(np.asarray(columns.get(name, arrangement.time)))
        x = x - (np.bincount(cells, x) / sizes)[cells]
        weights: Floats = np.bincount(cells, x * x)
        used = (weights > 1e-9 * weights.max()) & (sizes > 1)
        effects = np.bincount(cells, x * resid)[used] / weights[used]
        low, high = np.quantile(effects, [0.1, 0.9]).tolist()
        effect = Fact("slopes", name=name, groups=arrangement.groups_name, low=low, high=high)
        design_effect = 1.0
    else:
        weights, used, sums = sizes, sizes > 1, np.bincount(cells, resid)
        effects = (sums / sizes)[used]
        pairs = float(sizes @ (sizes - 1))
        correlation = float((sums @ sums - resid @ resid) / pairs / resid.var())
        effect = Fact("clustered", name=name, correlation=correlation, count=len(sizes))
        design_effect = 1 + correlation * pairs / len(resid)
    ranks = np.linspace(0, len(effects) - 1, min(len(effects), _GROUPS_DRAWN)).round()
    drawn = np.argsort(effects)[ranks.astype(np.intp)]
    errors = (resid.std() / np.sqrt(weights[used]))[drawn]
    slope = name if kind == "slopes" else None
    picture = Fact(
        "groups",
        values=effects[drawn],
        errors=errors,
        count=len(effects),
        slope=slope,
        unit=case.residuals.unit,
    )
    return effect, picture, design_effect
