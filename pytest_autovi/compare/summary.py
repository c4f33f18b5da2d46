"""A table of sums -> the figures that are stored, from which no row can be read.

Every figure covers at least 20 rows, and is withheld if one of them makes up most of it. Two tables
that differ by one row would give it away, so each mean is rounded by more than a row moves it.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.axes import LEAST_ROWS, Axis, group_starts, rounded
from pytest_autovi.compare.document import (
    FORMAT_VERSION,
    Column,
    Document,
    Errors,
    Inputs,
    Means,
    Pairing,
    Periods,
)
from pytest_autovi.compare.inputs import gone, is_nightly
from pytest_autovi.compare.metrics import Losses, Metric, name_of, probe_of
from pytest_autovi.compare.periods import LEAST_PERIODS, Label, in_order, text_of
from pytest_autovi.compare.predictive import Nights, between_periods, worst_segments
from pytest_autovi.compare.scan import BIAS_STEP, FINEST_STEP, LOSS_STEP, are_amounts, noise_within
from pytest_autovi.compare.survey import Outline
from pytest_autovi.compare.table import (
    CAPPED,
    ERROR,
    GIVEN,
    LABELLED,
    OUTCOME_SIZE,
    RAW_ERROR,
    ROWS,
    VOLUME,
    WEIGHT,
    WHOLE,
    Sums,
    Tally,
)
from pytest_autovi.compare.usual import usual_values
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED
from pytest_autovi.wording import listed

_GROUPS = 64  # of a pairing; more would hardly sharpen its test
_ROSTER = 0.6  # chance gives a level exactly one row in at most 37% of periods
_LEAST_IN_EFFECT = 2  # rows behind a figure, where one large row counts for many


def metrics_of(line: Sums, losses: Losses, kind: int = WHOLE) -> dict[str, float]:
    """Of all rows together. Bias is the mean of the outcome less the prediction."""
    means = {loss: float(line.mean(loss, kind)) for loss in line.losses}
    bias = line.average(RAW_ERROR) if kind == WHOLE or losses.quantile else line.mean(ERROR)
    metrics = {"rmse": means.pop(SQUARED) ** 0.5, "mae": means.pop(ABSOLUTE), "bias": float(bias)}
    if kind == CAPPED:  # a wild outcome would show in the other figures
        return {k: v for k, v in metrics.items() if k != "bias" or not losses.quantile} | means
    if size := float(line.average(OUTCOME_SIZE)):
        metrics["wape"] = metrics["mae"] / size
    return (
        metrics
        | means
        | ({"brier": metrics["rmse"] ** 2} if "log_loss" in means and not losses.is_joint else {})
    )


def document_of(outline: Outline, tally: Tally, *, is_stored: bool) -> Document:
    plan, overall = outline.plan, tally.overall
    losses, complete = plan.losses, int(overall.rows)
    labels = in_order([label for label in tally.periods if label is not None])
    by_period = np.array([tally.periods[label] for label in labels if labels[LEAST_PERIODS - 1 :]])
    lines = tally.line(by_period) if len(by_period) else None
    period_rows = round(float(np.median(lines.column(GIVEN)))) if lines else tally.rows
    broken = dict(outline.broken)

    views = []
    for name, axis in plan.axes.items():
        assert isinstance(axis, Axis)
        sums, given = tally.by_bin[plan.cells[name]], tally.by_bin.column(GIVEN)[plan.cells[name]]
        inputs = outline.inputs.get(name, Inputs(rows=[], usual={}))
        inputs = replace(inputs, rows=(given * (given >= LEAST_ROWS)).astype(int).tolist())
        if axis.levels and is_stored and not is_nightly(inputs):
            counts = by_period[:, plan.cells[name], GIVEN] if lines else given[None]
            inputs, lacking = _with_gone_levels(axis, inputs, counts, period_rows)
            broken[name] = [*broken.get(name, ()), *(labels[k] for k in lacking)]
        table = means_of(sums, losses, exact=not is_stored) if losses.caps else None
        views.append(
            Column(name=name, axis=axis, inputs=inputs, errors=table, noise=noise_within(sums))
        )
    notes = [
        f"The baseline's column {listed([name])} looks broken in {_periods(at)}, "
        "which doesn't count as usual."
        for name, at in broken.items()
        if at
    ]

    periods = (
        Periods(column=plan.period, count=len(labels), rows=period_rows) if plan.period else None
    )
    metrics, errors = {}, None
    if outline.tail:
        metrics = metrics_of(overall, losses, CAPPED if tally.capped else WHOLE)
        metrics = {name: _digits(value, 6) for name, value in metrics.items()}
        if "bias" in metrics:
            metrics["bias"] = rounded(metrics["bias"], metrics["rmse"] / 1e5)
        errors = Errors(
            own_loss=losses.own,
            metric=name_of(losses.chosen),
            probe=probe_of(losses.chosen),
            caps=losses.caps,
            capped=tally.capped,
            tail=outline.tail,
            overall=means_of(overall[None], losses, exact=True),
            noise={loss: _digits(float(overall.noise(loss)), 2) for loss in losses.names},
        )
    if periods and errors and lines and np.count_nonzero(lines.rows >= LEAST_ROWS) > 2:
        periods = replace(periods, errors=means_of(lines, losses))
        nights = Nights(periods, errors, losses)
        if nights.wild.any():
            wild = _periods([labels[k] for k in np.flatnonzero(nights.wild)])
            notes.append(
                f"The baseline's errors are far above its others in {wild}, which is set aside."
            )
        ordinary = lines.like(by_period[nights.ordinary])
        views = [
            replace(v, between=between_periods(ordinary[:, plan.cells[v.name]], losses))
            for v in views
        ]
        if nights.wild.any():
            tables = {v.name: ordinary.total()[plan.cells[v.name]] for v in views}
            views = [
                replace(
                    v, ordinary=means_of(tables[v.name], losses), noise=noise_within(tables[v.name])
                )
                for v in views
            ]
        metric = Metric.named(errors.metric or losses.nightly_metric)
        periods = replace(periods, worst=worst_segments(views, ordinary, losses, metric))
    return Document(
        format_version=FORMAT_VERSION,
        rows=complete if errors else tally.rows,
        metrics=metrics,
        made_from=outline.made_from,
        rows_without_prediction=int(overall.column(LABELLED)) - complete,
        left_out=outline.left_out,
        notes=notes,
        view_names=list(plan.axes),
        errors=errors,
        periods=periods,
        pairings=[_pairing(tally, key, LEAST_ROWS if is_stored else 1) for key in tally.groups],
        predictions=outline.predictions,
        views=views,
    )


def means_of(sums: Sums, losses: Losses, *, exact: bool = False) -> Means:
    """`exact` is for all rows together, and for tables that are never stored."""
    enough, step = sums.rows >= LEAST_ROWS, np.maximum(1 / sums.rows.clip(1), FINEST_STEP)

    def listed(values: Floats, kept: Floats) -> list[Any]:
        return [
            _digits(v, 7 if exact else 5) if k else None
            for v, k in zip(values.tolist(), kept.tolist(), strict=True)
        ]

    def in_logs(values: Floats) -> Floats:
        steps = LOSS_STEP * step
        coarse = np.exp(np.rint(np.log(values.clip(1e-200)) / steps) * steps) * (values > 1e-200)
        return values if exact else coarse

    means = {loss: in_logs(sums.mean(loss)) for loss in sums.losses}
    shown = {
        loss: enough & (exact | (sums.rows >= _LEAST_IN_EFFECT * (1 + sums.noise(loss))))
        for loss in sums.losses
    }
    quantile, bias = losses.quantile, sums.mean(ERROR)
    if not exact:
        steps = (
            BIAS_STEP * step * np.sqrt(quantile * (1 - quantile) if quantile else means[SQUARED])
        )
        bias = np.rint(bias / (steps + 1e-300)) * steps
    volume = sums.average(VOLUME)
    is_whole = np.isclose(sums.mean(SQUARED), sums.mean(SQUARED, WHOLE))  # no wild row shows in it
    has_volume = shown[SQUARED] & (volume > 0) & is_whole & are_amounts(sums.total())
    return Means(
        rows=(sums.rows * enough).astype(int).tolist(),
        bias=listed(bias + 0.0, shown[SQUARED]),
        losses={loss: listed(means[loss], shown[loss]) for loss in sums.losses},
        volume=listed(in_logs(volume), has_volume) if has_volume.any() else [],
        weight=listed(in_logs(sums.column(WEIGHT) / sums.rows.clip(1)), enough)
        if losses.weighs
        else [],
    )


def _with_gone_levels(
    axis: Axis, inputs: Inputs, counts: Floats, period_rows: float
) -> tuple[Inputs, list[int]]:
    """`counts` is rows (periods, bins). Also gives the periods that lack far more levels."""
    rows = np.array(inputs.rows, float)
    roster = bool(len(counts) > 1 and rows @ (counts == 1).mean(axis=0) > _ROSTER * rows.sum())
    usual, broken = usual_values([[gone(axis, rows, each, period_rows, roster)] for each in counts])
    return replace(inputs, usual=inputs.usual | usual, roster=roster), broken


def _pairing(tally: Tally, key: tuple[str, ...], least_rows: int) -> Pairing:
    cells = tally.groups[key]
    starts = group_starts(cells[:, ROWS], max(least_rows, 0.8 * cells[:, ROWS].sum() / _GROUPS))
    groups = tally.by_bin.like(np.add.reduceat(cells, starts))
    return Pairing(
        key=key,
        digest=tally.digest(key),
        starts=starts,
        rows=groups.rows.astype(int).tolist(),
        sums={loss: [_digits(v, 4) for v in groups.sum(loss).tolist()] for loss in groups.losses},
    )


def _periods(labels: list[Label]) -> str:
    names = [text_of(label) for label in dict.fromkeys(labels)]
    return f"the period{'s' if names[1:] else ''} {listed(names, 5)}"


def _digits(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
