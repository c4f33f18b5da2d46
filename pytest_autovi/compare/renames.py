"""Find columns that only changed their name, by how their rows fill the baseline's bins."""

import operator
from functools import partial

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.axes import LEAST_ROWS
from pytest_autovi.compare.document import Column, Document
from pytest_autovi.compare.scored import PERIOD, Scored
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.partitions import Batches

_PAIRS_TRIED = 100_000
_SAME_ROWS = 0.02  # the share of rows that may be in other bins, beside those that came or went


def candidates(stored: Document, columns: frozenset[str]) -> tuple[list[Column], list[str]]:
    """The views that are gone and the columns that are new; neither, unless there are both."""
    gone = [
        view for view in stored.views if view.name not in columns and any(view.inputs.rows[:-1])
    ]
    new = sorted(columns - {*stored.view_names, *stored.left_out, PERIOD})
    return (gone, new) if 0 < len(gone) * len(new) <= _PAIRS_TRIED else ([], [])


def renamed(batches: Batches, gone: list[Column], new: list[str]) -> dict[str, str]:
    """Today's name -> the baseline's, with the closest pairs first."""
    counts = batches.fold(partial(_counts, gone=gone, new=new), operator.add)
    ends, pairs = np.cumsum([view.axis.size for view in gone])[:-1], []
    for view, rows in zip(gone, np.split(counts, ends, axis=1), strict=True):
        before = np.array(view.inputs.rows)
        apart = np.abs(rows - before) * ((before > 0) | (rows >= 2 * LEAST_ROWS))
        room = _SAME_ROWS * before.sum() + 2 * view.axis.size + abs(rows[0].sum() - before.sum())
        room = min(room, before.sum() / 4)
        pairs += [
            (d, view.name, name)
            for d, name in zip(apart.sum(axis=1).tolist(), new, strict=True)
            if d <= room
        ]
    found: dict[str, str] = {}
    for _, old, name in sorted(pairs):
        if name not in found and old not in found.values():
            found[name] = old
    return found


def _counts(fit: Fit, gone: list[Column], new: list[str]) -> Floats:
    """Rows (new columns, bins of all the views that are gone)."""
    rows = Scored.of(fit)

    def by_bin(view: Column, name: str) -> Floats:
        column = rows.columns.get(name)
        is_alike = column is not None and (column.levels is None) == bool(view.axis.bounds)
        bins = view.axis.bins(name, rows.columns) if is_alike else view.axis.size - 1
        return np.bincount(np.broadcast_to(bins, len(rows)), minlength=view.axis.size)

    return np.array([np.concatenate([by_bin(view, name) for view in gone]) for name in new])
