"""A coefficient that changes with time, or along an ordered scale, where the model has one."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from pytest_autovi.arrays import Floats, chi2_evidence
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults.costs import Z_95
from pytest_autovi.faults.fault import Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.findings import Cost
from pytest_autovi.fits.estimates import columns_of_coefficient
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.lineup.severity import severity_of_divergence
from pytest_autovi.nulls.design import orthonormal
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.reports.figures.colours import NULL, REAL
from pytest_autovi.reports.figures.style import label_places, legend, style
from pytest_autovi.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WEIGHT = 2.0  # of all its columns together, where the first plot has 1


class ScoreTests(Detector):
    """For each column, a chi-square of the rows' scores. A "plot" holds a sign for each row."""

    name = "the test of constant coefficients"

    def __init__(self, blocks: list[Floats]) -> None:
        self._bases = [orthonormal(block) for block in blocks]
        self.weights = (_WEIGHT / len(blocks),) * len(blocks)

    def chi2(self, plots: Floats) -> Floats:
        return np.array([np.square(plots @ basis).sum(axis=1) for basis in self._bases])

    def score(self, plots: Floats) -> Floats:
        df = np.array([[max(basis.shape[1], 1)] for basis in self._bases])
        return np.asarray(chi2_evidence(self.chi2(plots), df))


def _by_column(prepared: PreparedFit) -> tuple[dict[str, list[int]], Floats]:
    """The places of each column's coefficients; and the scores of the independent parts."""
    claim = prepared.fit.constancy
    places: dict[str, list[int]] = {}
    assert claim is not None
    for k, name in enumerate(claim.coefficients):
        own = [column for column in prepared.fit.X if column in columns_of_coefficient(name)]
        places.setdefault(own[0] if len(own) == 1 else name, []).append(k)
    scores = claim.scores[prepared.order]
    for clusters in prepared.residuals.clusters[:1]:
        scores = np.zeros((clusters.max() + 1, *scores.shape[1:]))
        np.add.at(scores, clusters, claim.scores)
    return places, scores[scores.any(axis=(1, 2))]


def _test(places: dict[str, list[int]], scores: Floats) -> ScoreTests:
    return ScoreTests([scores[:, own].reshape(len(scores), -1) for own in places.values()])


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Lineup]:
    """Its nulls are the score bootstrap of Kline and Santos (2012)."""
    claim = lineup.prepared.fit.constancy
    if claim and claim.pattern not in lineup.prepared.allowed:
        places, scores = _by_column(lineup.prepared)
        n = len(scores)
        yield Lineup(
            np.ones(n), lambda count: lineup.noise.signs(count, n), [_test(places, scores)]
        )


def explain(left: Leftover) -> Explanation | None:
    claim = left.prepared.fit.constancy
    if claim is None or claim.pattern in left.allowed:
        return None
    places, scores = _by_column(left.prepared)
    test, ones = _test(places, scores), np.ones((1, len(scores)))
    evidence = test.score(ones)[:, 0]
    evidence[[any(s.view == name for s in left.found) for name in places]] = 0
    best = int(evidence.argmax())
    name, own = list(places.items())[best]
    divergence = max(float(test.chi2(ones)[best, 0]) - len(own) * scores.shape[2], 0) / 2

    def taken_out() -> Leftover:
        k = own[int(_test({str(k): [k] for k in own}, scores).chi2(ones).argmax())]
        (term, value), parts = list(claim.coefficients.items())[k], claim.by_part(k)
        (first, low), (last, high) = (
            (label, estimate)
            for label, (estimate, _) in parts.items()
            if label in (min(parts, key=parts.__getitem__), max(parts, key=parts.__getitem__))
        )
        text = "the {what} of {term:name} is {low:2} {first:text}, but {high:2} {last:text}"
        effect = Fact(
            "varying", text, what=claim.what, term=term, low=low, high=high, first=first, last=last
        )
        off = max(abs(low - value), abs(high - value))
        text = "the model's one figure, {before:2}, is off by up to {off:2}"
        text = (
            text if value else "the model's hazard is off by up to {off:2} in logs, for each unit"
        )
        symptom = Symptom(
            claim.pattern,
            divergence * len(left.rows) / left.prepared.fit.n,
            effect,
            Fact("let_vary", claim.remedy, name=name),
            name,
            severity_of_divergence(divergence, len(scores)),
            picture=Picture(
                by_part, is_apart=True, term=term, what=claim.what, value=value, parts=parts
            ),
            cost=Cost("varying", text, term=term, before=value, off=off),
        )
        return left.after(symptom)

    gain = (divergence - math.log(len(scores)) / 2) * len(left.rows) / left.prepared.fit.n
    return Explanation(float(evidence[best]) - math.log(len(places)), gain, taken_out)


def by_part(ax: Axes, plot: Picture) -> None:
    style(ax, f"The effect of {printable(plot.term, 30)}", "", plot.what)
    values, errors = np.array([*plot.parts.values()]).T
    places = range(len(values))
    ax.axhline(plot.value, color=NULL, label="the model")
    ax.errorbar(places, values, Z_95 * errors, fmt="D", color=REAL, label="the data, 95%")
    label_places(ax, places, list(plot.parts))
    ax.margins(x=0.2)
    legend(ax)
