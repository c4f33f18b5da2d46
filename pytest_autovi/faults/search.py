"""Which faults a significant check has, by forward selection.

Each fault offers its best explanation of the residuals. The one that gains most in likelihood is
taken out, and the search goes on. So a curve isn't reported again as the skew that it causes.
"""

from collections.abc import Sequence
from dataclasses import replace

from pytest_autovi.facts import Fact
from pytest_autovi.faults import (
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
from pytest_autovi.patterns import BIAS, WEAK

FAULTS: list[Fault] = [
    outliers,
    interaction,
    dispersion,
    zeros,
    mean,
    rate,
    dependence,
    spread,
    shape,
]

# Any moderate fault is plain in this many rows. Only if none is are more rows searched.
_WORKING_ROWS, _MOST_ROWS = 5000, 500_000
_ROUNDS = 4
_BESIDE_ANOTHER = 2 * CLEAR  # one fault makes the tests of the others less trusty


def diagnose(prepared: PreparedFit, significant: Sequence[Fault]) -> list[Symptom]:
    """At least one symptom. `significant` are the faults whose own statistics beat the nulls."""
    left = Leftover.of(prepared, _WORKING_ROWS)
    if prepared.fit.n > _WORKING_ROWS:
        left = search(left, FAULTS, CLEAR)
        left = left if left.found else Leftover.of(prepared, _MOST_ROWS)
    if not left.found:  # some fault is there, so the first needs less evidence
        left = search(left, FAULTS, CLEAR / 2)
    for fault in significant:  # the test has spoken for these, however little the search saw
        if all(s.severity == WEAK for s in left.found) and (offer := fault.explain(left)):
            left = offer.taken_out()
    return sorted(left.found, key=lambda symptom: -symptom.divergence) or [_nearest(left)]


def search(left: Leftover, faults: Sequence[Fault], least: float) -> Leftover:
    """`least` is the evidence that a first fault needs."""
    for _ in range(_ROUNDS):
        least = _BESIDE_ANOTHER if left.found else least
        offers = ((fault, fault.explain(left)) for fault in faults)
        clear = {fault: offer for fault, offer in offers if offer and offer.evidence > least}
        if not clear:
            break
        left = _likeliest(clear, left)
    return left


def _likeliest(offers: dict[Fault, Explanation], left: Leftover) -> Leftover:
    far = offers.pop(outliers) if outliers in offers and len(offers) > 1 else None
    ranked = sorted(offers, key=lambda fault: -offers[fault].gain)
    best = ranked[0]
    if best in (spread, shape):  # they are judged about the right mean
        of_mean = (fault for fault in ranked if fault in (mean, interaction, rate))
        best = next((fault for fault in of_mean if offers[fault].evidence > CLEAR), best)
    if far and far.gain > offers[ranked[0]].gain:
        return far.taken_out()
    if far:  # a fault that vanishes without a few rows is theirs
        again = best.explain(left.without(far.rows))
        if again is None or again.evidence < min(_BESIDE_ANOTHER, offers[best].evidence / 3):
            return far.taken_out()
    return offers[best].taken_out()


def _nearest(left: Leftover) -> Symptom:
    """For a plot that only the network finds odd."""
    offers = filter(None, (fault.explain(left) for fault in FAULTS))
    for offer in sorted(offers, key=lambda offer: -offer.evidence):
        for symptom in offer.taken_out().found:
            text = "the plot stands out, but no single cause fits it; {guess} comes closest"
            return replace(symptom, effect=Fact("unexplained", text, guess=symptom.pattern))
    effect = Fact("unexplained", "the plot stands out, but no single cause fits it")
    return Symptom(BIAS, 0, effect, mean.MORE_TERMS)
