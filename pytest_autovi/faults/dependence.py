"""Rows that err together: in time, in groups, or in space."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints, centred, unit_scale, winsorised
from pytest_autovi.data.columns import MOST_ROWS_NAMED
from pytest_autovi.detectors.correlations import Dependence
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults.fault import CLEAR, Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.outliers import LOOK_AT_ROWS
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.findings import POINTS
from pytest_autovi.lineup.lineup import LINEUP, Lineup
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import ALLOWABLE, BIAS, DEPENDENCE, MODERATE, OUTLIERS, WEAK
from pytest_autovi.reports.figures.colours import MUTED, NULL, REAL
from pytest_autovi.reports.figures.style import legend, remark, style
from pytest_autovi.views.arrangement import Arrangement
from pytest_autovi.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Even a faint correlation matters to a fit, if large groups make its variances this much too small.
_DESIGN_EFFECT = 2.0
_NEIGHBOUR_ROWS = 16_000  # plenty to show any dependence that matters
_LAGS_DRAWN, _GROUPS_DRAWN = 40, 60

# Dependent rows wander and bunch, and so mimic any other pattern.
_ECHOES = {*ALLOWABLE, BIAS} - {OUTLIERS}


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Lineup]:
    prepared, sample, real = lineup.prepared, lineup.sample, lineup.real
    if not prepared.arrangement or DEPENDENCE in prepared.residuals.allowed:
        return
    if lineup.is_sampled:
        rows = prepared.arrangement.neighbours_sample(prepared.order, _NEIGHBOUR_ROWS)
        sample, _ = lineup.sample_of(rows)
        real = sample.projection.residuals(lineup.z[sample.rows])
    noise = lineup.noise.signs(LINEUP, len(real))
    views = [view.take(sample.rows) for view in prepared.views[:LINEUP]]
    fitted = noise - sample.projection.residuals(noise)
    detector = Dependence(prepared.arrangement.take(sample.rows), views, fitted)
    if detector.tests:
        yield Lineup(real, partial(null(sample).draw, lineup.noise), [detector])


def explain(left: Leftover) -> Explanation | None:
    prepared, errors, n = left.prepared, left.errors, len(left.rows)
    if not prepared.arrangement or DEPENDENCE in left.allowed:
        return None
    if not all(np.ptp(winsorised(centred(values))) for values in (errors, prepared.plotted)):
        return None
    arrangement, noise = prepared.arrangement.take(left.rows), Noise(0, errors).normal(LINEUP, n)
    detector = Dependence(arrangement, left.views, noise - left.projection.residuals(noise))
    z, found = detector.standardised(errors[None]), []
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
        found.append((gain if evidence > CLEAR else min(gain, evidence), evidence, key, detail))
    if not found:
        return None
    gain, evidence, key, lag = max(found)

    def taken_out() -> Leftover:
        effect, picture, design_effect = _measured(prepared, key, lag)
        kind, view = key[0], prepared.arrangement.groups_name if key[0] == "slopes" else key[1]
        about: Ints | tuple[()] = ()
        if kind == "far":
            effect, about = _far_group(prepared)
            remedy, severity, rows = LOOK_AT_ROWS, MODERATE, effect.rows
        else:
            remedy = _remedy(
                prepared, kind, view, lag, _varying_slope(detector, errors, arrangement)
            )
            matters = design_effect > _DESIGN_EFFECT and not prepared.fit.held_out
            severity, rows = MODERATE if matters else WEAK, ()
        symptom = Symptom(
            DEPENDENCE, gain, effect, remedy, view, severity, rows, picture, about=about
        )
        return left.after(symptom, _ECHOES)

    return Explanation(evidence - math.log(len(found)), gain, taken_out)


def _remedy(prepared: PreparedFit, kind: str, name: str, lag: int, slope: str | None) -> Fact:
    is_serial, is_spatial = kind == "serial", kind in ("neighbours", "tiles")
    has_cov_type = prepared.is_least_squares
    if prepared.fit.held_out:
        what = "the location" if is_spatial else "{name:name}"
        what = "the last error or outcome at lag {lag}" if is_serial else what
        text = f"giving the model {what} as a feature"
    elif is_spatial:
        text = "a smooth term in the coordinates, or standard errors clustered by area"
    elif prepared.residuals.errors is not None:
        text = "cov_type='HAC'" if is_serial else "GEE by {name:name}, or cov_type='cluster'"
    elif is_serial:
        term = "an AR term" if lag == 1 else "an AR or seasonal term at lag {lag}"
        text = f"{term} (SARIMAX or AutoReg)" + (", or cov_type='HAC'" if has_cov_type else "")
    else:
        also = " and a random slope for {slope:name}" if slope else ""
        text = f"a random intercept{also} by {{name:name}} (MixedLM)"
        text += ", or cov_type='cluster'" if has_cov_type else ""
    return Fact("for_dependence", text, name=name, lag=lag, slope=slope)


def _step(arrangement: Arrangement) -> tuple[float, str]:
    """The usual time from one row to the next, and its unit."""
    assert arrangement.time is not None
    step = float(np.median(np.diff(np.unique(arrangement.time))))
    if not arrangement.is_dated:
        return step, f"in {printable(arrangement.time_name, 40)}"
    return (step, "in days") if step >= 1 else (24 * step, "in hours")


def _far_group(prepared: PreparedFit) -> tuple[Fact, Ints]:
    groups, fit = prepared.arrangement.groups, prepared.fit
    assert groups is not None
    standing = np.bincount(groups, centred(prepared.plotted)) / np.sqrt(np.bincount(groups))
    rows = np.flatnonzero(groups == np.abs(standing).argmax())
    effect = Fact(
        "far_group",
        "one group is far from the others: its {count:rows}, at {rows:at}, have a mean error of "
        "{error:+n}",
        name=prepared.arrangement.groups_name,
        count=len(rows),
        rows=fit.rows.as_given(rows[:MOST_ROWS_NAMED]),
        error=float((fit.outcome - fit.fitted)[rows].mean()),
    )
    return effect, rows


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
    return name if evidence > 2 * CLEAR else None


def _measured(prepared: PreparedFit, key: tuple[str, str], lag: int) -> tuple[Fact, Picture, float]:
    """The effect, its picture, and the factor by which it swells the variance of a mean."""
    kind, name = key
    resid, arrangement = centred(prepared.plotted), prepared.arrangement
    resid = resid if not len(prepared.aside) else winsorised(resid)
    test: Any = Dependence(arrangement, prepared.views, np.zeros((1, len(resid)))).tests.get(key)
    if kind == "serial":
        sums = test.sums(resid[None])[0]
        correlations = sums[1:] / sums[0]
        drawn: Any = slice(max(_LAGS_DRAWN, lag + 2))
        step, unit = _step(arrangement)
        picture = Picture(
            correlogram,
            is_apart=True,
            values=correlations[drawn],
            pairs=test.pairs[drawn],
            step=step,
            unit=unit,
        )
        text = "residuals have a serial correlation of {correlation:.2f} at lag {lag}"
        text += " ({gap:n} {unit})" if step != 1 or arrangement.is_dated else ""
        correlation = float(correlations[lag - 1])
        return (
            Fact("serial", text, lag=lag, correlation=correlation, gap=lag * step, unit=unit),
            picture,
            1,
        )
    if arrangement.coords is not None and name == "coords":
        links = (
            Dependence(arrangement, (), np.zeros((1, len(resid)))).tests["neighbours", name].links
        )
        moran = float(resid @ (links @ resid) / links.sum() / resid.var())
        drawn = prepared.order[:: -(-len(resid) // POINTS)]
        picture = Picture(
            on_map,
            is_apart=True,
            coords=arrangement.coords[drawn],
            values=resid[drawn],
            n=len(resid),
        )
        text = "neighbouring residuals have a correlation of {correlation:.2f} (Moran's I)"
        return Fact("spatial", text, correlation=moran), picture, 1

    cells = test.cells
    sizes = np.bincount(cells) * 1.0
    if kind == "slopes":
        columns = {view.name: view.variable.values for view in prepared.views}
        x = np.nan_to_num(np.asarray(columns.get(name, arrangement.time)))
        x = x - (np.bincount(cells, x) / sizes)[cells]
        weights: Floats = np.bincount(cells, x * x)
        used = (weights > 1e-9 * weights.max()) & (sizes > 1)
        effects = np.bincount(cells, x * resid)[used] / weights[used]
        low, high = np.quantile(effects, [0.1, 0.9]).tolist()
        text = (
            "the slope of {name:name} differs by {groups:name}: in 8 groups of 10 the residuals' "
            "own slope is {low:2} to {high:2}"
        )
        effect = Fact("slopes", text, name=name, groups=arrangement.groups_name, low=low, high=high)
        design_effect = 1.0
    else:
        weights, used, sums = sizes, sizes > 1, np.bincount(cells, resid)
        effects = (sums / sizes)[used]
        pairs = float(sizes @ (sizes - 1))
        correlation = float((sums @ sums - resid @ resid) / pairs / resid.var())
        text = (
            "residuals with the same {name:name} have a correlation of {correlation:2} "
            "({count:,} groups)"
        )
        effect = Fact("clustered", text, name=name, correlation=correlation, count=len(sizes))
        design_effect = 1 + correlation * pairs / len(resid)
    ranks = np.linspace(0, len(effects) - 1, min(len(effects), _GROUPS_DRAWN)).round()
    drawn = np.argsort(effects)[ranks.astype(np.intp)]
    errors = (resid.std() / np.sqrt(weights[used]))[drawn]
    slope = name if kind == "slopes" else None
    picture = Picture(
        by_group,
        is_apart=True,
        values=effects[drawn],
        errors=errors,
        count=len(effects),
        slope=slope,
        unit=prepared.residuals.unit,
    )
    return effect, picture, design_effect


def correlogram(ax: Axes, plot: Picture) -> None:
    style(ax, "Correlogram", f"lag {plot.unit}", "autocorrelation")
    lags, half = np.arange(1, len(plot.values) + 1), 1.96 * np.sqrt(plot.pairs) / plot.pairs[0]
    ax.fill_between(
        plot.step * np.r_[0.5, lags, lags[-1] + 0.5],
        -np.r_[half[0], half, half[-1]],
        np.r_[half[0], half, half[-1]],
        color=NULL,
        alpha=0.3,
        lw=0,
        label="independent rows, 95%",
    )
    ax.bar(plot.step * lags, plot.values, 0.6 * plot.step, color=REAL, label="residuals")
    ax.axhline(0, color=MUTED, linewidth=0.8)
    legend(ax)


def by_group(ax: Axes, plot: Picture) -> None:
    what = (
        f"mean {plot.unit}"
        if plot.slope is None
        else f"residuals' slope in {printable(plot.slope, 20)}"
    )
    style(ax, "Groups", "groups, in order", what)
    places = np.arange(len(plot.values))
    ax.vlines(
        places,
        -1.96 * plot.errors,
        1.96 * plot.errors,
        color=NULL,
        alpha=0.35,
        lw=min(9, 200 / len(places)),
        label="independent rows, 95%",
    )
    ax.plot(places, plot.values, "D", color=REAL, ms=5, mec="white", label="each group")
    ax.axhline(0, color=MUTED, linewidth=0.8)
    ax.set_xticks([])
    legend(ax)
    if len(places) < plot.count:
        remark(ax, f"{len(places)} of {plot.count:,} groups")


def on_map(ax: Axes, plot: Picture) -> None:
    style(ax, "Residuals in space", "first coordinate", "second coordinate")
    sizes = 4 + 40 * (np.abs(plot.values) / (np.quantile(np.abs(plot.values), 0.95) or 1)).clip(
        0, 1.5
    )
    for side, colour, marker, label in (
        (plot.values > 0, REAL, "^", "above"),
        (plot.values <= 0, NULL, "v", "below"),
    ):
        ax.scatter(
            plot.coords[side, 0],
            plot.coords[side, 1],
            s=sizes[side],
            c=colour,
            marker=marker,
            lw=0,
            alpha=0.75,
            label=f"{label} the prediction",
        )
    legend(ax)
    if len(sizes) < plot.n:
        remark(ax, f"{len(sizes):,} of {plot.n:,} rows")
