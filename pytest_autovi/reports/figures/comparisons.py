"""Panels of today beside a baseline. They draw what a baseline holds, and only real rows."""

import numpy as np
from matplotlib.axes import Axes

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact, Region
from pytest_autovi.reports.figures.colours import FAINT, INK, NULL, REAL
from pytest_autovi.reports.figures.residuals import jittered, points
from pytest_autovi.reports.figures.style import label_places, legend, remark, style
from pytest_autovi.reports.words import METRIC_NAMES, column, extent
from pytest_autovi.wording import counted, percent

_MOST_DATES = 8


def bands(ax: Axes, plot: Fact, title: str = "Errors", *, today: bool = True) -> None:
    name = column(plot.name).removeprefix("the ")
    style(ax, title, name, "outcome - prediction")
    x, edges = jittered(plot.x), np.arange(len(plot.old_means) + 1) - 0.5
    if plot.bounds:  # missing values get a place to the right
        gap = np.ptp(plot.bounds) / 15
        edges = np.r_[plot.bounds, plot.bounds[-1] + gap]
        x = np.nan_to_num(plot.x, nan=edges[-1] - gap / 2)
        known = plot.x[(plot.x >= edges[0]) & (plot.x <= edges[-2])]
        if len(known) and np.isnan([plot.old_means[-1], plot.new_means[-1]]).all():
            # The stored range is far wider than the rows, so that it tells no row's value.
            edges[0] = min(known.min(), edges[1] - gap / 3)
            edges[-2:] = max(known.max(), edges[-3] + gap / 3)
    else:
        shown = len(edges) - 1 - bool(np.isnan([plot.old_means[-1], plot.new_means[-1]]).all())
        label_places(ax, range(shown), [*plot.levels, "(other)"][:shown])
    low, high = plot.old_means - 2 * plot.old_sds, plot.old_means + 2 * plot.old_sds
    ax.bar(
        edges[:-1],
        high - low,
        np.diff(edges),
        low,
        align="edge",
        color=NULL,
        alpha=0.22,
        label="baseline, mean ± 2 SD",
    )
    ax.hlines(plot.old_means, edges[:-1], edges[1:], color=NULL, lw=1.5)
    ax.use_sticky_edges = False
    if today:
        inside = (x >= edges[0]) & (x <= edges[-1])
        points(ax, x[inside], plot.y[inside])
        ax.hlines(
            plot.new_means,
            edges[:-1],
            edges[1:],
            color=REAL,
            lw=2.5,
            label="today's mean",
            zorder=4,
        )
        cut = (
            [f"{len(x):,} of {plot.n:,} rows, with the most extreme; means use all"]
            if len(x) < plot.n
            else []
        )
        cut += (
            [f"{counted(int((~inside).sum()), 'row')} of these out of range, not drawn"]
            if not inside.all()
            else []
        )
        if cut:
            remark(ax, "; ".join(cut))
    legend(ax)


def segments(ax: Axes, plot: Fact) -> None:
    metric = METRIC_NAMES[plot.metric]
    style(ax, f"{metric[0].upper()}{metric[1:]}, by {column(plot.name)}", column(plot.name), metric)
    _side_by_side(ax, plot.regions, plot.old, plot.new)
    for place in np.flatnonzero(plot.marked):
        ax.axvspan(place - 0.5, place + 0.5, color=FAINT, alpha=0.35, lw=0, zorder=0)


def distribution(ax: Axes, plot: Fact) -> None:
    style(ax, f"Values of {column(plot.name)}", column(plot.name), "% of rows")
    used = np.flatnonzero(plot.old + plot.new)
    _side_by_side(ax, [plot.regions[k] for k in used], 100 * plot.old[used], 100 * plot.new[used])
    if plot.outside > 0.005:
        remark(
            ax, f"{percent(plot.outside)} of today's are out of range, and count in the end bins"
        )


def _side_by_side(ax: Axes, regions: list[Region], old: Floats, new: Floats) -> None:
    places = np.arange(len(regions))
    ax.bar(places - 0.2, old, 0.4, color=NULL, alpha=0.55, label="baseline")
    ax.bar(places + 0.2, new, 0.4, color=REAL, label="today")
    label_places(ax, places.tolist(), ["(other)" if r.is_rare else extent(r) for r in regions])
    legend(ax)


def history(ax: Axes, plot: Fact) -> None:
    style(ax, "History", "", "RMSE")
    places, verdicts = np.arange(len(plot.labels)), np.array(plot.verdicts)
    rmse = np.array(plot.rmse, float)
    low, usual, high = np.array([band or (np.nan,) * 3 for band in plot.bands]).T
    ax.bar(places, high - low, 1, low, color=NULL, alpha=0.22, label="baseline's band")
    ax.hlines(usual, places - 0.5, places + 0.5, color=NULL, lw=1)
    ax.plot(places, rmse, "o-", color=INK, ms=3, lw=1, label="each night")
    failed, unjudged = verdicts == "failed", np.isnan(rmse)
    ax.plot(places[failed], rmse[failed], "D", color=REAL, ms=7, mec="white", label="failed")
    for rows, marker, colour in (
        (unjudged & (verdicts != "passed"), "X", REAL),
        (unjudged & (verdicts == "passed"), "o", FAINT),
    ):
        if rows.any():
            label = "red, no RMSE" if colour == REAL else "inputs only"
            ax.plot(
                places[rows],
                np.full(rows.sum(), 0.05),
                marker,
                color=colour,
                transform=ax.get_xaxis_transform(),
                label=label,
            )
    ax.use_sticky_edges = False
    ticks = places[::-1][:: -(-len(places) // _MOST_DATES)][::-1]
    label_places(ax, ticks.tolist(), [plot.labels[k] for k in ticks])
    legend(ax)
