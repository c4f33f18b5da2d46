"""Which faults a significant check has, by forward selection.

Each fault offers its best explanation of the residuals. The one that gains most in likelihood is
taken out, and the search goes on. So a curve isn't reported again as the skew that it causes.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from pytest_autovi.facts import Fact
from pytest_autovi.faults import (
    constancy,
    dependence,
    dispersion,
    interaction,
    mean,
    outliers,
    rate,
    shape,
    spread,
    zeros,
)
from pytest_autovi.faults.fault import CLEAR, Explanation, Fault, Leftover, Symptom
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.patterns import BIAS, OF_THE_MEAN, WEAK

FAULTS: list[Fault] = [
    outliers,
    interaction,
    dispersion,
    zeros,
    mean,
    rate,
    constancy,
    dependence,
    spread,
    shape,
]

_OF_THE_MEAN = (mean, interaction, rate)

# Any moderate fault is plain in this many rows. Only if none is are more rows searched.
_WORKING_ROWS, _MOST_ROWS = 5000, 500_000
_ROUNDS = 4
_ECHO = 0.15  # of the leader's divergence; a spread or shape with less may be its trace
_BESIDE_ANOTHER = 2 * CLEAR  # one fault makes the tests of the others less trusty


def diagnose(prepared: PreparedFit, significant: Sequence[Fault]) -> list[Symptom]:
    """At least one symptom. `significant` are the faults whose own statistics beat the nulls."""
    left = Leftover.of(prepared, _WORKING_ROWS)
    if prepared.fit.n > _WORKING_ROWS:
        left = search(left, FAULTS, CLEAR)
        left = left if left.found else Leftover.of(prepared, _MOST_ROWS)
    if not left.found:  # some fault is there, so the first needs less evidence
        left = search(left, FAULTS, CLEAR / 2)
    found = sorted(left.found, key=lambda symptom: -symptom.divergence)
    least = _ECHO * max((symptom.divergence for symptom in found), default=0)
    found = [s for s in found if s.rows or s.pattern in OF_THE_MEAN or s.divergence >= least]
    for fault in significant:  # the test has spoken for these, however little the search saw
        if all(s.severity == WEAK for s in found) and (offer := fault.explain(left)):
            found = [*offer.taken_out().found[len(left.found) :], *found]
    return found or [_nearest(left)]


def search(left: Leftover, faults: Sequence[Fault], least: float) -> Leftover:
    """`least` is the evidence that a first fault needs."""
    for _ in range(_ROUNDS):
        least = _BESIDE_ANOTHER if left.found else least
        picky = replace(left, least_evidence=least)
        offers = ((fault, fault.explain(picky)) for fault in faults)
        clear = {fault: offer for fault, offer in offers if offer and offer.evidence > least}
        if not clear:
            break
        left = replace(_likeliest(clear, left), least_evidence=-math.inf)
    return left


def _likeliest(offers: dict[Fault, Explanation], left: Leftover) -> Leftover:
    far = offers.pop(outliers, None)
    ranked = sorted(offers, key=lambda fault: -offers[fault].gain)
    if far and (not ranked or far.gain > offers[ranked[0]].gain):
        return far.taken_out()
    best = ranked[0]
    if best in (spread, shape):  # they are judged about the right mean and variance
        first = [f for f in ranked if f in (*_OF_THE_MEAN, dispersion, zeros)]
        first = [f for f in first if offers[f].evidence > _BESIDE_ANOTHER]
    else:  # a wrong mean swells the variance too, so the surer of the two is the cause
        first = [f for f in ranked if f in _OF_THE_MEAN and best in (dispersion, zeros)]
        first = [f for f in first if offers[f].evidence > offers[best].evidence]
    for fault in [*first, best]:
        if not far or _outlasts(fault, offers[fault], left.without(far.rows)):
            return offers[fault].taken_out()
    return (far or offers[best]).taken_out()


def _outlasts(fault: Fault, offer: Explanation, without_outliers: Leftover) -> bool:
    """A fault that vanishes without a few rows is theirs."""
    again = fault.explain(without_outliers)
    return again is not None and again.evidence >= min(_BESIDE_ANOTHER, offer.evidence / 3)


def _nearest(left: Leftover) -> Symptom:
    """For a plot that only the network finds odd."""
    offers = filter(None, (fault.explain(left) for fault in FAULTS))
    for offer in sorted(offers, key=lambda offer: -offer.evidence):
        for symptom in offer.taken_out().found:
            text = "the plot stands out, but no single cause fits it; {guess} comes closest"
            return replace(symptom, effect=Fact("unexplained", text, guess=symptom.pattern))
    effect = Fact("unexplained", "the plot stands out, but no single cause fits it")
    return Symptom(BIAS, 0, effect, mean.MORE_TERMS)
