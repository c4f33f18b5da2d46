"""Products of two columns, which no plot against one column shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import TYPE_CHECKING

import numpy as np

from pytest_autovi.arrays import Floats, Ints, chi2_evidence, winsorised
from pytest_autovi.data.columns import FITTED
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults.fault import Explanation, Leftover, Symptom
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.faults.terms import AddedTerms
from pytest_autovi.nulls.design import Projection, orthonormal
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import INTERACTION
from pytest_autovi.reports.figures.colours import BOOT, MUTED, NULL, OTHER, REAL
from pytest_autovi.reports.figures.style import axis_name, label_places, legend, style
from pytest_autovi.views.bins import BINS
from pytest_autovi.views.view import View
from pytest_autovi.vision.plots import Shown
from pytest_autovi.wording import printable
from pytest_autovi.words.sentences import column, extent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# Every pair is tried among the columns that move the fitted values most, up to this many
# contrasts. The others are each tried against the fitted values, so cost is linear in them.
_PAIRED_CONTRASTS = 32
_CONTRASTS_PER_FACTOR = 5

_IN_THE_MODEL = 0.03  # the share of a product that the design must leave, for it to be tried
_LINES, _POINTS_PER_LINE = 4, 6  # in the picture


class Interactions(Detector):
    """The largest score test of any pair of columns."""

    name = "the test of interactions"
    weights = (0.08,)

    def __init__(
        self, views: Sequence[View], bins: Ints, projection: Projection, *, robust: bool
    ) -> None:
        """`bins` (views, rows) are on the rows to be scored. `robust` allows any spread."""
        self._robust = robust
        contrasts = _contrasts(views, bins, projection.basis.dtype)
        self.pairs = _pairs(views, contrasts)
        ends = np.cumsum([0, *map(len, contrasts)]).tolist()
        own = [range(start, end) for start, end in pairwise(ends)]
        first, second = np.array([(j, k) for a, b in self.pairs for j in own[a] for k in own[b]]).T
        sizes = [len(own[a]) * len(own[b]) for a, b in self.pairs]
        self._ends = np.cumsum(sizes)
        self._starts, columns = self._ends - sizes, np.concatenate(contrasts)
        products = columns[first] * columns[second]
        left = projection.residuals(products)
        before, after = (np.einsum("ij,ij->i", v, v) for v in (products, left))
        tried = after > _IN_THE_MODEL * before
        self._raw, self._tried = products, tried
        self._products = left * (tried / np.sqrt(after + 1e-30))[:, None].astype(left.dtype)
        self._df = np.maximum(np.add.reduceat(tried, self._starts, dtype=float), 1)

    @staticmethod
    def applies(views: Sequence[View]) -> bool:
        return sum(view.name != FITTED for view in views) > 1

    def score(self, plots: Floats) -> Floats:
        evidence = self.by_pair(plots).max(axis=1) - np.log(len(self.pairs))
        return np.asarray(np.maximum(evidence, -2)[None])

    def by_pair(self, plots: Floats) -> Floats:
        """-log p (plots, pairs)."""
        if not self._robust:
            chi2 = np.square(plots @ self._products.T)
        else:
            plots = winsorised(plots)
            squares = plots * plots
            # Halfway to the sandwich variance, which by itself would swallow the product's signal.
            variance = (squares @ np.square(self._products).T + squares.mean(axis=1)[:, None]) / 2
            chi2 = np.square(plots @ self._products.T) / (variance + 1e-30)
        return np.asarray(chi2_evidence(np.add.reduceat(chi2, self._starts, axis=1), self._df))

    def products(self, pair: int) -> Floats:
        """(rows, products)"""
        own = slice(self._starts[pair], self._ends[pair])
        return np.asarray(self._raw[own][self._tried[own]].T)


def _contrasts(views: Sequence[View], bins: Ints, dtype: np.dtype) -> list[Floats]:
    """For each view, centred columns (count, rows) that don't correlate with each other.

    Numbers go by their bins, so that a wild or missing value has no more weight than another.
    """
    numeric = bins.astype(dtype)
    numeric -= numeric.mean(axis=1, keepdims=True)
    contrasts = list(numeric[:, None])
    for k, view in enumerate(views):
        if view.is_factor and (levels := np.count_nonzero(view.totals)) > 2:
            common = np.argsort(-view.totals, kind="stable")[
                : min(levels - 1, _CONTRASTS_PER_FACTOR)
            ]
            dummies = (bins[k, :, None] == common) * 1.0
            basis = orthonormal(dummies - dummies.mean(axis=0))
            contrasts[k] = basis.T.astype(dtype) if basis.size else contrasts[k]
    return contrasts


def _pairs(views: Sequence[View], contrasts: list[Floats]) -> list[tuple[int, int]]:
    columns = [k for k, view in enumerate(views) if view.name != FITTED]
    if sum(len(contrasts[k]) for k in columns) <= _PAIRED_CONTRASTS:
        return list(combinations(columns, 2))

    def pull(k: int) -> float:
        return float(
            np.square(contrasts[k] @ contrasts[0][0]).sum()
            / (np.square(contrasts[k][0]).sum() + 1e-30)
        )

    columns.sort(key=pull, reverse=True)
    count = int(
        np.searchsorted(np.cumsum([len(contrasts[k]) for k in columns]), _PAIRED_CONTRASTS, "right")
    )
    return [*combinations(sorted(columns[:count]), 2), *((0, k) for k in columns[count:] if k)]


def tests(lineup: LineupRows, null: NullModel) -> Iterator[Detector]:
    views, is_normal = lineup.prepared.views, lineup.shown is Shown.EVERYTHING
    if INTERACTION not in lineup.prepared.residuals.allowed and Interactions.applies(views):
        yield Interactions(views, lineup.bins, lineup.sample.projection, robust=not is_normal)


def likeliest(
    errors: Floats, views: Sequence[View], projection: Projection
) -> tuple[tuple[int, int], AddedTerms] | None:
    """A pair of views, and their products."""
    if not Interactions.applies(views):
        return None
    test = Interactions(views, np.array([view.bins for view in views]), projection, robust=True)
    errors = winsorised(errors)
    pair = int(test.by_pair(errors[None])[0].argmax())
    terms = AddedTerms.of(test.products(pair), errors, projection, len(test.pairs))
    return (test.pairs[pair], terms) if terms else None


def explain(left: Leftover) -> Explanation | None:
    found = (
        None if INTERACTION in left.allowed else likeliest(left.errors, left.views, left.projection)
    )
    if found is None:
        return None
    prepared, (pair, terms) = left.prepared, found

    def taken_out() -> Leftover:
        first, second = sorted((prepared.views[k] for k in pair), key=lambda view: view.is_factor)
        effect, picture = _described(prepared, first, second)
        text = "a term for {first:name}:{second:name}"
        if prepared.fit.held_out or first.name == FITTED:
            text = "a model in which {first:name} and {second:name} can interact"
        remedy = Fact("product", text, first=first.name, second=second.name)
        symptom = Symptom(
            INTERACTION, terms.divergence, effect, remedy, first.name, picture=picture
        )
        return terms.taken_out(left, symptom)

    return Explanation(terms.evidence, terms.gain, taken_out)


def _described(prepared: PreparedFit, along: View, by: View) -> tuple[Fact, Picture]:
    """How far errors rise from one part of a view to another, in two parts of a second view."""
    observed, predicted, _ = prepared.measured
    errors = observed - predicted
    lines, points = (
        _parts(by, _LINES if by.is_factor else 2),
        _parts(along, 5 if along.is_factor else 2),
    )

    def means(points: list[tuple[object, Floats]]) -> tuple[Floats, Floats]:
        cells = [[prepared.kept & line & point for _, point in points] for _, line in lines]
        sizes = np.array([[np.count_nonzero(cell) for cell in row] for row in cells])
        sums = np.array([[errors @ cell for cell in row] for row in cells])
        return np.divide(sums, sizes, np.full(sums.shape, np.nan), where=sizes > 0), sizes

    table, sizes = means(points)
    rises = table[:, None, :] - table[:, :, None]  # (line, from, to)
    noise = 1 / sizes.clip(1)[:, None, :] + 1 / sizes.clip(1)[:, :, None]
    z = (
        (rises[:, None] - rises)
        / np.sqrt(noise[:, None] + noise)
        * np.triu(np.ones(rises.shape[1:]))
    )
    up, down, start, end = np.unravel_index(np.nan_to_num(z).argmax(), z.shape)
    text = "the effect of {first:name} depends on {second:name}"
    effect = Fact("vague_interaction", text, first=along.name, second=by.name)
    if z[up, down, start, end] > 0:
        effect = Fact(
            "interaction",
            text + ": where {first:name} is {end:extent} rather than {start:extent}, the mean "
            "error differs by {rises[0][1]:+n} if {second:name} is {rises[0][0]:extent}, but by "
            "{rises[1][1]:+n} if it is {rises[1][0]:extent}",
            first=along.name,
            second=by.name,
            start=points[start][0],
            end=points[end][0],
            rises=(
                (lines[up][0], float(rises[up, start, end])),
                (lines[down][0], float(rises[down, start, end])),
            ),
        )
    finer = points if along.is_factor else _parts(along, _POINTS_PER_LINE)
    picture = Picture(
        crossing_lines,
        is_apart=True,
        along=along.name,
        lines=[r for r, _ in lines],
        points=[r for r, _ in finer],
        means=means(finer)[0],
    )
    return effect, picture


def _parts(view: View, count: int) -> list[tuple[object, Floats]]:
    """Up to `count` regions with their rows: the commonest levels, or equal ranges."""
    if view.is_factor:
        common = np.sort(np.argsort(-view.totals, kind="stable")[:count])
        return [view.region(k, k) for k in common.tolist() if view.totals[k]]
    totals = view.totals * (np.arange(BINS) >= view.has_missing)
    filled = np.flatnonzero(totals)
    part = ((np.cumsum(totals) - totals / 2) * count / totals.sum()).astype(int)[filled]
    runs = [filled[part == k] for k in np.unique(part)]
    missing = [view.region(0, 0)] if len(runs) == 1 and view.has_missing else []
    return [*missing, *(view.region(int(run[0]), int(run[-1])) for run in runs)]


def crossing_lines(ax: Axes, plot: Picture) -> None:
    style(
        ax,
        f"Mean error, by {column(plot.lines[0].view)}",
        axis_name(plot.along),
        "outcome - prediction",
    )
    ax.axhline(0, color=MUTED, linewidth=0.8)
    for region, means, colour, marker in zip(
        plot.lines, plot.means, (REAL, NULL, BOOT, OTHER), "osD^", strict=False
    ):
        ax.plot(
            np.flatnonzero(~np.isnan(means)),
            means[~np.isnan(means)],
            marker=marker,
            color=colour,
            label=" " + printable(extent(region), 18),
        )
    label_places(ax, range(len(plot.points)), [extent(region) for region in plot.points])
    legend(ax)
