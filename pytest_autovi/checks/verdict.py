"""A test's outcome and its symptoms -> the verdict."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.detectors.plots import SCORE_PER_NAT
from pytest_autovi.facts import Fact
from pytest_autovi.faults.fault import Symptom
from pytest_autovi.findings import Decisive, Finding, PlotData
from pytest_autovi.lineup.max_t import Outcome
from pytest_autovi.lineup.severity import mvi, rank, severity_of
from pytest_autovi.options import Options
from pytest_autovi.patterns import MODERATE
from pytest_autovi.result import Result
from pytest_autovi.wording import printable

# Within this factor of alpha, other rows or another seed could well give the other verdict.
_CLOSE_P = 1.6

_USUAL_NULL_SCORE = 1.3  # nulls that score higher share a feature with the real plot


def plotted_severity(outcome: Outcome, views: int, n: int) -> str:
    """The severity of what the network saw, less anything that the nulls show too."""
    scores = outcome.scores[:views] * SCORE_PER_NAT
    shared = np.maximum(np.exp(scores[:, 1:].mean(axis=1)) - math.exp(_USUAL_NULL_SCORE), 0)
    own = np.log(np.maximum(np.exp(scores[:, 0]) - shared, 1))
    seen = outcome.standings[:views, 0] >= outcome.to_beat
    return severity_of(mvi(float((own * seen).max()), n))


def conclude(
    outcome: Outcome,
    options: Options,
    views: Sequence[str],
    statistics: Sequence[str],
    symptoms: Sequence[Symptom],
    notes: Sequence[Fact],
    plot_data: Callable[[int, Sequence[Symptom]], PlotData],
    **fields: Any,
) -> Result:
    """The outcome's first statistics are the network's, one for each of `views`.

    `statistics` names the detector of each.

    `plot_data` takes the view to show, and the
    symptoms that are reported.
    """
    standings, to_beat = outcome.standings, outcome.to_beat
    shown = int(standings[: len(views), 0].argmax())
    symptoms = sorted(symptoms, key=lambda symptom: -rank(symptom.severity))
    severity = symptoms[0].severity if symptoms else None
    passed = severity is None or rank(severity) < rank(options.min_severity)
    notes = list(notes)
    if symptoms and symptoms[0].view in views:
        shown = views.index(symptoms[0].view)
    least = min(rank(options.min_severity), rank(MODERATE))
    reported = [] if passed else [s for s in symptoms if rank(s.severity) >= least]

    def finding(s: Symptom) -> Finding:
        view = s.view or views[shown]
        return Finding(s.pattern, view, s.severity, s.rows, s.effect, s.remedy, cost=s.cost)

    if passed and symptoms:
        notes.append(Fact("too_small_to_fail", finding=finding(symptoms[0])))
    if (not passed and options.alpha / _CLOSE_P <= outcome.p_value <= options.alpha) or (
        passed and options.alpha < outcome.p_value <= options.alpha * _CLOSE_P
    ):
        notes.append(Fact("close_to_alpha"))

    scores, drawn = (outcome.scores[shown] * SCORE_PER_NAT).tolist(), plot_data(shown, reported)
    best = int(standings[:, 0].argmax())
    if symptoms and standings[shown, 0] < to_beat:
        limit = _as_score(outcome, best, to_beat) / SCORE_PER_NAT
        name = statistics[best] + (f" against {printable(views[best])}" if views[best:] else "")
        decisive = Decisive(name, tuple(outcome.scores[best].tolist()), limit)
        drawn = replace(drawn, decisive=decisive)
    return Result(
        passed=passed,
        alpha=options.alpha,
        p_value=outcome.p_value,
        view=views[shown],
        vss=scores[0],
        null_vss=tuple(scores[1:]),
        threshold=_as_score(outcome, shown, to_beat),
        mvi=mvi(scores[0], max(fields["n"], 1)),
        severity=severity,
        findings=tuple(map(finding, reported)),
        remarks=tuple(notes),
        views=tuple(views),
        plot_data=drawn,
        **fields,
    )


def _as_score(outcome: Outcome, view: int, standing: Any) -> Any:
    centre, scale = outcome.centre[view].item(), outcome.scale[view].item()
    return SCORE_PER_NAT * (centre + scale * standing)
