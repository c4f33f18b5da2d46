"""A tally -> the figures that are stored, from which no row can be read.

Every figure covers at least 20 rows. Two tables that differ by one row would give it away, so each
mean is also rounded, in steps as large as one of its largest rows could move it.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines import tally as columns
from pytest_autovi.baselines.axes import LEAST_ROWS, rounded
from pytest_autovi.baselines.document import (
    FORMAT_VERSION,
    Document,
    Errors,
    Inputs,
    Pairing,
    Periods,
    Table,
    View,
)
from pytest_autovi.baselines.layout import Layout, PeriodPlan, group_starts
from pytest_autovi.baselines.tally import Tally
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED

LEAST_PERIODS = 6  # fewer say too little about how periods vary

_GROUPS = 64  # of a pairing; more would hardly sharpen its test
_ROWS_STEP, _CV_STEP, _FINEST_STEP = 5, 0.15, 0.002
_CONSTANT = 0.95  # the share of a period's rows with one value, in a column such as the weekday
_CYCLES = 3  # a holiday's name comes and goes twice for each value, and more values may follow


@dataclass(frozen=True, eq=False)
class Means:
    """A table of errors as arrays, of any shape. They are capped, but for those called whole."""

    rows: Floats
    bias: Floats
    losses: dict[str, Floats]
    cvs: dict[str, Floats]
    whole_bias: Floats
    whole_losses: dict[str, Floats]

    @classmethod
    def of_sums(cls, sums: Floats, layout: Layout) -> "Means":
        """From a tally's sums (..., columns)."""
        rows, weight = sums[..., columns.ROWS], sums[..., columns.WEIGHT].clip(1e-300)
        losses, cvs, whole = {}, {}, {}
        for loss in layout.caps:
            k = Tally.loss_column(layout, loss)
            losses[loss], whole[loss] = (
                sums[..., k] / weight,
                (sums[..., k] + sums[..., k + 2]) / weight,
            )
            squares = rows * sums[..., k + 1] / np.square(sums[..., k]).clip(1e-300)
            cvs[loss] = np.sqrt((squares - 1).clip(0))
        bias = sums[..., columns.ERROR] / weight
        return cls(rows, bias, losses, cvs, bias + sums[..., columns.CUT_ERROR] / weight, whole)

    @classmethod
    def of_table(cls, table: Table) -> "Means":
        losses, cvs = (
            {k: np.array(v) for k, v in part.items()} for part in (table.losses, table.cvs)
        )
        bias = np.array(table.bias)
        return cls(np.array(table.rows, float), bias, losses, cvs, bias, losses)

    def loss_step(self, loss: str) -> Floats:
        """How far, in logs, one large row moves a mean loss."""
        return np.asarray(((1 + self.cvs[loss] ** 2) / self.rows.clip(1)).clip(_FINEST_STEP, 1))

    @property
    def bias_step(self) -> Floats:
        large = np.sqrt(self.losses[SQUARED] * (1 + self.cvs[SQUARED] ** 2))
        return np.asarray(large * (2 / self.rows.clip(1)).clip(_FINEST_STEP) + 1e-300)


def metrics_of(today: Tally) -> dict[str, float]:
    overall = today.sums["errors"][0].sum(axis=0)
    means = Means.of_sums(overall, today.layout)
    losses = {loss: float(mean) for loss, mean in means.whole_losses.items()}
    metrics = {"rmse": losses.pop(SQUARED) ** 0.5, "mae": losses.pop(ABSOLUTE)}
    metrics["bias"] = float(means.whole_bias)
    if size := today.total("outcome"):
        metrics["wape"] = metrics["mae"] * float(overall[columns.WEIGHT]) / size
    return metrics | losses


def night_loss(layout: Layout) -> str:
    """The loss that nights are judged by."""
    return layout.own_loss.name if layout.own_loss and layout.own_loss.quantile else SQUARED


