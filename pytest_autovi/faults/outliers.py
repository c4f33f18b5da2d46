"""A few rows that the rest contradict. A raster can't show them, since it clips at six SDs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pytest_autovi.arrays import Floats, Ints, centred, normal_evidence, rms
from pytest_autovi.data.columns import MOST_ROWS_NAMED
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.detectors.tails import has_gap, largest_first, wild_rows
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults.fault import CLEAR, Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.faults.trimmed import Trimmed
from pytest_autovi.findings import POINTS
from pytest_autovi.fits.errors import is_amount
from pytest_autovi.fits.fit import Fit
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.nulls.amounts import Ratios
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import (
    ALLOWABLE,
    BIAS,
    MODERATE,
    OUTLIERS,
    SPREAD_AND_SHAPE,
    WEAK,
)
from pytest_autovi.reports.figures.colours import REAL
from pytest_autovi.reports.figures.style import legend, points, remark, style
from pytest_autovi.views.order import even_sample
from pytest_autovi.vision.plots import Shown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GROSS_SHARE = 0.01  # outliers matter if they hold this share of the squared error, however few
_MASKING_LEVERAGE = 0.2  # a row with less can't pull the fit far enough to hide
_TILTED = 0.5  # SDs by which outliers move the other residuals, past which nothing else can be told
_MOST_SHARE = 0.15  # of rows that can be called outliers
_NORMAL_MEDIAN_SIZE = 1.4826  # an SD, over the median size of normal noise
_MANY_EVENTS = 5
_ROWS_LABELLED = 6


class LargestResidual(Detector):
    """For normal errors: the largest studentised residual."""

    name = "the test of the largest residual"
    weights = (0.04,)

    def __init__(self, leverage: Floats, df: int | None) -> None:
        """`df` is that of the plots' own scale, or None if the scale is known."""
        self._inflation, self._df = (1 - leverage).clip(1e-4) ** -0.5, df

    def score(self, plots: Floats) -> Floats:
        largest, n = np.abs(plots * self._inflation).max(axis=1), plots.shape[1]
        if self._df:  # the row swells the scale that it is measured by
            share = np.square(largest, dtype=np.float64) / n
            largest = np.sqrt((1.5 - self._df) * np.log1p(-share.clip(0, 1 - 1e-6)))
        return _of_largest(largest, n)[None]

    def score_every_row(self, resid: Floats) -> Floats:
        return _of_largest(np.array([max(resid.max(), -resid.min())]), len(resid))


def _of_largest(z: Floats, n: int) -> Floats:
    return np.asarray(normal_evidence(z) - math.log(2 * n))


class WildRows(Detector):
    """For errors of any shape. A resampled null would hold the wild row too, so this test has its
    own p-value, and a "plot" is its -log."""

    name = "the test of wild rows"
    weights = (0.8,)

    def score(self, plots: Floats) -> Floats:
        return plots.T


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Detector | Lineup]:
    prepared, sample = lineup.prepared, lineup.sample
    if OUTLIERS in prepared.residuals.allowed:
        return
    if lineup.shown is Shown.EVERYTHING:
        is_estimated = prepared.residuals.scale is None and not lineup.is_sampled
        df = len(sample.rows) - sample.projection.rank if is_estimated else None
        yield LargestResidual(sample.projection.leverage, df)
        return
    # A trimmed fit is made only where some row stands apart, or could be hiding.
    masking = sample.projection.leverage.max() > _MASKING_LEVERAGE or len(lineup.lone_rows)
    sizes = largest_first(lineup.z[_suspects(prepared.fit.outcome)] - np.median(lineup.real))
    evidence = 0.0
    if masking or has_gap(sizes):
        evidence = wild(prepared.fit, prepared.trimmed.sizes, np.arange(prepared.fit.n))[1]
    yield Lineup(
        np.array([evidence]),
        lambda count: normal_evidence(lineup.noise.normal(count, 1)),
        [WildRows()],
    )


