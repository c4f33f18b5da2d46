"""More spread than the model states, or less."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from pytest_autovi.arrays import Floats, chi2_evidence, score_evidence
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults.fault import Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.fits.counts import Counts
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import DISPERSION, HETEROSKEDASTICITY, SPREAD_AND_SHAPE
from pytest_autovi.reports.figures.colours import NULL, REAL
from pytest_autovi.reports.figures.style import legend, style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS, _ROWS_DRAWN = 30, 5000
_WIDER = {
    "poisson": "a negative binomial family, or an exposure or predictor that is missing",
    "negative binomial": "a larger alpha, or NegativeBinomial, which estimates it",
    "binomial": "a quasi-binomial fit, with scale=fit.pearson_chi2 / fit.df_resid",
    "zero-modified": "negative binomial counts, in place of Poisson ones",
}


class Overdispersion(Detector):
    """The sum of squares of residuals that should have a variance of 1, as in Pearson's test."""

    name = "the test of overdispersion"
    weights = (1.0,)

    def __init__(self, df: int) -> None:
        self._df = df

    def score(self, plots: Floats) -> Floats:
        return np.asarray(chi2_evidence(np.square(plots).sum(axis=1), self._df)[None])


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Detector | Lineup]:
    residuals, sample = lineup.prepared.residuals, lineup.sample
    if residuals.scale and DISPERSION not in residuals.allowed:
        yield Overdispersion(len(sample.rows) - sample.projection.rank)
    elif found := _stating_spread(residuals.counts, lineup.prepared.allowed):
        yield lineup.score_test(found.excess_variance, Overdispersion.name)


def _stating_spread(found: Counts | None, allowed: frozenset[str]) -> Counts | None:
    is_claimed = found and found.family.states_spread
    return found if is_claimed and not allowed & {DISPERSION, HETEROSKEDASTICITY} else None


def explain(left: Leftover) -> Explanation | None:
    prepared, n = left.prepared, len(left.rows)
    found = _stating_spread(
        prepared.residuals.counts, prepared.allowed | left.allowed & {DISPERSION}
    )
    picture = None
    if found and min(found.variance_ratio, found.pearson_ratio) > 1:
        variance, evidence = found.variance_ratio, float(score_evidence(found.excess_variance))
        text = "overdispersion: the variance is {ratio:2}x what the model says"
        effect = Fact("overdispersion", text, ratio=found.pearson_ratio)
        remedy = Fact("wider_family", _WIDER[found.family.name])
        picture = found
    elif prepared.residuals.scale and DISPERSION not in left.allowed:
        variance = max(float(left.values.var()) * n / (n - left.projection.rank), 1e-12)
        sd = float(prepared.plotted[prepared.kept].std())
        evidence = n * (variance - 1 - math.log(variance)) / 2 * ((sd > 1) == (variance > 1))
        text = "{way}dispersion: the normal scores have an SD of {sd:2}, not 1"
        effect = Fact("dispersion", text, way="over" if sd > 1 else "under", sd=sd)
        quasi = "a model with less spread, such as a quasi-likelihood fit (scale='X2')"
        remedy = Fact("other_spread", "a model with more spread" if sd > 1 else quasi)
    else:
        return None
    # The smaller of KL's two directions, so that a curve which brings this spread gains more.
    divergence = n * (abs(math.log(variance)) + min(variance, 1 / variance) - 1) / 2

    def taken_out() -> Leftover:
        symptom = Symptom(DISPERSION, divergence, effect, remedy, picture=histogram(picture))
        return left.after(symptom, {DISPERSION, *(SPREAD_AND_SHAPE if picture else ())})

    return Explanation(evidence, divergence, taken_out)


def histogram(found: Counts | None) -> Picture | None:
    """How many rows have each count, beside how many should. The last bar is open-ended."""
    if found is None:
        return None
    observed = np.rint(found.y * found.weights)
    top = max(np.quantile(observed, 0.98), 2)
    width = int(top) // _MOST_BARS + 1
    starts = np.arange(0, top + width + 1, width)
    rows = np.argsort(found.mu)[:: -(-len(observed) // _ROWS_DRAWN)]
    family, mu, weights = found.family.take(rows), found.mu[rows], found.weights[rows]
    at_least = [1, *(family.above(k - 1, mu, weights).mean() for k in starts[1:]), 0]
    return Picture(
        counts,
        starts=starts,
        observed=np.histogram(observed, np.r_[starts, np.inf])[0],
        expected=-np.diff(at_least) * len(observed),
    )


def counts(ax: Axes, plot: Picture) -> None:
    style(ax, "Counts", "count (the last bar holds all above)", "rows")
    width = 0.8 * plot.starts[1]
    ax.bar(plot.starts, plot.observed, width, color=REAL, alpha=0.75, label="observed")
    ax.plot(plot.starts, plot.expected.clip(0), "o-", color=NULL, ms=3.5, label="the model")
    legend(ax)
