"""Does a frozen model still make the errors that it made?"""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines.baseline import Baseline
from pytest_autovi.baselines.comparison import Comparison
from pytest_autovi.baselines.pair import Pair
from pytest_autovi.baselines.tally import BAND_CENTRES
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Symptom
from pytest_autovi.fits.variables import FITTED
from pytest_autovi.lineup.diagnosis import CLEAR, SIDE_EFFECT
from pytest_autovi.lineup.phrases import RECALIBRATE, off_by
from pytest_autovi.lineup.result import Finding, Result
from pytest_autovi.lineup.severity import severity_of_divergence, wrong_rate
from pytest_autovi.lineup.trends import Trend, best_trend, surprise
from pytest_autovi.options import (
    BIAS,
    DISPERSION,
    DRIFT_OPTIONS,
    HETEROSKEDASTICITY,
    NON_LINEARITY,
    Options,
)
from pytest_autovi.wording import number, percent, printable

INPUT_SHIFT = "input shift"

_MOSTLY = 0.5

# By chance, two rows fall outside the range for each baseline's worth of rows, and seldom this
# many. Past that, their mean and their spread may be this many of the baseline's SDs.
_CHANCE_STRAYS = 10
_STRAY_BIAS, _STRAY_SPREAD = 0.5, 2.0

_WORTH_A_NOTE = 0.1  # the customary line between a stable and a shifted population
_LOOK_UPSTREAM = "a look at what changed in the data, then retraining"


def check_drift(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    baseline: Baseline | str | os.PathLike[str],
    **options: Any,
) -> Result:
    """Test whether errors on new rows differ from the baseline's at the same predictions.

    `model` is anything that `check` takes, or an iterable of `from_predictions` batches. The
    options are those of `check`, less `extra` and `boot_draws`. Inputs that move are reported,
    and fail only if one's population stability index is over `max_input_shift`.
    """
    settings = Options.of(options, DRIFT_OPTIONS)
    comparison = Comparison.of(model, X, y, baseline, settings, frozen=True)
    stored, today = comparison.stored, comparison.today

    # Rare levels aren't named, so new ones show only as a surplus in the bin that pools them.
    outside = {name: count / today.rows for name, count in today.outside.items()}
    for name, axis in today.axes.items():
        if axis.levels and not outside[name]:
            surplus = (
                today.inputs[name][-1] / today.rows - stored.tables[name].rows[-1] / stored.rows
            )
            outside[name] = max(float(surplus), 0.0)
    worst = max(outside, key=outside.__getitem__)
    if outside[worst] > _MOSTLY:
        raise CannotCheck(
            f"{percent(outside[worst])} of today's rows are outside the baseline's range of "
            f"{'predictions' if worst == FITTED else repr(worst)}, so it has no errors to compare "
            "theirs with. Check the data's units and categories, or make a new baseline."
        )
    outside_share = max(today.rows_outside / today.rows, outside[worst])
    shifts = {
        name: stability_index(stored.tables[name].rows, rows) for name, rows in today.inputs.items()
    }
    ranked = sorted(shifts, key=lambda name: -shifts[name])
    listed = ", ".join(f"{printable(name)} {shifts[name]:.2f}" for name in ranked[:5])
    moved = "Inputs moved" if shifts[ranked[0]] > _WORTH_A_NOTE else "Inputs are stable"
    note = (
        f"{moved} (stability index: {listed}); {percent(outside_share)} of rows are outside the "
        "baseline's range."
    )

    unplotted = comparison.outliers() + _strays(comparison)
    result = comparison.judge(
        "drift",
        lambda: _symptoms(comparison, unplotted),
        # Spread at a feature's level also moves with the other inputs, so it isn't compared.
        spread_in=lambda pair: pair.name == FITTED,
        unplotted=max((s.surprise for s in unplotted), default=0.0),
        notes=(note,),
    )
    limit = math.inf if settings.max_input_shift is None else settings.max_input_shift
    gated = tuple(
        Finding(
            INPUT_SHIFT,
            name,
            "strong",
            f"its stability index is {shifts[name]:.2f}, over the limit of {limit:g}",
            _LOOK_UPSTREAM,
        )
        for name in ranked
        if shifts[name] > limit
    )
    return replace(
        result,
        passed=result.passed and not gated,
        findings=result.findings + gated,
        input_shift=shifts,
        outside_share=outside_share,
    )