def explain(left: Leftover) -> Explanation | None:
    """Rows are outliers if no smooth tail would reach them, or no normal one if that is claimed."""
    if OUTLIERS in left.allowed:
        return None
    prepared, n = left.prepared, len(left.rows)
    is_gross = 2 * n < prepared.fit.n and _could_be_gross(prepared.residuals.values)
    if left.least_evidence > 0 and not is_gross and not _could_be_far(left):
        return None
    if is_gross:
        rows, values, trimmed = (
            np.arange(prepared.fit.n),
            prepared.residuals.values,
            prepared.trimmed,
        )
        is_normal = False  # what has been taken out of the sample is still in these
    else:
        rows, values = left.rows, left.values
        trimmed = Trimmed.of(values, left.projection.basis, np.arange(n))
        is_normal = not left.allowed & SPREAD_AND_SHAPE and np.ndim(left.sds) == 0
    far, evidence = wild(prepared.fit, trimmed.sizes, rows)
    is_wild = evidence >= CLEAR
    if is_normal and 0 < len(trimmed.far) <= max(3, _MOST_SHARE * n):
        far = far if is_wild else trimmed.far
        evidence = max(evidence, float(_of_largest(np.abs(trimmed.t[far[0]]), n)))
    elif not is_wild:
        return None
    rest = np.delete(trimmed.resid, far)
    gain = n * math.log(max(values.var() / (rest.var() + 1e-200), 1)) / 2
    # Rows that a tail could reach may be that of any other fault, so they never win on gain.
    is_sample = 2 * len(rows) < prepared.fit.n
    taken_out = partial(_taken_out, left, rows[far], gain, is_sample)
    return Explanation(evidence, gain if is_wild else -math.inf, taken_out, rows[far])


def _could_be_far(left: Leftover) -> bool:
    """Whether a trimmed fit is worth making: some row stands out at all, or could be hiding."""
    sizes = np.abs(left.values)
    z = sizes.max() / (_NORMAL_MEDIAN_SIZE * np.median(sizes) + 1e-200)
    stands_out = _of_largest(z, len(sizes)) > left.least_evidence / 4
    return bool(stands_out or left.projection.leverage.max() > _MASKING_LEVERAGE / 4)


def _could_be_gross(values: Floats) -> bool:
    """Whether the few largest hold enough of the squared error to matter by themselves."""
    squares = values * values
    largest = np.partition(squares, -MOST_ROWS_NAMED)[-MOST_ROWS_NAMED:]
    return bool(largest.sum() - MOST_ROWS_NAMED * largest.min() >= _GROSS_SHARE * squares.sum())


def _suspects(y: Floats) -> Ints:
    """The rows that can be outliers. Beside many that tie, as at 0, the rest judge each other."""
    others = min((np.flatnonzero(y != tie) for tie in (0, np.median(y))), key=len)
    return others if len(others) < 0.7 * len(y) else np.arange(len(y))


def wild(fit: Fit, sizes: Floats, rows: Ints) -> tuple[Ints, float]:
    """Which of some rows no tail through the others would reach, and -log p of that."""
    y, fitted, resid = fit.outcome[rows], fit.fitted[rows], fit.resid[rows]
    among = _suspects(y)
    count, evidence = wild_rows(largest_first(sizes[among]))
    if not count:
        return among[:0], evidence
    far = among[np.argsort(-np.abs(sizes[among]))[:count]]
    is_one_way = np.ptp(np.sign(resid[far])) == 0
    # Rare, large events that bring the errors' total to zero are what the model predicted.
    is_balanced = abs(resid.sum()) < abs(resid[far].sum()) / 2
    if fit.held_out and count >= _MANY_EVENTS and is_one_way and is_balanced:
        return far[:0], 0.0
    are_large = fit.y is not None and is_amount(y) and min(y[far].min(), resid[far].min()) > 0
    if are_large and (ratios := Ratios.of(y, fitted)):  # a skewed amount must stand out in logs too
        in_logs = max(ratios.evidence(y[row], fitted[row], len(y)) for row in far)
        evidence = min(evidence, in_logs + 1)
    return far, evidence


