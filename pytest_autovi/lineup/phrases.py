"""Trends in plain words, with their sizes, and what to try next."""

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.variables import FITTED
from pytest_autovi.lineup.trends import Trend
from pytest_autovi.lineup.views import View
from pytest_autovi.options import BIAS, NON_LINEARITY
from pytest_autovi.wording import number, printable

RECALIBRATE = "recalibrating or retraining the model"


def off_by(error: float) -> str:
    """`error` is observed minus predicted."""
    return f"{number(abs(error))} too {'low' if error > 0 else 'high'}"


def has_slope(view: View, fit: Fit) -> bool:
    """Whether residuals rise or fall with x, as they can't if x was fitted."""
    x = view.x - view.x.mean()
    products = x / np.abs(x).max() * fit.resid
    return bool(abs(products.sum()) > 3 * np.sqrt(products @ products))


def mean_trend(trend: Trend, fit: Fit) -> tuple[str, str, str]:
    """The pattern, description and advice for a trend in the residuals' mean."""
    view = trend.view
    errors = view.means(fit.y - fit.fitted)
    curve = (trend.smoother @ errors)[trend.core]
    swing, name = number(np.ptp(curve)), printable(view.name)
    in_model = view.name in fit.X and not (fit.origin.in_sample and has_slope(view, fit))
    if view.name == FITTED:
        bend = "a transformed outcome such as its log, a squared term, or an interaction"
        if not fit.origin.in_sample:
            bend = "a more flexible model, or recalibrating this one"
        elif fit.origin.family != "normal":
            bend = "another link, a squared term, or an interaction"
        level = RECALIBRATE
    elif fit.origin.in_sample or not in_model:
        bend = f"a squared or spline term for {name}"
        level = (
            f"a term that gives {name} more freedom" if in_model else f"adding {name} to the model"
        )
    else:
        bend = level = f"a model that follows {name} more closely"

    if trend.degree == 1 and not (in_model and fit.origin.in_sample):
        way = "rise" if curve[-1] > curve[0] else "fall"
        return BIAS, f"residuals {way} steadily, by {swing} from left to right", level
    if trend.degree == 0:
        where = view.where(trend.peak, trend.peak)
        text = f"predictions are {off_by(errors[trend.peak])} {where}"
        return (BIAS, text, level) if view.is_factor else (NON_LINEARITY, text, bend)
    weighed = trend.curve * np.sqrt(view.canvas.totals)
    sides = np.sign(weighed[np.abs(weighed) > np.abs(weighed).max() / 5])
    crossings = np.count_nonzero(np.diff(sides))
    if trend.degree <= 2 or crossings == 2:
        up = sides[0] > 0 if crossings == 2 else curve[0] + curve[-1] > curve.max() + curve.min()
        way = "upward" if up else "downward"
        return NON_LINEARITY, f"residuals bend {way} at both ends, by about {swing}", bend
    if trend.degree == 3:
        return NON_LINEARITY, f"residuals follow an S-curve, about {swing} high", bend
    where = view.where(trend.peak, trend.peak)
    text = f"residuals rise and fall by about {swing}, most clearly {where}"
    return NON_LINEARITY, text, bend.replace("squared or ", "")


def spread_trend(trend: Trend, ratio: Floats, sd: float | None) -> str:
    """`ratio` is each column's relative spread; `sd` their typical SD, if in the data's units."""
    columns = np.flatnonzero(trend.core)
    ratio = ratio[columns]
    times = f"about {number(ratio.max() / ratio.min(), 2)}x"
    size = f" (SD {number(sd * ratio.min(), 2)} to {number(sd * ratio.max(), 2)})" if sd else ""
    if trend.degree == 1:
        way = "left to right" if ratio[-1] > ratio[0] else "right to left"
        return f"spread grows {times} from {way}{size}"
    if trend.degree == 2:
        ends = ratio[0] + ratio[-1] > ratio.max() + ratio.min()
        way = "the middle to the ends" if ends else "the ends to the middle"
        return f"spread grows {times} from {way}{size}"
    widest = int(columns[((ratio - 1) * np.sqrt(trend.view.canvas.totals[columns])).argmax()])
    return f"spread varies {times}{size}, and is widest {trend.view.where(widest, widest)}"