def stability_index(before: Ints, after: Ints) -> float:
    """The population stability index of two sets of bin counts."""
    used = (before + after) > 0
    p, q = ((rows[used] + 0.5) / (rows[used] + 0.5).sum() for rows in (before, after))
    return float((q - p) @ np.log(q / p))


def _strays(comparison: Comparison) -> list[Symptom]:
    """Predictions outside the baseline's range have no like, so are held to looser bounds.

    A few always fall outside by chance, where a flawed model is at its worst. Those must be grossly
    wrong to count. More than a few must keep near the errors of the baseline's end bins.
    """
    stored, today = comparison.stored, comparison.today
    bands, count = today.stray_bands, int(today.stray_bands.sum())
    gross = int(bands[0] + bands[-1])
    if gross >= max(count / 2, today.rows / 1000, 5):
        text = f"{gross:,} predictions lie outside the baseline's range and are over 6 SD off"
        return [Symptom(BIAS, 10.0 * gross, 10.0 * gross, text, _LOOK_UPSTREAM, FITTED, "moderate")]
    if count < max(20, today.rows * _CHANCE_STRAYS / stored.rows):
        return []
    ends = stored.tables[FITTED].counts[[0, -2]]
    usual = max(1.0, math.sqrt((ends @ BAND_CENTRES**2 / ends.sum(axis=1).clip(1)).max()))
    mean, square = bands @ BAND_CENTRES / count, bands @ BAND_CENTRES**2 / count
    noise = 3 * math.sqrt(square / count + 1 / stored.rows)
    if abs(mean) - noise > _STRAY_BIAS * usual:
        pattern, words = BIAS, f"{number(abs(mean), 2)} SD too {'low' if mean > 0 else 'high'}"
    elif math.sqrt(square) - noise > _STRAY_SPREAD * usual:
        pattern, words = DISPERSION, f"{number(math.sqrt(square), 2)}x as far off as usual"
    else:
        return []
    text = f"{count:,} predictions lie outside the baseline's range and are {words}"
    size = float(count * square)
    found = Symptom(pattern, size, size, text, _LOOK_UPSTREAM, FITTED, "moderate")
    return [] if pattern in comparison.options.allow else [found]


def _symptoms(comparison: Comparison, unplotted: list[Symptom]) -> list[Symptom]:
    pairs, n = comparison.pairs, comparison.effective_rows
    lead = pairs[0]
    totals = lead.view.canvas.totals
    change = float(np.average(lead.shift[0], weights=totals))
    text = f"predictions are {off_by(change)} on average, compared with the baseline"
    found = [_overall(lead, 0, BIAS, text, RECALIBRATE)]
    if trend := _trend(pairs, 0):
        found.append(_moved(trend, next(p for p in pairs if p.view is trend.view)))
    if not comparison.stored.binary and lead.name == FITTED:
        sds = [
            math.sqrt(np.average(lead.placed(t.variance), weights=totals))
            for t in (lead.before, lead.after)
        ]
        text = (
            f"errors are {number(sds[1] / max(sds[0], 1e-100), 2)}x as spread as in the baseline "
            f"(SD {number(sds[0])} to {number(sds[1])})"
        )
        found.append(_overall(lead, 1, DISPERSION, text, _LOOK_UPSTREAM))
        if trend := _trend([lead], 1):
            before, after = (
                math.sqrt(lead.placed(t.variance)[trend.peak]) for t in (lead.before, lead.after)
            )
            text = (
                f"spread changed unevenly: SD {number(before)} to {number(after)} "
                f"{lead.where(trend.peak, trend.peak)}"
            )
            found.append(
                Symptom(
                    HETEROSKEDASTICITY,
                    trend.surprise,
                    _divergence(trend),
                    text,
                    _LOOK_UPSTREAM,
                    FITTED,
                )
            )
    found = [
        replace(s, at_least=severity_of_divergence(s.divergence, n))
        for s in found
        if s.pattern not in comparison.options.allow
    ]
    if comparison.stored.never_negative:
        found = _with_wrong_rate(found, pairs)
    found += unplotted
    sure = [s for s in found if s.surprise > CLEAR] or [max(found, key=lambda s: s.surprise)]
    most = max(
        s.divergence
        for s in sure
        if s.at_least != "weak" or all(t.at_least == "weak" for t in sure)
    )
    return [s for s in sure if s.divergence >= 2 * SIDE_EFFECT * most]