def _taken_out(left: Leftover, rows: Ints, gain: float, is_sample: bool) -> Leftover:
    prepared = left.prepared
    if is_sample and len(prepared.trimmed.far):
        rows = prepared.trimmed.far
    without = Trimmed.without(prepared.residuals.values, prepared.basis, rows)
    sds = without.resid / without.sd
    rows = rows[np.argsort(-np.abs(sds[rows]))]
    effect, resid = _described(prepared, rows, float(abs(sds[rows[0]]))), prepared.plotted
    share = max(
        resid[rows] @ resid[rows] / (resid @ resid), -math.expm1(-2 * gain / len(left.rows))
    )
    severity = MODERATE if share >= _GROSS_SHARE else WEAK
    drawn = np.union1d(even_sample(prepared.order, POINTS), rows[:POINTS])
    picture = Picture(
        outliers,
        fitted=prepared.fit.fitted[drawn],
        sds=sds[drawn],
        marked=np.isin(drawn, rows),
        positions=prepared.fit.rows.positions_given(drawn),
        n=prepared.fit.n,
    )
    symptom = Symptom(
        OUTLIERS, gain, effect, LOOK_AT_ROWS, None, severity, effect.rows, picture, about=rows
    )

    rest = left.without(rows)
    tilt = rms(centred(left.errors[np.isin(left.rows, rest.rows)] - rest.errors))
    echoes = (*ALLOWABLE, BIAS) if tilt > _TILTED * rms(rest.errors) else [OUTLIERS]
    aside = replace(prepared, aside=np.union1d(prepared.aside, rows))
    return replace(rest, found=left.after(symptom).found).after(None, echoes, prepared=aside)


LOOK_AT_ROWS = Fact("look_at_rows", "a look at those rows, which may be errors in the data")


def _described(prepared: PreparedFit, rows: Ints, sds: float) -> Fact:
    fit, is_one = prepared.fit, len(rows) == 1
    some = "1 outlier" if is_one else "{count:,} outliers"
    some += ", the largest" if len(rows) > MOST_ROWS_NAMED else ""
    text = f"{some} at {{rows:at}}; {'it' if is_one else 'the first'} is "
    if fit.y is not None:
        text += "{outcome:n} against a predicted {predicted:n}, and "
    text += "{sds:2} SDs from the other rows' fit"
    return Fact(
        "outliers",
        text,
        count=len(rows),
        rows=fit.rows.as_given(rows[:MOST_ROWS_NAMED]),
        outcome=float(fit.outcome[rows[0]]),
        predicted=float(fit.fitted[rows[0]]),
        sds=sds,
    )


def outliers(ax: Axes, plot: Picture) -> None:
    x, y, marked = plot.fitted, plot.sds, np.flatnonzero(plot.marked)
    style(ax, "Outliers", "prediction", "SDs from the other rows' fit")
    points(ax, x[~plot.marked], y[~plot.marked])
    ax.plot(x[marked], y[marked], "D", color=REAL, ms=6, mec="white", label="outliers, by position")
    for k, row in enumerate(marked[np.argsort(-np.abs(y[marked]))][:_ROWS_LABELLED]):
        ax.annotate(
            str(plot.positions[row]),
            (x[row], y[row]),
            (6 if k % 2 else -6, 0),
            textcoords="offset points",
            ha="left" if k % 2 else "right",
            va="center",
            fontsize=8.5,
            color=REAL,
        )
    if np.abs(y).max() > 50:
        ax.set_yscale("symlog", linthresh=5)
    ax.margins(0.08)
    legend(ax)
    if len(x) < plot.n:
        remark(ax, f"{len(x):,} of {plot.n:,} rows, with the outliers")