def digest(pairs: Floats) -> str:
    counts_and_checks = pairs[:, :2].astype("<i8")
    return hashlib.sha256(counts_and_checks.tobytes()).hexdigest()[:16]


def document_of(tally: Tally, *, least_rows: int = LEAST_ROWS) -> Document:
    """`least_rows` in a pairing's group may be fewer for a baseline that is never stored."""
    layout, plan = tally.layout, tally.layout.periods
    by_period = plan is not None and plan.count >= LEAST_PERIODS
    views = []
    for k, (name, axis) in enumerate(layout.axes.items()):
        table = _table(tally.sums["errors"][k, : axis.size], layout) if layout.caps else None
        between = _between(tally, k) if by_period and table else (0.0, 0.0)
        inputs = _inputs(tally, k, axis.size, bool(axis.bounds), by_period)
        views.append(View(name=name, axis=axis, inputs=inputs, errors=table, between=between))
    metrics, errors, nights = {}, None, None
    if layout.tail:
        metrics = {name: _digits(value, 6) for name, value in metrics_of(tally).items()}
        metrics["bias"] = rounded(metrics["bias"], metrics["rmse"] / 1e5)
        overall = _table(tally.sums["errors"][0].sum(axis=0)[None], layout, exact=True)
        errors = Errors(
            own_loss=layout.own_loss, caps=layout.caps, tail=layout.tail, overall=overall
        )
        if by_period:
            nights = _table(tally.sums["periods"][:, 0].sum(axis=1), layout)
    return Document(
        format_version=FORMAT_VERSION,
        rows=tally.complete if errors else tally.rows,
        metrics=metrics,
        made_from=layout.made_from,
        rows_without_prediction=int(tally.total("labelled")) - tally.complete,
        left_out=layout.left_out,
        view_names=list(layout.axes),
        errors=errors,
        periods=Periods(column=plan.column, count=plan.count, errors=nights) if plan else None,
        pairings=[p for key in layout.keys if (p := _pairing(tally, key, least_rows))],
        views=views,
    )


def _table(sums: Floats, layout: Layout, *, exact: bool = False) -> Table:
    """`exact` is for the table of all rows, which is no finer than the metrics."""
    means = Means.of_sums(sums, layout)
    kept = means.rows >= LEAST_ROWS
    cvs = {k: _digits(_in_log_steps(cv.clip(0.1), _CV_STEP), 2) for k, cv in means.cvs.items()}
    rows = means.rows if exact else _coarse_rows(means.rows)
    coarse = Means(rows, means.bias, dict(means.losses), cvs, means.bias, {})
    for loss, mean in means.losses.items():
        coarse.losses[loss] = _digits(
            _in_log_steps(mean, 1e-5 if exact else coarse.loss_step(loss)), 6 if exact else 4
        )
    step = coarse.bias_step / (100 if exact else 1)
    bias = [
        rounded(v, s / 10)
        for v, s in zip((np.rint(means.bias / step) * step).tolist(), step.tolist(), strict=True)
    ]
    return Table(
        rows=(rows * kept).astype(int).tolist(),
        bias=(np.array(bias) * kept + 0.0).tolist(),
        losses={loss: (mean * kept).tolist() for loss, mean in coarse.losses.items()},
        cvs={loss: (cv * kept).tolist() for loss, cv in cvs.items()},
    )


def _between(tally: Tally, view: int) -> tuple[float, float]:
    """By the method of moments: what the bins vary between periods, beyond their rows' noise."""
    layout, loss = tally.layout, night_loss(tally.layout)
    cells = Means.of_sums(tally.sums["periods"][:, view], layout)
    bins = Means.of_sums(tally.sums["periods"][:, view].sum(axis=0), layout)
    rows, square = cells.rows.clip(1), bins.losses[SQUARED].clip(1e-300)
    apart = 1 - cells.rows / bins.rows.clip(1)  # a period is itself part of its bin's mean
    weights = cells.rows * (apart > 0.1) * (square > 1e-200)
    if not weights.any():
        return 0.0, 0.0
    shifts = np.square(cells.bias - bins.bias) / square / apart.clip(0.1) - 1 / rows
    ratios = (cells.losses[loss] / bins.losses[loss].clip(1e-300)).clip(0.05)
    growths = np.square(np.log(ratios)) / apart.clip(0.1) - np.log1p(bins.cvs[loss] ** 2 / rows)
    shift, growth = (max(float(np.average(v, weights=weights)), 0.0) for v in (shifts, growths))
    return round(shift, 3), round(growth, 3)


