"""A spread that changes along a view."""

import math

import numpy as np

from pytest_autovi.arrays import Floats, Mask, centred, rms, winsorised
from pytest_autovi.facts import Fact
from pytest_autovi.faults import transforms
from pytest_autovi.faults.fault import Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.faults.trends import Trend, leading_trends
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import HETEROSKEDASTICITY, SPREAD_AND_SHAPE
from pytest_autovi.views.bins import kernel_smoothed
from pytest_autovi.views.view import View
from pytest_autovi.wording import number


def tests(lineup: LineupRows, null: NullModel) -> tuple[()]:
    """The network is the test of the spread."""
    return ()


def explain(left: Leftover) -> Explanation | None:
    """Where unequal spread is allowed it is still divided out, or it would pass for heavy tails."""
    if left.allowed >= SPREAD_AND_SHAPE:
        return None
    sizes = np.abs(winsorised(centred(left.values)))
    sizes /= sizes.mean() + 1e-200
    if not (trends := leading_trends(left.views, sizes, pooled=True)):
        return None
    (k, trend), n = trends[0], len(sizes)
    view = left.views[k]
    # A fitted spread can dip towards zero at an end, where the data's own doesn't.
    local = (kernel_smoothed(view.sums(sizes), view.totals) + 1) / (view.totals + 1)
    sds: Floats = np.maximum(1 + trend.curve, local / 2)[view.bins]
    gain = n * (math.log(rms(sds)) - float(np.log(sds).mean()))

    def taken_out() -> Leftover:
        prepared, symptom = left.prepared, None
        if HETEROSKEDASTICITY not in left.allowed:
            effect, inside = _described(prepared, prepared.views[k], trend)
            symptom = Symptom(
                HETEROSKEDASTICITY,
                max(gain - trend.df / 2, 0),
                effect,
                _remedy(left),
                view.name,
                inside=inside,
            )
        return left.after(symptom, values=left.values / sds, sds=left.sds * sds)

    search = math.log(len(left.views))
    # An allowed spread goes first, since what it would explain is no fault.
    bic = math.inf if HETEROSKEDASTICITY in left.allowed else gain - trend.df * math.log(n) / 2
    return Explanation(trend.evidence - search, bic - search, taken_out)


def _described(prepared: PreparedFit, view: View, trend: Trend) -> tuple[Fact, Mask]:
    """Also gives the rows where the spread is widest."""
    runs, resid, measured = [trend.extreme(sign) for sign in (1, -1)], prepared.plotted, []
    if trend.degree == 0 and not view.is_factor:  # one bin, beside all on its larger side
        sign = 0 if trend.curve[trend.peak] > 0 else 1
        is_left = view.totals[: trend.peak].sum() > view.totals[trend.peak + 1 :].sum()
        runs[1 - sign] = (0, trend.peak - 1) if is_left else (trend.peak + 1, len(view.totals) - 1)
    for sign, run in zip((1, -1), runs, strict=True):
        by = sign * centred(np.abs(resid)) if view.is_factor else None
        region, inside = view.region(*run, by)
        measured.append((rms(centred(resid[inside & prepared.kept])), region, inside))
    (wide, widest, inside), (narrow, narrowest, _) = sorted(measured, key=lambda part: -part[0])
    times = f" about {number(wide / narrow, 2)}x" if narrow else ""
    change = f"varies{times}"
    if trend.degree == 1 and widest.low is not None and narrowest.low is not None:
        way = "left to right" if widest.low > narrowest.low else "right to left"
        change = f"grows{times} from {way}"
    effect = Fact(
        "spread",
        f"spread {change}: the {{unit}}s' SD is {{narrow:2}} {{narrowest:where}}, and "
        "{wide:2} {widest:where}",
        wide=wide,
        widest=widest,
        narrow=narrow,
        narrowest=narrowest,
        unit=prepared.residuals.unit,
    )
    return effect, inside


def _remedy(left: Leftover) -> Fact:
    prepared, weigh = left.prepared, "weights (WLS), or cov_type='HC3'"
    if prepared.has_family:
        return Fact("other_variance", "other weights, or another family")
    if not prepared.is_least_squares:
        return transforms.ANY_TRANSFORM
    if power := transforms.of_outcome(prepared, left.rows):
        return Fact("weigh", "{power:say}, " + weigh, power=power)
    return Fact("weigh", weigh)
