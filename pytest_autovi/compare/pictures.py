"""The plot data of a comparison: the baseline's bins, and only real rows of today."""

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.compare.axes import RANGES, Axis
from pytest_autovi.compare.document import Column
from pytest_autovi.compare.scan import Ranking, Scan
from pytest_autovi.compare.scored import Scored
from pytest_autovi.compare.table import ERROR, WHOLE
from pytest_autovi.facts import Picture
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.reports.figures import comparisons

_MOST_BARS = RANGES + 1


def losses_by_bin(
    scan: Scan, segment: int, ranking: Ranking, order: Ints, failed: Floats
) -> Picture:
    """The metric in the bins of one segment's view, then and now."""
    bins, members = _bins_beside(scan, segment, order), scan.segments.members
    inside = np.isin(members.indices[members.indptr[bins]], members[[segment]].indices)
    shown = [ranking.segment(k) for k in bins.tolist()]
    metric = ranking.segment(segment).metric
    return Picture(
        comparisons.segments,
        name=scan.segments.name(segment),
        metric=metric,
        regions=[each.region for each in shown],
        old=np.array([each.old if each.metric == metric else np.nan for each in shown]),
        new=np.array([each.new if each.metric == metric else np.nan for each in shown]),
        marked=failed[bins] | (inside & failed[segment]),
        of=_count(scan, segment),
    )


def errors_by_bin(scan: Scan, segment: int, order: Ints, rows: Scored | None) -> Picture:
    """Each bin's mean error and spread, with today's rows in their bins."""
    segments, name = scan.segments, scan.segments.name(segment)
    axis, start = segments.axes[name], segments.starts[segments.view[segment]]
    is_ranges = isinstance(axis, Axis) and bool(axis.bounds)
    bins = (
        start + np.arange(axis.size)
        if is_ranges and not scan.losses.quantile
        else _bins_beside(scan, segment, order)
    )
    old, new = scan.old[bins], scan.new[bins]
    old_means = np.where(old.rows > 0, old.mean(ERROR), np.nan)
    new_means = np.where(new.rows > 0, new.mean(ERROR, WHOLE), np.nan)
    regions = (
        []
        if is_ranges and not scan.losses.quantile
        else [segments.region(k) for k in bins.tolist()]
    )
    if quantile := scan.losses.quantile:
        covered = {"old": 100 * (quantile - old_means), "new": 100 * (quantile - new_means)}
        marked, of = bins == segment, _count(scan, segment)
        return Picture(
            comparisons.segments,
            name=name,
            metric="coverage",
            regions=regions,
            **covered,
            marked=marked,
            of=of,
        )
    x = errors = np.empty(0)
    if rows is not None and (name in rows.columns or not isinstance(axis, Axis)):
        places = np.full(axis.size, -1.0)
        cells = segments.members.indices[segments.members.indptr[[start, *bins]]]
        places[cells[1:] - cells[0]] = np.arange(len(bins))
        numbers = (
            axis.numbers(rows.columns[name])
            if isinstance(axis, Axis) and is_ranges
            else places[axis.bins(name, rows.columns)]
        )
        if numbers is not None:
            drawn = rows.complete & (is_ranges | (numbers >= 0))
            x, errors = numbers[drawn], (rows.y - rows.mu)[drawn]
    return Picture(
        comparisons.bands,
        name=name,
        bounds=axis.bounds if isinstance(axis, Axis) else (),
        regions=regions,
        n=int(new.rows.sum()),
        x=x,
        y=errors,
        old_means=old_means,
        old_sds=np.sqrt((old.mean(SQUARED) - old_means**2).clip(0)),
        new_means=new_means,
    )


def distribution(column: Column, tonight: Floats, outside: float) -> Picture:
    """The share of rows in each bin, then and now. Of many, those that moved most."""
    before = np.array(column.inputs.rows, float)
    old, new = before / max(before.sum(), 1), tonight / tonight.sum()
    bins = np.sort(np.argsort(-np.abs(new - old), kind="stable")[:_MOST_BARS])
    return Picture(
        comparisons.distribution,
        name=column.name,
        regions=[column.axis.region(column.name, k) for k in bins.tolist()],
        old=old[bins],
        new=new[bins],
        outside=outside if column.axis.bounds else 0.0,
        of=int(np.count_nonzero(old + new)),
    )


def _bins_beside(scan: Scan, segment: int, order: Ints) -> Ints:
    """The bins of a segment's view: all of a few in their own order, or else the worst first."""
    alike = _is_beside(scan, segment)
    return np.flatnonzero(alike) if alike.sum() <= _MOST_BARS else order[alike[order]][:_MOST_BARS]


def _count(scan: Scan, segment: int) -> int:
    return int(np.count_nonzero(_is_beside(scan, segment)))


def _is_beside(scan: Scan, segment: int) -> Floats:
    segments = scan.segments
    return np.asarray((segments.view == segments.view[segment]) & segments.is_bin & scan.judged)
