"""Panels of the test itself: the lineup, its scores, and what the network saw."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle

from pytest_autovi.arrays import log_density
from pytest_autovi.errors import CannotCheck
from pytest_autovi.findings import Decisive
from pytest_autovi.reports.figures.colours import BOOT, FAINT, INK, MUTED, NULL, REAL
from pytest_autovi.reports.figures.grid import ACROSS, CELL, Plot, laid_out
from pytest_autovi.reports.figures.residuals import plain_scatter
from pytest_autovi.reports.figures.style import PLAIN, heading, legend, style
from pytest_autovi.views.bins import BINS
from pytest_autovi.vision.attention import attention as occlusion
from pytest_autovi.vision.network import network
from pytest_autovi.vision.raster import ROW_EDGES
from pytest_autovi.wording import printable

if TYPE_CHECKING:
    from pytest_autovi.result import Result


def lineup(
    ax: Axes,
    plots: Sequence[Plot],
    real: int | None,
    title: str,
    labels: Sequence[str] | None = None,
    across: int = ACROSS,
    guide: Plot | None = None,
) -> None:
    """All plots on one axes, and on one scale: twenty axes would take ten times as long."""
    ax.set_axis_off()
    heading(ax, title)
    across = min(len(plots), across)
    ax.set(xlim=(-0.02, across), ylim=(-(-len(plots) // across), -0.02))
    most = max(len(x) for x, _ in plots)
    dots: dict[str, Any] = {
        "ms": 3 if most < 120 else 2 if most < 500 else 1.5,
        "mew": 0,
        "alpha": 0.65,
    }
    frames, others = [], []
    for k, points in enumerate(laid_out(plots, across, [guide] if guide else [])):
        left, top = k % across, k // across
        right, bottom = left + CELL, top + CELL
        frames.append([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])
        frames += [] if guide else [[(left, top + CELL / 2), (right, top + CELL / 2)]]
        name, colour = printable(labels[k], 14) if labels else str(k + 1), MUTED
        if k == real:
            ax.plot(*points, "o", color=REAL, **dots)
            ax.add_patch(Rectangle((left, top), CELL, CELL, fill=False, ec=REAL, lw=2, zorder=3))
            name, colour = f"{name}  real", REAL
        else:
            others.append(points)
        ax.text(left + 0.04, top + 0.04, name, va="top", fontsize=8, color=colour, **PLAIN)
    ax.add_collection(LineCollection(frames, colors=FAINT, linewidths=0.7, zorder=1), autolim=False)
    if guide:
        guides = [line.T for line in laid_out([guide] * len(plots), across, plots)]
        ax.add_collection(
            LineCollection(guides, colors=NULL, linewidths=1, zorder=1), autolim=False
        )
    ax.plot(*np.concatenate(others, axis=1), "o", color="#444444", **dots)


def _deciding(result: Result) -> Decisive:
    if decisive := result.plot_data.decisive:
        return replace(decisive, name=f"score in {decisive.name}")
    assert result.vss is not None
    assert result.threshold is not None
    return Decisive("visual signal strength", (result.vss, *result.null_vss), result.threshold)


def density(ax: Axes, result: Result, title: str = "Scores") -> None:
    test = _deciding(result)
    (observed, *nulls), to_beat = test.scores, test.to_beat
    style(ax, title, test.name)
    samples = [(np.array(nulls), NULL, "chance" if result.focus else f"{len(nulls):,} nulls", "")]
    if result.boot_vss and not result.plot_data.decisive:
        samples.append((np.array(result.boot_vss), BOOT, "bootstrap", "///"))
    for scores, colour, label, hatch in samples:
        grid = np.linspace(scores.min() - 0.4, scores.max() + 0.4, 160)
        height = np.exp(log_density(scores, grid))
        ax.fill_between(grid, height, fc=(colour, 0.3), ec=colour, label=label, hatch=hatch)
    ax.axvline(to_beat, color=INK, lw=1.2, ls="--", label=f"to beat {to_beat:.2f}")
    ax.axvline(observed, color=REAL, lw=2.4, label=f"observed {observed:.2f}")
    ax.set_ylim(bottom=0)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    legend(ax)


def rank(ax: Axes, result: Result) -> None:
    test = _deciding(result)
    observed, nulls = test.scores[0], np.sort(test.scores[1:])[::-1]
    place = int((nulls >= observed).sum()) + 1
    style(ax, f"Rank {place:,} of {len(nulls) + 1:,}", "rank", test.name)
    ranks, shown = np.arange(1, len(nulls) + 1), slice(None, None, -(-len(nulls) // 400))
    width = min(300 / len(ranks[shown]), 8)
    ax.vlines(
        (ranks + (ranks >= place))[shown],
        0,
        nulls[shown],
        color=NULL,
        alpha=0.6,
        lw=width,
        label="nulls",
    )
    ax.vlines(place, 0, observed, color=REAL, lw=max(width, 2))
    ax.plot(place, observed, "D", color=REAL, label="observed")
    ax.axhline(test.to_beat, color=INK, lw=1.2, ls="--", label="to beat")
    ax.set_ylim(bottom=0)
    legend(ax)


def attention(ax: Axes, result: Result) -> None:
    plot_data, plot, title = result.plot_data, result.plot_data.plot, "What the network responds to"
    drop = occlusion(plot_data.raster, plot_data.totals, network(plot_data.vss_model))[
        plot_data.totals > 0
    ]
    heights = ROW_EDGES.copy()
    if plot.code == "scatter" and len(plot.levels or ()) <= BINS:
        centres = plain_scatter(ax, plot, plot.y, title)
        heights *= plot.scale
    else:
        style(ax, title, f"bins of {printable(plot.name)}, in order", "standard errors")
        centres = np.arange(len(drop)) * 1.0
        ax.set(xlim=(-0.5, len(drop) - 0.5), ylim=(-4, 4))
    (left, right), limits = ax.get_xlim(), ax.get_ylim()
    edges = np.r_[min(left, centres[0]), (centres[1:] + centres[:-1]) / 2, max(right, centres[-1])]
    heights[[0, -1]] = min(heights[0], limits[0]), max(heights[-1], limits[1])
    top = max(drop.max(), 0.05)
    mesh = ax.pcolormesh(
        edges, heights, drop.T, cmap="Oranges", vmin=0, vmax=top, alpha=0.8, zorder=0
    )
    ax.set_ylim(*limits)
    bar = ax.figure.colorbar(mesh, ax=ax, pad=0.02, fraction=0.05)
    bar.set_label("fall in the score when hidden", fontsize=9, color=INK)
    bar.ax.tick_params(labelsize=8.5, colors=MUTED)


def features(ax: Axes, result: Result) -> None:
    plot_data = result.plot_data
    if plot_data.features.shape[1] < 2:
        raise CannotCheck("plot_features needs a network with a second output, of features.")
    boot = plot_data.features[:0] if plot_data.boot_features is None else plot_data.boot_features
    values = np.concatenate([plot_data.features, boot]).astype(np.float64)
    values -= values.mean(axis=0)
    _, singular, directions = np.linalg.svd(values, full_matrices=False)
    shares = singular**2 / (singular @ singular or 1)
    style(ax, "The network's features", *(f"component {k + 1} ({shares[k]:.0%})" for k in (0, 1)))
    real, nulls, boots = np.split(values @ directions[:2].T, [1, len(plot_data.features)])
    ax.plot(*nulls.T, "o", color=NULL, alpha=0.6, mew=0, label="nulls")
    if len(boots):
        ax.plot(*boots.T, "^", color=BOOT, alpha=0.6, mew=0, label="bootstrap")
    ax.plot(*real.T, "D", color=REAL, ms=10, mec="white", label="observed")
    legend(ax)
