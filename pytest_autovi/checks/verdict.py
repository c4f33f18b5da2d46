"""A test's outcome and its symptoms -> the verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.data.columns import FITTED
from pytest_autovi.detectors.plots import SCORE_PER_NAT
from pytest_autovi.facts import Fact
from pytest_autovi.faults import focus
from pytest_autovi.faults.fault import Symptom
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.findings import Decisive, Finding, PlotData
from pytest_autovi.lineup.lineup import LINEUP
from pytest_autovi.lineup.max_t import Outcome
from pytest_autovi.lineup.severity import mvi, rank, severity_of
from pytest_autovi.options import Options
from pytest_autovi.patterns import DEPENDENCE, MODERATE, WEAK
from pytest_autovi.result import Result
from pytest_autovi.views.arrangement import Arrangement
from pytest_autovi.wording import printable

# Within this factor of alpha, other rows or another seed could well give the other verdict.
_CLOSE_P = 1.6

_LEAST_P = 1e-6  # the focus's tests are approximate, and say nothing finer
_USUAL_NULL_SCORE = 1.3  # nulls that score higher share a feature with the real plot


def plotted_severity(outcome: Outcome, views: int, n: int) -> str:
    """The severity of what the network saw, less anything that the nulls show too."""
    scores = outcome.scores[:views] * SCORE_PER_NAT
    shared = np.maximum(np.exp(scores[:, 1:].mean(axis=1)) - math.exp(_USUAL_NULL_SCORE), 0)
    own = np.log(np.maximum(np.exp(scores[:, 0]) - shared, 1))
    seen = outcome.standings[:views, 0] >= outcome.to_beat
    return severity_of(mvi(float((own * seen).max()), n))


def focused(
    prepared: PreparedFit,
    places: list[int],
    symptoms: Sequence[Symptom],
    p_of_plots: float,
    options: Options,
) -> tuple[float, list[Symptom], list[Fact]]:
    """The p-value and the symptoms of harm to some coefficients, and notes on the other faults."""
    tested = Arrangement() if DEPENDENCE in options.allow else prepared.arrangement
    if tested and DEPENDENCE in prepared.fit.allow:  # its errors allow for one arrangement only
        tested = Arrangement.of(prepared.fit.rows, options.time, options.groups, options.coords)
    harms = focus.judged(prepared, places, symptoms, p_of_plots, tested, options.allow)
    sure = sorted(
        (harm for harm in harms if harm.p_value <= options.alpha),
        key=lambda harm: (-rank(harm.symptom.severity), harm.p_value),
    )
    by_place: dict[tuple[str, str | None], Symptom] = {}
    for harm in sure:
        by_place.setdefault((harm.symptom.pattern, harm.symptom.view), harm.symptom)
    notes = [
        Fact("out_of_focus", finding=_finding(symptom, FITTED))
        for symptom in symptoms
        if symptom.severity != WEAK and all(harm.cause is not symptom for harm in sure)
    ]
    p_value = min((harm.p_value for harm in harms), default=1.0)
    return max(p_value, _LEAST_P), list(by_place.values()), notes


def _finding(s: Symptom, view: str) -> Finding:
    return Finding(s.pattern, s.view or view, s.severity, s.rows, s.effect, s.remedy, cost=s.cost)


def conclude(
    outcome: Outcome,
    options: Options,
    views: Sequence[str],
    statistics: Sequence[str],
    symptoms: Sequence[Symptom],
    notes: Sequence[Fact],
    plot_data: Callable[[int, Sequence[Symptom]], PlotData],
    p_of_focus: float | None = None,
    **fields: Any,
) -> Result:
    """The outcome's first statistics are the network's, one for each of `views`.

    `statistics` names the detector of each. `plot_data` takes the view to show, and the symptoms
    that are reported.
    """
    standings, to_beat = outcome.standings, outcome.to_beat
    p_value = outcome.p_value if p_of_focus is None else p_of_focus
    shown = int(standings[: len(views), 0].argmax())
    symptoms = sorted(symptoms, key=lambda symptom: -rank(symptom.severity))
    severity = symptoms[0].severity if symptoms else None
    passed = severity is None or rank(severity) < rank(options.min_severity)
    notes = list(notes)
    if symptoms and symptoms[0].view in views:
        shown = views.index(symptoms[0].view)
    least = min(rank(options.min_severity), rank(MODERATE))
    reported = [] if passed else [s for s in symptoms if rank(s.severity) >= least]

    if passed and symptoms:
        notes.append(Fact("too_small_to_fail", finding=_finding(symptoms[0], views[shown])))
    if (not passed and options.alpha / _CLOSE_P <= p_value <= options.alpha) or (
        passed and options.alpha < p_value <= options.alpha * _CLOSE_P
    ):
        notes.append(Fact("close_to_alpha"))

    scores, drawn = (outcome.scores[shown] * SCORE_PER_NAT).tolist(), plot_data(shown, reported)
    best = int(standings[:, 0].argmax())
    if p_of_focus is not None:  # under the null, -log p is exponential
        nulls = (-np.log(np.linspace(0, 1, LINEUP + 1)[1:-1])).tolist()
        seen = (abs(math.log(p_of_focus)), *nulls)
        decisive = Decisive("the test of the focus", seen, -math.log(options.alpha))
        drawn = replace(drawn, decisive=decisive)
    elif symptoms and standings[shown, 0] < to_beat:
        limit = _as_score(outcome, best, to_beat) / SCORE_PER_NAT
        name = statistics[best] + (f" against {printable(views[best])}" if views[best:] else "")
        decisive = Decisive(name, tuple(outcome.scores[best].tolist()), limit)
        drawn = replace(drawn, decisive=decisive)
    return Result(
        passed=passed,
        alpha=options.alpha,
        p_value=p_value,
        view=views[shown],
        vss=scores[0],
        null_vss=tuple(scores[1:]),
        threshold=_as_score(outcome, shown, to_beat),
        mvi=mvi(scores[0], max(fields["n"], 1)),
        severity=severity,
        findings=tuple(_finding(symptom, views[shown]) for symptom in reported),
        remarks=tuple(notes),
        views=tuple(views),
        plot_data=drawn,
        **fields,
    )


def _as_score(outcome: Outcome, view: int, standing: Any) -> Any:
    centre, scale = outcome.centre[view].item(), outcome.scale[view].item()
    return SCORE_PER_NAT * (centre + scale * standing)
