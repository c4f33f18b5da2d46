"""`check_drift`: does a frozen model still err as it did, on inputs that are still sound?"""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.baselines import tally as columns
from pytest_autovi.baselines.baseline import Baseline
from pytest_autovi.baselines.summary import LEAST_PERIODS, night_loss
from pytest_autovi.checks import inputs
from pytest_autovi.checks.history import Night
from pytest_autovi.comparison import statistics
from pytest_autovi.comparison.bins import Bins
from pytest_autovi.comparison.findings import Judge
from pytest_autovi.comparison.nights import Nights
from pytest_autovi.comparison.overall import Totals
from pytest_autovi.comparison.today import MIN_ROWS, Today, document_at
from pytest_autovi.comparison.verdict import judged
from pytest_autovi.errors import CannotCheck, choices, too_few_rows
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED
from pytest_autovi.options import DRIFT_OPTIONS, Options
from pytest_autovi.patterns import BROKEN_INPUT, INPUT_SHIFT, STRONG
from pytest_autovi.result import Finding, Result, Sketch

# A night matters if its RMSE grows by this share, or its bias by this share of the RMSE.
_MARGIN, _BIAS_MARGIN = 0.1, 0.25

_WEIGHTS = {"loss": 1, "robust": 0.3, "bias": 0.5, "tail": 0.1, "segments": 0.2, "plots": 0.2}
_NIGHT_WEIGHTS = {
    "loss": 1,
    "robust": 0.15,
    "bias": 0.3,
    "tail": 0.03,
    "segments": 0.1,
    "plots": 0.03,
}
_LEAST_LABELLED = 0.1  # of the rows; with fewer, the label feed is taken to be broken or late
_LEAST_LATE_ROWS = 20


