"""Format 2, of release 0.2.0, as today's document."""

import math
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from pytest_autovi.compare import inputs
from pytest_autovi.compare.axes import Axis
from pytest_autovi.compare.document import (
    FORMAT_VERSION,
    Column,
    Count,
    Document,
    Errors,
    Inputs,
    MadeFrom,
    Means,
    Number,
    Pairing,
    Periods,
    Size,
    Tail,
)
from pytest_autovi.fits.losses import SQUARED, OwnLoss

_MOST_CAPPED = 20  # it doesn't say how many rows its caps cut
_DECILES = 2.56  # SDs between the outer deciles of a normal
_USUAL_SDS = 2.0  # of a column's log size between periods, that few periods exceed
# It kept no periods' worst segments. These are about those of real series with a few features.
_WORST = ((1.2, 0.25), (1.2, 0.25))


class _Table(Struct):
    rows: list[Count]
    bias: list[Number]
    losses: dict[str, list[Size]]
    cvs: dict[str, list[Size]]


class _Axis(Struct):
    bounds: tuple[float, ...] = ()
    whole: bool = False
    levels: tuple[str, ...] = ()
    other_levels: tuple[str, ...] = ()


class _Inputs(Struct):
    rows: list[Count]
    missing: Size
    commonest: Size
    strange: Size
    magnitude: tuple[Number, Size] | None = None
    spread: Number | None = None  # the log SD, as a share of the axis
    by_period: bool = False
    cycles: bool = False


class _View(Struct):
    name: str
    axis: _Axis
    inputs: _Inputs
    errors: _Table | None = None
    between: tuple[Size, Size] = (0.0, 0.0)


class _Errors(Struct):
    caps: dict[str, Size]
    tail: Tail
    overall: _Table
    own_loss: OwnLoss | None = None


class _Periods(Struct):
    column: str
    count: Count
    errors: _Table | None = None


class _Pairing(Struct):
    key: str
    digest: str
    starts: list[Count]
    sums: dict[str, list[Size]]


class _File(Struct, forbid_unknown_fields=True):
    format_version: int
    rows: Count
    metrics: dict[str, Number]
    made_from: MadeFrom
    rows_without_prediction: Count
    view_names: list[str]
    views: list[_View]
    left_out: dict[str, str] = {}
    errors: _Errors | None = None
    periods: _Periods | None = None
    pairings: list[_Pairing] = []


def migrate(data: dict[str, Any]) -> Document:
    file = msgspec.convert(data, _File)
    periods = None
    if old := file.periods:
        table = _means(old.errors, file) if old.errors else None
        rows = round(float(np.median(table.rows))) if table else file.rows
        periods = Periods(column=old.column, count=old.count, rows=rows, errors=table, worst=_WORST)
    # Rows are no longer paired by their position, which a shuffle would change.
    keys = {"": (), "(all features)": (*file.view_names[1:], *file.left_out)}
    pairings = [
        Pairing(key=keys.get(p.key, (p.key,)), digest=p.digest, starts=p.starts, sums=p.sums)
        for p in file.pairings
        if p.key != "(position)"
    ]
    return Document(
        format_version=FORMAT_VERSION,
        rows=file.rows,
        metrics=file.metrics,
        made_from=file.made_from,
        rows_without_prediction=file.rows_without_prediction,
        left_out=file.left_out,
        view_names=file.view_names,
        errors=_errors(file.errors, file) if file.errors else None,
        periods=periods,
        pairings=pairings,
        views=[_view(view, file) for view in file.views],
    )


def _means(table: _Table, file: _File) -> Means:
    """A quantile's bias was its mean error, and is now its coverage."""
    bias: list[Any] = [None] * len(table.rows) if file.made_from.quantile else table.bias
    return Means(rows=table.rows, bias=bias, losses={k: [*v] for k, v in table.losses.items()})


def _errors(old: _Errors, file: _File) -> Errors:
    overall, metrics = _means(old.overall, file), file.metrics
    if wape := metrics.get("wape"):
        overall = msgspec.structs.replace(overall, volume=[metrics["mae"] / wape - metrics["bias"]])
    cut = (metrics["rmse"] ** 2 - 1.0001 * old.overall.losses[SQUARED][0]) * file.rows
    return Errors(
        own_loss=old.own_loss,
        caps=old.caps,
        capped=min(math.ceil(max(cut, 0) / old.caps[SQUARED]), _MOST_CAPPED),
        tail=old.tail,
        overall=overall,
        noise={loss: cvs[0] ** 2 for loss, cvs in old.overall.cvs.items()},
    )


def _view(view: _View, file: _File) -> Column:
    axis, old, table = view.axis, view.inputs, view.errors
    usual = {
        inputs.MISSING: old.missing,
        inputs.COMMONEST: old.commonest,
        inputs.UNSEEN: old.strange,
    }
    usual |= {} if axis.bounds else {inputs.RECASED: 0.0}
    has_periods = file.periods is not None and file.periods.count >= 6
    if old.magnitude:
        usual[inputs.SCALE] = _USUAL_SDS * old.magnitude[1] if has_periods else math.log(2) / 4
    width = axis.bounds[-1] - axis.bounds[0] if axis.bounds else 1
    weights = np.array(table.rows if table else []) + 1e-9
    return Column(
        name=view.name,
        axis=Axis(bounds=axis.bounds, whole=axis.whole, levels=axis.levels),
        inputs=Inputs(
            rows=old.rows,
            usual=usual,
            range=(axis.bounds[0], axis.bounds[-1]) if axis.bounds else None,
            magnitude=old.magnitude[0] if old.magnitude else None,
            spread=None if old.spread is None else old.spread + math.log(_DECILES * width),
            more_levels=axis.other_levels,
            moves=old.by_period and not old.cycles,
        ),
        errors=_means(table, file) if table else None,
        noise={
            k: float(np.average(np.square(v), weights=weights))
            for k, v in (table.cvs if table else {}).items()
        },
        between=(view.between[0], view.between[1] * (4 if file.made_from.quantile else 1)),
    )