def _inputs(tally: Tally, view: int, size: int, numeric: bool, by_period: bool) -> Inputs:
    sums, values = tally.sums["inputs"][view], tally.sums["values"][view]
    if by_period:
        sums, values = sums[:-1], values[:-1]
    else:
        sums, values = sums.sum(axis=0, keepdims=True), values.sum(axis=0, keepdims=True)
    given = sums[:, columns.GIVEN].clip(1)
    known = (given - sums[:, columns.MISSING]).clip(1)
    commonest = values.max(axis=1) / known
    magnitude = spread = None
    if numeric and (used := sums[:, columns.NOT_ZERO] >= LEAST_ROWS / 2).any():
        sizes = sums[used, columns.LOG_SIZE] / sums[used, columns.NOT_ZERO]
        magnitude = round(float(sizes.mean()), 2), round(float(sizes.std(ddof=used.sum() > 1)), 3)
        spread = round(float(np.median(log_spread(sums))), 2)
    return Inputs(
        rows=_coarse_rows(tally.sums["bins"][view, :size]).astype(int).tolist(),
        missing=round(float((sums[:, columns.MISSING] / given).max()), 2),
        commonest=round(float(commonest.max()), 2),
        strange=round(float((sums[:, columns.STRANGE] / given).max()), 2),
        magnitude=magnitude,
        spread=spread,
        by_period=bool(by_period and np.median(commonest) > _CONSTANT),
        cycles=_cycles(tally.layout.periods, values.argmax(axis=1)),
    )


def _cycles(plan: PeriodPlan | None, commonest: Ints) -> bool:
    """Whether each period's commonest value goes round as weekdays do, not on as months do."""
    if plan is None or not plan.in_time_order:
        return False
    return bool(np.count_nonzero(np.diff(commonest)) >= _CYCLES * len(np.unique(commonest)))


def log_spread(sums: Floats) -> Floats:
    """The log SD of a column as a share of its range, from a tally's sums (..., columns)."""
    known = (sums[..., columns.GIVEN] - sums[..., columns.MISSING]).clip(1)
    variance = sums[..., columns.SQUARES] / known - np.square(sums[..., columns.SUM] / known)
    return np.asarray(np.log(variance.clip(1e-24)) / 2)


def _pairing(tally: Tally, key: str, least_rows: int) -> Pairing | None:
    pairs = tally.sums["pairs", key]
    starts = group_starts(
        pairs[:, 0].astype(np.intp), max(least_rows, 0.8 * tally.complete / _GROUPS)
    )
    if len(starts) < 3:
        return None
    sums = _digits(np.add.reduceat(pairs[:, 2:], starts), 4).T.tolist()
    by_loss = dict(zip(sorted(tally.layout.caps), sums, strict=True))
    return Pairing(key=key, digest=digest(pairs), starts=starts, sums=by_loss)


def _coarse_rows(rows: Floats) -> Floats:
    return np.asarray(np.rint(rows / _ROWS_STEP) * _ROWS_STEP * (rows >= LEAST_ROWS))


def _in_log_steps(values: Floats, step: Floats | float) -> Floats:
    return np.asarray(
        np.exp(np.rint(np.log(values.clip(1e-200)) / step) * step) * (values > 1e-200)
    )


def _digits(values: Any, digits: int) -> Any:
    short = np.vectorize(lambda value: float(f"{value:.{digits}g}"), otypes=[float])(values)
    return short if np.ndim(values) else float(short)
