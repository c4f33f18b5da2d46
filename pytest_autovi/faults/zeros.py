"""More zeros than a count model gives, or than its overdispersion would."""

import math
from collections.abc import Iterator

import numpy as np

from pytest_autovi.arrays import Floats, score_evidence
from pytest_autovi.facts import Fact
from pytest_autovi.faults import dispersion
from pytest_autovi.faults.fault import CLEAR, Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.fits.counts import Counts
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import DISPERSION, NON_NORMALITY, SPREAD_AND_SHAPE
from pytest_autovi.vision.plots import Shown

# Overdispersion brings zeros with it, in a number that depends on its exact form. Zeros count as
# a fault of their own only this far beyond what a negative binomial would give.
_MARGIN = 1.15


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Lineup]:
    """The network sees them, unless its plots show only their means."""
    residuals = lineup.prepared.residuals
    is_claimed = NON_NORMALITY not in lineup.prepared.allowed
    if residuals.counts and is_claimed and lineup.shown is not Shown.EVERYTHING:
        yield lineup.score_test(_excess(residuals.counts), "the test of excess zeros")


def explain(left: Leftover) -> Explanation | None:
    counts = left.prepared.residuals.counts
    if counts is None or NON_NORMALITY in left.prepared.allowed or left.found:
        return None
    zeros, expected = int(np.count_nonzero(counts.y == 0)), float(counts.zeros.sum()) + 1e-9
    if zeros <= expected:
        return None
    divergence = (zeros * math.log(zeros / expected) - zeros + expected) / len(counts.y)
    divergence *= len(left.rows)
    evidence = float(score_evidence(_excess(counts)))
    if evidence > CLEAR and (over := dispersion.explain(left)):  # which they would bring with them
        divergence = max(divergence, over.gain + 1)

    def taken_out() -> Leftover:
        text = "excess zeros: {zeros:,} zeros, where the model expects {expected:,.0f}"
        effect = Fact("excess_zeros", text, zeros=zeros, expected=expected)
        remedy = Fact("zero_model", "a zero-inflated or hurdle model")
        picture = dispersion.histogram(counts)
        symptom = Symptom(NON_NORMALITY, divergence, effect, remedy, picture=picture)
        return left.after(symptom, SPREAD_AND_SHAPE | {DISPERSION})

    return Explanation(evidence, divergence, taken_out)


def _excess(counts: Counts) -> Floats:
    return np.asarray((counts.y == 0) - np.minimum(_MARGIN * counts.most_zeros, 1))
