"""Panels of today beside a baseline. They draw what a baseline holds, and only real rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact, Region
from pytest_autovi.reports.figures.colours import FAINT, INK, NULL, REAL
from pytest_autovi.reports.figures.style import (
    PLAIN,
    jittered,
    label_places,
    legend,
    points,
    remark,
    style,
)
from pytest_autovi.wording import counted, percent, printable
from pytest_autovi.words.sentences import METRIC_NAMES, column, extent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_MOST_DATES, _MOST_REASONS = 8, 6
_STRIP = 0.1  # of the panel's height, below the axis, for nights that have no RMSE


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
        label_places(ax, range(len(plot.regions)), list(map(_label, plot.regions)))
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
    if plot.of > len(plot.regions):
        remark(ax, f"the worst {len(plot.regions)} of {plot.of:,}")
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
    elif plot.of > len(used):
        remark(ax, f"the {len(used)} of {plot.of:,} that moved most")


def _label(region: Region) -> str:
    text = "(other)" if region.is_rare else extent(region)
    return f"{text}, {_label(region.within)}" if region.within else text


def _side_by_side(ax: Axes, regions: list[Region], old: Floats, new: Floats) -> None:
    places = np.arange(len(regions))
    ax.bar(places - 0.2, old, 0.4, color=NULL, alpha=0.55, label="baseline")
    ax.bar(places + 0.2, new, 0.4, color=REAL, label="today")
    label_places(ax, places.tolist(), list(map(_label, regions)))
    legend(ax)


def history(ax: Axes, plot: Fact) -> None:
    style(ax, "History", "", METRIC_NAMES[plot.metric])
    places, verdicts = np.arange(len(plot.labels)), np.array(plot.verdicts)
    rmse = np.array(plot.values, float)
    low, usual, high = np.array([band or (np.nan,) * 3 for band in plot.bands]).T
    ax.bar(places, high - low, 1, low, color=NULL, alpha=0.22, label="baseline's band")
    ax.hlines(usual, places - 0.5, places + 0.5, color=NULL, lw=1)
    ax.plot(places, rmse, "o-", color=INK, ms=3, lw=1, label="each night")
    failed, unjudged = verdicts != "passed", np.isnan(rmse)
    ax.plot(places[failed], rmse[failed], "D", color=REAL, ms=7, mec="white", label="red")
    ax.use_sticky_edges = False
    ax.set_xlim(-0.7, len(places) - 0.3)
    reasons = _reasons(plot, failed)
    bottom, top = ax.get_ylim()
    ticks = (
        [tick for tick in ax.get_yticks() if bottom <= tick <= top] if not unjudged.all() else []
    )
    span, strip = top - bottom, _STRIP * 1.5 * unjudged.any()
    ax.set_yticks(ticks)
    ax.set_ylim(bottom - strip * span, top + 0.11 * len(reasons) * span)
    if unjudged.any():
        ax.axhspan(
            bottom - strip * span, bottom, color=FAINT, alpha=0.4, lw=0, label="errors not judged"
        )
        for chosen, marker, colour in ((failed, "D", REAL), (~failed, "o", INK)):
            at = places[unjudged & chosen]
            ax.plot(at, np.full(len(at), bottom - strip * span / 2), marker, color=colour, ms=4)
    ax.text(
        0.01,
        0.99,
        "\n".join(reasons),
        transform=ax.transAxes,
        va="top",
        fontsize=8,
        color=REAL,
        **PLAIN,
    )
    dated = places[::-1][:: -(-len(places) // _MOST_DATES)][::-1]
    label_places(ax, dated.tolist(), [plot.labels[k] for k in dated])
    legend(ax)


def _reasons(plot: Fact, failed: Floats) -> list[str]:
    """A line for each of the last runs of red nights that share a reason."""
    runs: list[list[int]] = []
    for k in np.flatnonzero(failed).tolist():
        if runs and runs[-1][-1] == k - 1 and plot.findings[k] == plot.findings[k - 1]:
            runs[-1].append(k)
        else:
            runs.append([k])
    lines = []
    for run in runs[-_MOST_REASONS:]:
        dates = " to ".join(dict.fromkeys(plot.labels[k] for k in (run[0], run[-1])))
        lines.append(printable(f"{dates}: {plot.findings[run[0]] or plot.verdicts[run[0]]}", 80))
    earlier = sum(map(len, runs[:-_MOST_REASONS]))
    return [*([f"{counted(earlier, 'earlier red night')}, then"] if earlier else []), *lines]
