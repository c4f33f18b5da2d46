"""Has a change made the model worse?

Sizes are in the data's units, not relative to the noise, so that a better model, whose old flaws
stand out more against less noise, still passes.
"""

import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.baselines.baseline import Baseline
from pytest_autovi.baselines.comparison import SIZE_MARGIN, Comparison
from pytest_autovi.baselines.pair import Pair
from pytest_autovi.baselines.tally import Table
from pytest_autovi.fits.fit import Symptom
from pytest_autovi.lineup.phrases import off_by
from pytest_autovi.lineup.result import Result
from pytest_autovi.lineup.severity import MODERATE_ERROR
from pytest_autovi.options import (
    BIAS,
    DISPERSION,
    HETEROSKEDASTICITY,
    NO_WORSE_OPTIONS,
    NON_LINEARITY,
    Options,
)
from pytest_autovi.wording import number

# A pattern's root mean square must grow by this share of the baseline's RMSE before it matters.
_PATTERN_MARGIN = 0.15
_STRONG_MARGINS = 3

# Growth must also be this many standard errors. The lineup has already held the level.
_SURE = 2.0

_ADVICE = "undoing the change, or accepting it with --autovi-update"


@dataclass(frozen=True)
class Growth:
    before: float
    after: float
    z: float
    margin: float

    @property
    def severity(self) -> str:
        margins = (self.after - self.before) / self.margin
        return "weak" if margins < 1 else "moderate" if margins < _STRONG_MARGINS else "strong"

    @property
    def is_improvement(self) -> bool:
        return self.z < -_SURE and self.before - self.after > self.margin

    def symptom(self, pattern: str, text: str, view: str | None) -> Symptom:
        text = text.format(f"from {number(self.before)} to {number(self.after)}")
        return Symptom(
            pattern,
            self.z**2 / 2,
            self.after**2 - self.before**2,
            text,
            _ADVICE,
            view,
            self.severity,
        )


def check_no_worse(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    baseline: Baseline | str | os.PathLike[str],
    **options: Any,
) -> Result:
    """Test whether a pattern in the errors, or their size, has grown since the baseline.

    Growth fails only beyond both sampling noise and a practical margin; an improvement passes.
    `X` and `y` must be held out, since training rows reward overfitting. The options are those
    of `check`, less `extra` and `boot_draws`.
    """
    comparison = Comparison.of(
        model, X, y, baseline, Options.of(options, NO_WORSE_OPTIONS), frozen=False
    )
    stored, today, pairs = comparison.stored, comparison.today, comparison.pairs
    margin = _PATTERN_MARGIN * stored.rmse
    rate_margin = MODERATE_ERROR * stored.mean_outcome if stored.never_negative else 0

    noise = ((stored.kurtosis - 1) / stored.rows + (today.kurtosis - 1) / today.rows) / 4
    z = math.log(max(today.rmse, 1e-100) / stored.rmse) / math.sqrt(max(noise, 1e-12))
    size = Growth(stored.rmse, today.rmse, z, (SIZE_MARGIN - 1) * stored.rmse)
    curves = {
        p.name: _growth(
            _systematic(p.before), _systematic(p.after), min(margin, rate_margin or margin)
        )
        for p in pairs
    }
    fans = {
        p.name: _growth(
            _uneven(p.before, stored.kurtosis), _uneven(p.after, today.kurtosis), margin
        )
        for p in pairs
        # Taking a curve or noise away can uncover a fan that was there all along.
        if today.rmse > 0.95 * stored.rmse and not stored.binary
    }
    outliers = comparison.outliers()

    def symptoms() -> list[Symptom]:
        found = list(outliers)
        pair = max(pairs, key=lambda p: curves[p.name].z)
        if (curve := curves[pair.name]).z > _SURE:
            found.append(curve.symptom(*_named(pair), pair.name))
        explained = (
            0 if curve.z <= _SURE or curve.severity == "weak" else curve.after**2 - curve.before**2
        )
        if size.z > _SURE and explained < (size.after**2 - size.before**2) / 2:
            found.append(
                size.symptom(
                    DISPERSION, f"the RMSE grew {{}} ({number(size.after / size.before)}x)", None
                )
            )
        elif fans and (fan := fans[name := max(fans, key=lambda k: fans[k].z)]).z > _SURE:
            found.append(
                fan.symptom(HETEROSKEDASTICITY, "the unevenness of the errors' SD grew {}", name)
            )
        return found

    shown = {
        name: (curve.z > 0, size.z > 0 or (name in fans and fans[name].z > 0))
        for name, curve in curves.items()
    }
    notes: tuple[str, ...] = ()
    better = next((g for g in (size, *curves.values()) if g.is_improvement), None)
    if better and all(s.at_least == "weak" for s in symptoms()):
        notes = (
            f"Better than the baseline: {'the RMSE' if better is size else 'the systematic error'} "
            f"fell from {number(better.before)} to {number(better.after)}. The baseline can be "
            "tightened with --autovi-update.",
        )
    # Blunter predictions can be as well calibrated as sharp ones, and then only the RMSE shows it.
    grown = size.severity != "weak" and DISPERSION not in comparison.options.allow
    unplotted = max([grown * size.z**2 / 2, *(s.surprise for s in outliers)])
    return comparison.judge(
        "no-worse",
        symptoms,
        spread_in=lambda pair: True,
        shown=shown,
        unplotted=unplotted,
        notes=notes,
    )


