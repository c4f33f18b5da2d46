"""Format 1, of release 0.1.0, as today's document. It has no pairings and no periods."""

import math
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from pytest_autovi.arrays import Floats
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
    Size,
    Tail,
)
from pytest_autovi.compare.inputs import COMMONEST, MISSING, RECASED, UNSEEN
from pytest_autovi.data.columns import MISSING_LEVEL
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED

# Its counts are in bands of (error - centre) / spread, with these edges.
_ABOVE = np.array([0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3, 4, 6, 8])
_EDGES = np.r_[-_ABOVE[::-1], 0, _ABOVE]
_CENTRES = (_EDGES[:-1] + _EDGES[1:]) / 2

_CAP = 7  # times the root of the errors' fourth over their second moment: about as format 2 caps
_TAIL_INDEX = 0.3  # format 1 has none, so a heavy one is assumed
_NOTE = (
    "The baseline has format 1, which can't pair rows, keeps no periods, and has only an estimate "
    "of the MAE. Make it again to gain them."
)
_DOMINATED = (
    "One wild row dominates this format 1 baseline, and would hide any change. Make it again, and "
    "such rows are capped."
)


class _Summary(Struct):
    rows: Count
    rows_without_prediction: int
    rmse: Size
    mean_error: Number
    mean_outcome: Number
    kurtosis: Size
    views: list[str]


class _View(Struct):
    name: str
    mean_error: list[Number]
    rms_error: list[Size]
    counts: list[list[Count]]
    bounds: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()


class _File(Struct):
    summary: _Summary
    made_from: MadeFrom
    notes: list[str]
    views: list[_View]


def migrate(data: dict[str, Any]) -> Document:
    file = msgspec.convert(data, _File)
    summary = file.summary
    for view in file.views:
        if {len(row) for row in view.counts} != {len(_CENTRES)} or np.sum(
            view.counts
        ) != summary.rows:
            raise ValueError(f"the table of {view.name!r} doesn't add up")
    if not file.views or not summary.rows:
        raise ValueError("some of its views are missing")
    noise, rows = max(summary.kurtosis - 1, 0.01), summary.rows
    large = summary.rmse * math.sqrt(max(summary.kurtosis, 1))
    errors = Errors(
        caps={ABSOLUTE: _CAP * large, SQUARED: (_CAP * large) ** 2},
        tail=Tail(start=large, share=0.1, index=_TAIL_INDEX),
        overall=Means(
            rows=[rows],
            bias=[summary.mean_error],
            losses={SQUARED: [summary.rmse**2]},
            volume=[summary.mean_outcome - summary.mean_error],
        ),
        noise={SQUARED: noise},
        weighs=False,
        refusal=_DOMINATED if noise > rows / 4 else "",
    )
    return Document(
        format_version=FORMAT_VERSION,
        rows=rows,
        metrics={
            "rmse": summary.rmse,
            "mae": _mean_absolute(file.views[0]),
            "bias": summary.mean_error,
        },
        made_from=file.made_from,
        rows_without_prediction=max(summary.rows_without_prediction, 0),
        view_names=summary.views,
        errors=errors,
        views=[_view(view, noise) for view in file.views],
        notes=[*file.notes, _NOTE],
    )


def _view(view: _View, noise: float) -> Column:
    rows = np.sum(view.counts, axis=1)
    shares = rows / rows.sum()
    missing = shares[-1]
    if not view.bounds:
        missing = shares[view.levels.index(MISSING_LEVEL)] if MISSING_LEVEL in view.levels else 0
    usual = {
        MISSING: float(missing),
        RECASED: 0.0,
        COMMONEST: float(shares.max() / max(1 - missing, 1e-9)),  # no value has more than its bin
        UNSEEN: 0.0 if view.bounds else float(shares[-1]),
    }
    ends = (view.bounds[0], view.bounds[-1]) if view.bounds else None
    return Column(
        name=view.name,
        axis=Axis(bounds=view.bounds, levels=view.levels),
        inputs=Inputs(rows=rows.tolist(), usual=usual, range=ends),
        errors=Means(
            rows=rows.tolist(),
            bias=[*view.mean_error],
            losses={SQUARED: np.square(view.rms_error).tolist()},
        ),
        noise={SQUARED: noise},
    )


def _mean_absolute(view: _View) -> float:
    """An estimate: each bin's bands, stretched to the mean and the root mean square that it has."""
    counts, mean, square = (
        np.array(view.counts),
        np.array(view.mean_error),
        np.square(view.rms_error),
    )
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    about: Floats = _CENTRES - (shares @ _CENTRES)[:, None]
    stretch = np.sqrt((square - mean**2).clip(0) / ((shares * about**2).sum(axis=1) + 1e-9))
    return float((counts * np.abs(mean[:, None] + stretch[:, None] * about)).sum() / counts.sum())