def _overall(pair: Pair, channel: int, pattern: str, text: str, advice: str) -> Symptom:
    canvas = pair.view.canvas
    chi2 = float(pair.observed[channel, 0] @ np.sqrt(canvas.totals)) ** 2 / canvas.n
    return Symptom(pattern, surprise(chi2, 1), max(chi2 - 1, 0) / 2, text, advice, pair.name)


def _trend(pairs: list[Pair], channel: int) -> Trend | None:
    totals = [pair.view.canvas.totals for pair in pairs]
    sums = [pair.observed[channel, 0] * np.sqrt(t) for pair, t in zip(pairs, totals, strict=True)]
    return best_trend([pair.view for pair in pairs], sums, totals, np.ones(len(pairs)))


def _divergence(trend: Trend) -> float:
    totals = trend.view.canvas.totals
    curve: Floats = trend.curve - np.average(trend.curve, weights=totals)
    return trend.reliable * float(totals @ curve**2) / 2


def _moved(trend: Trend, pair: Pair) -> Symptom:
    change = pair.shift[0]
    filled = np.flatnonzero(pair.view.canvas.totals)
    if trend.degree == 1:
        left, right = (trend.smoother @ change)[filled[[0, -1]]]
        text = (
            f"errors have tilted: predictions are now {off_by(left)} at the left and "
            f"{off_by(right)} at the right"
        )
    else:
        # The run of columns around the peak that moved at least half as far.
        alike = change[filled] * np.sign(change[trend.peak]) > abs(change[trend.peak]) / 2
        first = last = int(np.searchsorted(filled, trend.peak))
        while not pair.view.is_factor and first > 0 and alike[first - 1]:
            first -= 1
        while not pair.view.is_factor and last + 1 < len(filled) and alike[last + 1]:
            last += 1
        run = filled[first : last + 1]
        moved = float(np.average(change[run], weights=pair.view.canvas.totals[run]))
        text = (
            f"predictions are {off_by(moved)} {pair.where(run[0], run[-1])}, compared with the "
            "baseline"
        )
    pattern = NON_LINEARITY if trend.degree == 2 and pair.name == FITTED else BIAS
    return Symptom(pattern, trend.surprise, _divergence(trend), text, _LOOK_UPSTREAM, pair.name)


def _with_wrong_rate(found: list[Symptom], pairs: list[Pair]) -> list[Symptom]:
    """For counts, shares and amounts: a mean that moved by a large share of itself matters."""
    runs = []
    for pair in pairs:
        totals, (change, variance) = pair.view.canvas.totals, pair.shift
        usual = totals * pair.placed(pair.before.means[2])
        if run := wrong_rate(
            totals, usual, totals * change, totals * variance, ordered=not pair.view.is_factor
        ):
            inside = slice(run[1], run[2] + 1)
            share = float((totals * change)[inside].sum() / usual[inside].sum())
            whole = totals[inside].sum() > 0.999 * totals.sum()
            runs.append((run[0], run[3], share, "overall" if whole else pair.where(run[1], run[2])))
    if not runs:
        return found
    z, severity, share, where = max(runs)
    lead = max((s for s in found if s.pattern in (BIAS, NON_LINEARITY)), key=lambda s: s.surprise)
    text = (
        f"{lead.description}; outcomes are {percent(abs(share))} "
        f"{'higher' if share > 0 else 'lower'} {where}"
    )
    raised = replace(lead, description=text, surprise=max(lead.surprise, z**2 / 2))
    if lead.at_least != "strong":
        raised = replace(raised, at_least=severity)
    return [raised if s is lead else s for s in found]