def _mean_square(table: Table, values: Floats, variance: Floats) -> tuple[float, float]:
    """The mean square of a value for each bin, less its noise; and the variance of that.

    `variance` is that of one row's part in the value.
    """
    rows = table.rows
    shares, noise = rows / rows.sum(), variance / np.maximum(rows, 1)
    squares = values**2 - noise
    return float(shares @ squares), float(shares**2 @ (4 * squares.clip(0) * noise + 2 * noise**2))


def _systematic(table: Table) -> tuple[float, float]:
    return _mean_square(
        table, table.error, np.where(table.rows > 1, table.variance, table.means[1])
    )


def _uneven(table: Table, kurtosis: float) -> tuple[float, float]:
    sd = np.sqrt(table.variance)
    typical = np.average(sd, weights=table.rows)
    return _mean_square(
        table, sd - typical, np.maximum(sd, typical) ** 2 * max(kurtosis - 1, 0) / 4
    )


def _growth(before: tuple[float, float], after: tuple[float, float], margin: float) -> Growth:
    z = (after[0] - before[0]) / math.sqrt(before[1] + after[1] + 1e-300)
    return Growth(math.sqrt(max(before[0], 0)), math.sqrt(max(after[0], 0)), min(z, 1e6), margin)


def _named(pair: Pair) -> tuple[str, str]:
    """The pattern, and a description with a place for its growth."""
    totals, change = pair.view.canvas.totals, pair.shift[0]
    now = pair.placed(pair.after.error)
    mean = float(np.average(change, weights=totals))
    if mean**2 > np.average(change**2, weights=totals) / 2:
        overall = float(np.average(pair.after.error, weights=pair.after.rows))
        return BIAS, f"the systematic error grew {{}}: predictions are {off_by(overall)} on average"
    worst = int((np.abs(now) * np.sqrt(totals)).argmax())
    where = pair.where(worst, worst).replace("{", "{{").replace("}", "}}")
    text = f"the systematic error grew {{}}: predictions are {off_by(now[worst])} {where}"
    place = np.arange(len(totals)) - np.average(np.arange(len(totals)), weights=totals)
    tilted = (totals @ (place * now)) ** 2 > 0.8 * (totals @ place**2) * (totals @ now**2)
    return BIAS if pair.view.is_factor or tilted else NON_LINEARITY, text