def check_drift(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    baseline: Baseline | str | os.PathLike[str],
    history: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Result:
    """Test whether tonight's errors are unusually bad, and whether its inputs are broken.

    Parameters
    ----------
    model, X, y : as for `check`, or batches, or Dask columns. With no `y`, only the features and
        the predictions are judged.
    baseline : a path, or a `Baseline`. If it has periods, tonight is judged among them.
    history : a file to which tonight's metrics and verdict are added. It never changes a verdict.
    label : the name of tonight's entry there; by default, its date
    exempt : columns whose inputs aren't judged
    late_labels : whether rows may well have no labels yet
    max_input_shift : the population stability index over which an input fails
    options : also `alpha`, `allow`, `against`, `family`, `min_severity`, `null_draws`, `seed` and
        `vss_model`, as for `check`
    """
    settings = Options.of({**options, "history": history}, DRIFT_OPTIONS)
    night = Night(settings, baseline)
    try:
        today = night.today = Today.of(model, X, y, document_at(baseline), settings, pair=False)
        result = _judge(today, settings)
    except CannotCheck as error:
        night.record_refusal(error)
        raise
    return night.record(result)


def _judge(today: Today, options: Options) -> Result:
    stored, tally = today.stored, today.tally
    names = stored.view_names
    for name in options.exempt:
        if name not in (*names, *stored.left_out, *tally.columns):
            raise CannotCheck(f"There is no column {name!r} to exempt. {choices(name, names)}")
    wanted = [k for k, name in enumerate(names) if not k or name in (options.against or [name])]
    if len(wanted) > 1 and not any(names[k] in tally.columns for k in range(1, len(names))):
        raise CannotCheck(
            "The baseline has features that today's data lacks: "
            f"{', '.join(names[k] for k in wanted[1:21])}. Give them in X, or name the "
            "views in against=."
        )
    if tally.rows < MIN_ROWS:
        raise too_few_rows(tally.rows, 0, MIN_ROWS)
    present = [k for k in wanted if today.is_there(k)]
    gated = [
        k for k in wanted if names[k] not in options.exempt and BROKEN_INPUT not in options.allow
    ]
    shifts = inputs.stability_indexes(today, present)
    outside = {names[k]: _outside(today, k) for k in present}
    factor = inputs.expected_growth(today, 0)
    fields: dict[str, Any] = {
        "kind": "drift",
        "input_shift": shifts,
        "outside_share": max(outside.values()),
        "expected_rmse": None if factor is None else _capped_rmse(today) * factor**0.5,
    }
    notes = [inputs.movement(today, present, shifts)]
    if fields["outside_share"] >= 0.01:
        notes.append(
            Fact(
                "outside_range",
                share=fields["outside_share"],
                name=max(outside, key=outside.__getitem__),
            )
        )

    result = None
    if _has_labels(today, options):
        try:
            result = _judge_errors(today, present, options, notes, fields)
        except CannotCheck:
            if not inputs.breakages(today, gated, errors_pass=False):
                raise  # or else the breakage says more than the refusal that it causes
    elif not gated and options.max_input_shift is None:
        raise CannotCheck(
            "There is nothing to check: there are no labels, and all inputs are exempt."
        )
    broken = inputs.breakages(today, gated, errors_pass=bool(result))
    limit = math.inf if options.max_input_shift is None else options.max_input_shift
    shifted = [
        Symptom(
            INPUT_SHIFT,
            0,
            0,
            Fact("input_shift", index=index, limit=limit),
            Fact("look_upstream"),
            name,
            STRONG,
            picture=inputs.distribution(today, names.index(name)),
        )
        for name, index in sorted(shifts.items(), key=lambda pair: -pair[1])
        if index > limit and name not in options.exempt
    ]
    if result is None:
        result = _of_inputs_alone(today, present, options, notes, fields)
    return _with_findings(result, broken, shifted)


def _has_labels(today: Today, options: Options) -> bool:
    tally = today.tally
    labelled = int(tally.total("labelled"))
    if not tally.has_outcome:
        return False
    if options.late_labels:
        return labelled >= _LEAST_LATE_ROWS
    if labelled < _LEAST_LABELLED * tally.rows:
        raise CannotCheck(
            f"Only {labelled:,} of today's {tally.rows:,} rows came with a label, so the label "
            "feed may be broken. If labels come late, say so with late_labels, and the inputs are "
            "judged until they do."
        )
    return True


def _judge_errors(
    today: Today, chosen: list[int], options: Options, notes: list[Fact], fields: dict[str, Any]
) -> Result:
    today.require_errors()
    stored, loss = today.stored, night_loss(today.tally.layout)
    totals = Totals(today, "rmse" if loss == SQUARED else loss)
    shorter = ABSOLUTE if loss == SQUARED and ABSOLUTE in totals.old.losses else loss
    table = stored.periods.errors if stored.periods else None
    nights = Nights(table, totals) if table and np.count_nonzero(table.rows) > 2 else None
    expected = inputs.expected_growth(today, 0, loss) or 1.0
    if nights:
        test, robust = nights.test(loss), nights.robust_evidence(shorter)
        overall, notes = nights.overall(test, robust), [nights.note, *notes]
    else:
        # Rows are compared with the baseline's at the same predictions.
        factors = {
            name: max(inputs.expected_growth(today, 0, name) or 1, 1) for name in totals.old.losses
        }
        usual = replace(
            totals.old,
            losses={name: mean * factors[name] for name, mean in totals.old.losses.items()},
        )
        test = statistics.unpaired(usual, totals.new, loss)
        robust = statistics.unpaired(usual, totals.new, shorter).evidence
        overall = totals.overall(test, robust, totals.bias_evidence(), expected)

    # A feature's losses also move with the other inputs.
    allowance = np.array([[max(math.log(expected), 0) if k else 0] for k in chosen])
    bins = Bins.of(
        today,
        chosen,
        loss,
        counts_loss=np.ones_like(allowance),
        allowance=allowance,
        by_period=bool(nights),
    )
    if not nights:
        overall = replace(overall, bias_evidence=min(overall.bias_evidence, bins.offset_evidence()))
    far = int(today.tally.total("capped")), today.tally.largest
    bias_margin = _BIAS_MARGIN if loss == SQUARED else None
    judge = Judge(bins, overall, _MARGIN, bias_margin, far, Fact("look_upstream"), totals.power)
    weights = _NIGHT_WEIGHTS if nights else _WEIGHTS
    result = judged(today, judge, (test.evidence, robust), weights, options, notes, **fields)
    if result.passed or nights:
        return result
    count = stored.periods.count if stored.periods else 0
    return replace(
        result, remarks=(*result.remarks, Fact("no_periods", count=count, least=LEAST_PERIODS))
    )


def _capped_rmse(today: Today) -> float:
    assert today.stored.errors is not None
    return float(today.stored.errors.overall.losses[SQUARED][0]) ** 0.5  # type: ignore[no-any-return]


def _outside(today: Today, view: int) -> float:
    """Rare levels aren't named, so new ones show only as a surplus over the baseline's share."""
    stored, sums = today.stored.views[view], today.tally.sums["inputs"][view, 0]
    usual = 0.0 if stored.axis.bounds else stored.inputs.strange
    return max(float(sums[columns.OUTSIDE] / sums[columns.GIVEN]) - usual, 0.0)


def _of_inputs_alone(
    today: Today, chosen: list[int], options: Options, notes: list[Fact], fields: dict[str, Any]
) -> Result:
    stored, tally = today.stored, today.tally
    if fields["expected_rmse"] is not None:
        notes = [Fact("expected_error", rmse=fields["expected_rmse"]), *notes]
    if tally.has_outcome:
        notes.append(Fact("labels_late", count=int(tally.total("labelled")), total=tally.rows))
    if stored.format_version == 1:
        notes.append(Fact("format_1_inputs"))
    shifts = fields["input_shift"]
    calendar = {view.name for view in stored.views if view.inputs.by_period}
    shown = max(shifts, key=lambda name: (name not in calendar, shifts[name]))
    plot, nothing = inputs.distribution(today, stored.view_names.index(shown)), np.empty((0, 0))
    return Result(
        passed=True,
        alpha=options.alpha,
        p_value=1.0,
        view=shown,
        vss=0.0,
        null_vss=(),
        threshold=0.0,
        mvi=0.0,
        severity=None,
        findings=(),
        remarks=(*today.notes, *notes),
        n=tally.rows,
        n_dropped=0,
        model=tally.name,
        views=tuple(stored.view_names[k] for k in chosen),
        baseline_metrics=dict(stored.metrics) or None,
        sketch=Sketch(
            plot=plot,
            x=np.empty(0),
            lineup=nothing,
            raster=nothing,
            totals=np.empty(0),
            features=nothing,
        ),
        **fields,
    )


def _with_findings(result: Result, broken: list[Symptom], shifted: list[Symptom]) -> Result:
    """A broken input is the likeliest cause of any errors, so it leads. Movement comes last."""
    if not (broken or shifted):
        return result

    def findings(symptoms: list[Symptom]) -> tuple[Finding, ...]:
        return tuple(
            Finding(s.pattern, str(s.view), s.at_least, (), s.effect, s.remedy) for s in symptoms
        )

    own = result.sketch.pictures if result.findings else ()
    pictures = [*(s.picture for s in broken), *own, *(s.picture for s in shifted)]
    found = findings(broken) + result.findings + findings(shifted)
    return replace(
        result,
        passed=False,
        severity=STRONG,
        findings=found,
        view=found[0].view,
        remarks=tuple(note for note in result.remarks if note.code != "too_small_to_fail"),
        sketch=replace(result.sketch, pictures=tuple(filter(None, pictures))[:3]),
    )
