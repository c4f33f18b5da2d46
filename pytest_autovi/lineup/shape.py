"""Departures from the normal shape: outliers, skew, and heavy or light tails."""

import math

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.fit import Symptom
from pytest_autovi.lineup.trends import surprise
from pytest_autovi.options import NON_NORMALITY
from pytest_autovi.vision.outliers import outlier_divergence, reach
from pytest_autovi.vision.raster import ROW_SHARES, ROWS, rows_of
from pytest_autovi.vision.reading import centred, unit_scale
from pytest_autovi.wording import counted, number, percent

# Outliers that hold this share of the squared error matter, however few they are.
_GROSS_SHARE = 0.01

# Mean |z| over its root mean square, for normal noise, and the SD of that ratio times root n.
_GEARY, _GEARY_SD = math.sqrt(2 / math.pi), 0.2123

# When unequal spread is allowed, what is left of it after smoothing looks like heavy tails. So
# tails may be this much heavier on Geary's ratio (about a t with 6 df), and outliers this many
# times larger, before they count.
_TAIL_SLACK = 0.06
_OUTLIER_SLACK = 1.6


def shape_symptom(errors: Floats, plain: Floats | None, *, slack: bool = False) -> Symptom:
    """`errors` have had any curve and unequal spread taken out. `plain` is in the data's units."""
    z = unit_scale(centred(errors))
    n, size = len(z), np.abs(z)
    clipped = z.clip(-3, 3)
    odd = clipped * (clipped * clipped - 2.9)
    skew = float(odd.sum() / math.sqrt(odd @ odd + 1))
    gap = float(size.mean()) - _GEARY
    tails = (gap if gap > 0 else min(gap + slack * _TAIL_SLACK, 0)) * math.sqrt(n) / _GEARY_SD
    extreme = float(outlier_divergence(z[None] / (_OUTLIER_SLACK if slack else 1))[0])

    counts = np.bincount(rows_of(z), minlength=ROWS) + 1e-9
    deviance = 2 * float(counts @ np.log(counts / (n * ROW_SHARES)))
    evidence = max(
        surprise(skew**2 + tails**2, 2), extreme, (not slack) * surprise(deviance, ROWS - 3)
    )
    divergence = max((deviance - ROWS) / 2, evidence)

    far = size > max(reach(n, 0.01), 3.5) * (_OUTLIER_SLACK if slack else 1)
    share = float(size[far] @ size[far]) / n
    at_least = "moderate" if share >= _GROSS_SHARE else "weak"
    bulk = unit_scale(centred(z[~far]))
    lopsided = float(np.mean(bulk * bulk * bulk))
    if far.any() and abs(lopsided) < 0.5:
        worst = int(size.argmax())
        amount = f" ({number(plain[worst])})" if plain is not None else ""
        text = (
            f"{counted(int(far.sum()), 'outlier')} with {percent(share)} of the squared error; the "
            f"largest is {number(size[worst] / (z[~far].std() or 1), 2)} SD out{amount}"
        )
        advice = "a look at those rows, which may be errors in the data"
    elif far.any() or skew**2 > max(tails**2, 6):
        low, middle, high = np.quantile(z if plain is None else plain, [0.01, 0.5, 0.99])
        text = (
            f"residuals are skewed to the {'right' if lopsided > 0 else 'left'}: the outer 1% lie "
            f"{number(high - middle, 2)} above the median and {number(middle - low, 2)} below"
        )
        advice = "a transformed outcome, or another family"
        if plain is not None and lopsided > 0:
            advice = "a transformed outcome such as its log, or a GLM such as gamma"
    elif tails < 0:
        text = f"heavy tails: {percent(float((size > 2.576).mean()))} of rows lie where 1% should"
        advice = "a look at the largest residuals, or a transformed outcome"
    else:
        middle = percent(float((size < 0.6745).mean()))
        text = (
            f"residuals are flat or lumpy, not bell-shaped: {middle} lie where the middle 50% "
            "should"
        )
        advice = "a missing category, or a model for an outcome that is bounded or discrete"
    return Symptom(NON_NORMALITY, evidence, divergence, text, advice, at_least=at_least)
