"""The lineup of a comparison, and its result."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pytest_autovi.baselines.summary import metrics_of
from pytest_autovi.comparison import pictures
from pytest_autovi.comparison.bins import ShiftPlots, WorstSegment
from pytest_autovi.comparison.findings import Judge
from pytest_autovi.comparison.today import Today
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.detectors.evidence import Evidence
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.lineup.max_t import max_t
from pytest_autovi.lineup.verdict import conclude
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.options import Options
from pytest_autovi.result import Change, Result, Sketch
from pytest_autovi.vision.network import network

FEW_ROWS = 50
_LOSS_CORRELATION = 0.7  # of the tests of two losses on the same rows


def judged(
    today: Today,
    judge: Judge,
    evidence: tuple[float, float],
    weights: dict[str, float],
    options: Options,
    notes: Sequence[Fact],
    *,
    paired: bool = False,
    **fields: Any,
) -> Result:
    """`evidence` is that of the metric's own loss, and of a loss with a shorter tail. `weights`
    share alpha among "loss", "robust", "bias", "tail", "segments" and "plots"."""
    bins, overall, tally = judge.bins, judge.overall, today.tally
    noise = Noise(options.seed, bins.real)
    plots = ShiftPlots(bins, network(options.vss_model), weights["plots"])
    counted = [True, True, judge.bias_margin is not None, True]
    real = np.array([*evidence, overall.bias_evidence, overall.tail_evidence]) * counted
    totals = Evidence([weights[k] for k in ("loss", "robust", "bias", "tail")], _LOSS_CORRELATION)
    detectors: list[Detector] = [plots]
    if bins.judged.any():
        detectors.append(WorstSegment(bins, weights["segments"]))
    lineups = [
        Lineup(bins.real, partial(bins.draw, noise), detectors),
        Lineup(real, partial(totals.draw, noise), [totals]),
    ]
    outcome = max_t(lineups, options)
    symptoms = judge.symptoms() if outcome.p_value <= options.alpha else []

    def sketch(view: int, reported: Sequence[Symptom]) -> Sketch:
        shifts = lineups[0].first_plots(whole=True).reshape(-1, 2, *bins.rows.shape)[:, 0, view]
        return pictures.sketch_of(today, judge, plots, shifts, view, reported, options.vss_model)

    notes = [*today.notes, *notes]
    if dropped := tally.rows - tally.complete:
        notes.append(Fact("unlabelled", count=dropped))
    if (fewest := min(tally.complete, today.stored.rows)) < FEW_ROWS:
        notes.append(Fact("few_rows", count=fewest))
    if overall.capped and today.stored.errors:
        notes.append(
            Fact("wild_baseline", metric=overall.metric, cap=today.stored.errors.caps["absolute"])
        )
    ratio, reach = (
        overall.new / overall.old,
        math.exp(min(overall.half_width * judge.to_metric, 50)),
    )
    change = Change(
        overall.metric,
        overall.old,
        overall.new,
        ratio / reach - 1,
        ratio * reach - 1,
        judge.margin,
        paired,
        judge.worst_segment(),
    )
    result = conclude(
        outcome,
        options,
        [view.name for view in bins.views],
        symptoms,
        notes,
        sketch,
        n=tally.complete,
        n_dropped=dropped,
        model=tally.name,
        metrics=metrics_of(tally),
        baseline_metrics=dict(today.stored.metrics),
        change=change,
        **fields,
    )
    # Near alpha matters only if a significant result could have failed.
    if result.passed and overall.share <= judge.margin:
        remarks = tuple(note for note in result.remarks if note.code != "close_to_alpha")
        return replace(result, remarks=remarks)
    return result
