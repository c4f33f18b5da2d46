"""Figures of a `Result`. Each is a plain matplotlib `Figure`, and pyplot never hears of it."""

import io
import textwrap
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pytest_autovi.errors import CannotCheck
from pytest_autovi.lineup.result import Result
from pytest_autovi.reports import panels
from pytest_autovi.reports.panels import BOOT, INK, MUTED, NULL, PLAIN, REAL
from pytest_autovi.reports.text import headline, ratio
from pytest_autovi.vision.attention import attention
from pytest_autovi.vision.network import network
from pytest_autovi.vision.raster import ROW_EDGES, Canvas
from pytest_autovi.wording import number, printable


def plot_report(result: Result) -> Figure:
    """The figure that goes into reports: the residuals, the scores and the lineup."""
    figure = _figure(result, 12.8, 7.4)
    mark, colour = ("PASSED", NULL) if result.passed else ("FAILED", REAL)
    badge = {"boxstyle": "round,pad=0.35", "fc": colour, "lw": 0}
    figure.text(0.025, 0.948, mark, color="white", fontsize=11, fontweight="bold", bbox=badge)
    figure.text(0.098, 0.948, headline(result), color=INK, fontsize=12.5, **PLAIN)
    lines = [
        f"{f.severity} {f.pattern} against {printable(f.view, 30)}: {f.description}"
        for f in result.findings[:2]
    ] or list(result.notes[-2:])
    for k, line in enumerate(lines):
        text = textwrap.shorten(line, 150, placeholder=" ...")
        figure.text(0.098, 0.912 - 0.03 * k, text, color=MUTED, fontsize=10, **PLAIN)

    if result.sketch.baseline is None:
        panels.residuals(figure.add_axes((0.07, 0.375, 0.43, 0.445)), result)
    else:
        before = figure.add_axes((0.07, 0.375, 0.17, 0.445))
        today = figure.add_axes((0.255, 0.375, 0.245, 0.445))
        _pair(today, before, result, "Today")
        today.set_ylabel("")
        today.tick_params(labelleft=False)
    panels.density(figure.add_axes((0.07, 0.075, 0.43, 0.17)), result)
    plots, real = panels.lineup_of(result)
    panels.lineup(
        figure.add_axes((0.535, 0.055, 0.45, 0.765)), plots, real, title=_lineup_title(result)
    )
    _say_if_sampled(figure, result)
    return figure


def plot_resid(result: Result) -> Figure:
    """The residual plot that stands out most, with its smooth and its null band."""
    figure, ax = _single(result)
    panels.residuals(ax, result)
    _say_if_sampled(figure, result)
    return figure


def plot_pair(result: Result) -> Figure:
    """The residual plot beside one null plot, or beside the baseline."""
    figure = _figure(result, 11, 4.6)
    real, other = (
        figure.add_axes((0.08, 0.14, 0.42, 0.77)),
        figure.add_axes((0.56, 0.14, 0.42, 0.77)),
    )
    _pair(real, other, result, "Observed")
    other.set_ylabel("")
    _say_if_sampled(figure, result)
    return figure


def plot_lineup(result: Result, *, reveal: bool = True) -> Figure:
    """The real plot among 19 nulls.

    With ``reveal=False`` nothing marks it, for a human viewer. It is in the same place either way.
    """
    figure = _figure(result, 10, 7.6)
    plots, real = panels.lineup_of(result)
    title = _lineup_title(result) if reveal else "Which plot is the most different?"
    panels.lineup(
        figure.add_axes((0.02, 0.01, 0.97, 0.93)), plots, real if reveal else None, title=title
    )
    return figure


def plot_density(result: Result) -> Figure:
    """The null scores and any bootstrap scores, with the observed score and the threshold."""
    figure, ax = _single(result)
    panels.density(ax, result, "")
    title = f"p = {number(result.p_value, 2)}" + f", likelihood ratio {ratio(result)}" * bool(
        result.boot_vss
    )
    figure.text(0.12, 0.95, title, fontsize=10.5, fontweight="bold", color=INK)
    return figure


def plot_rank(result: Result) -> Figure:
    """Every plot's score in order, with the real plot's place among them."""
    figure, ax = _single(result)
    nulls = np.sort(result.null_vss)[::-1]
    place = int((nulls >= result.vss).sum()) + 1
    panels.style(ax, f"Rank {place:,} of {len(nulls) + 1:,}", "rank", "visual signal strength")
    ranks = np.arange(1, len(nulls) + 1)
    shown = slice(None, None, -(-len(nulls) // 400))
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
    ax.vlines(place, 0, result.vss, color=REAL, lw=max(width, 2))
    ax.plot(place, result.vss, "D", color=REAL, label="observed")
    ax.axhline(result.threshold, color=INK, lw=1.2, ls="--", label="threshold")
    ax.set_ylim(bottom=0)
    panels.legend(ax)
    return figure


def plot_attention(result: Result) -> Figure:
    """Where the score comes from: how far it falls when a patch is made to look as it should."""
    figure, ax = _single(result)
    sketch = result.sketch
    panels.style(ax, "What the network responds to", panels.x_label(result), sketch.unit)
    panels.points(ax, sketch, sketch.x, sketch.z)
    drop = attention(sketch.raster, Canvas(sketch.totals), network(sketch.vss_model))
    filled = np.flatnonzero(sketch.totals)
    filled = filled[np.argsort(sketch.centres[filled])]
    centres, (left, right), limits = sketch.centres[filled], ax.get_xlim(), ax.get_ylim()
    edges = np.r_[min(left, centres[0]), (centres[1:] + centres[:-1]) / 2, max(right, centres[-1])]
    heights = ROW_EDGES * sketch.scale
    heights[[0, -1]] = min(heights[0], limits[0]), max(heights[-1], limits[1])
    mesh = ax.pcolormesh(
        edges,
        heights,
        drop[filled].T,
        cmap="Oranges",
        vmin=0,
        vmax=max(drop.max(), 0.05),
        alpha=0.8,
        zorder=0,
    )
    ax.set_ylim(*limits)
    bar = figure.colorbar(mesh, ax=ax, pad=0.02, fraction=0.05)
    bar.set_label("fall in the score when hidden", fontsize=9, color=INK)
    bar.ax.tick_params(labelsize=8.5, colors=MUTED)
    return figure


def plot_features(result: Result) -> Figure:
    """The first two principal components of the network's features, for every kind of plot."""
    figure, ax = _single(result)
    sketch = result.sketch
    if sketch.features.shape[1] < 2:
        raise CannotCheck("plot_features needs a network with a second output, of features.")
    boot = sketch.features[:0] if sketch.boot_features is None else sketch.boot_features
    features = np.concatenate([sketch.features, boot]).astype(np.float64)
    features -= features.mean(axis=0)
    _, singular, directions = np.linalg.svd(features, full_matrices=False)
    shares = singular**2 / (singular @ singular or 1)
    panels.style(
        ax, "The network's features", *(f"component {k + 1} ({shares[k]:.0%})" for k in (0, 1))
    )
    real, nulls, boots = np.split(features @ directions[:2].T, [1, len(sketch.features)])
    ax.plot(*nulls.T, "o", color=NULL, alpha=0.6, mew=0, label="nulls")
    if len(boots):
        ax.plot(*boots.T, "^", color=BOOT, alpha=0.6, mew=0, label="bootstrap")
    ax.plot(*real.T, "D", color=REAL, ms=10, mec="white", label="observed")
    panels.legend(ax)
    return figure


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=figure.dpi, pil_kwargs={"compress_level": 2})
    return buffer.getvalue()


def blank_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=100, facecolor="white")
    figure.set_layout_engine("none")  # whatever the user's rcParams say
    return figure


def _figure(result: Result, width: float, height: float) -> Figure:
    if not isinstance(result, Result):
        raise CannotCheck(
            f"Plots are made from a Result, not a {type(result).__name__}: pass check(model)."
        )
    return blank_figure(width, height)


def _single(result: Result) -> tuple[Figure, Axes]:
    figure = _figure(result, 7.2, 4.8)
    return figure, figure.add_axes((0.12, 0.14, 0.8, 0.74))


def _pair(real: Axes, other: Axes, result: Result, title: str) -> None:
    panels.residuals(real, result, title)
    panels.reference(other, result)
    both = [*real.get_ylim(), *other.get_ylim()], [*real.get_xlim(), *other.get_xlim()]
    for ax in (real, other):
        ax.set(ylim=(min(both[0]), max(both[0])), xlim=(min(both[1]), max(both[1])))


def _lineup_title(result: Result) -> str:
    source = "a correct model" if result.sketch.baseline is None else "the baseline"
    return f"The real plot among {len(result.sketch.nulls)} from {source}"


def _say_if_sampled(figure: Figure, result: Result) -> None:
    sketch = result.sketch
    if sketch.baseline is not None:
        text = "Points are drawn from counts; a baseline keeps no rows."
    elif result.n > len(sketch.x):
        text = (
            f"Points: {len(sketch.x):,} of {result.n:,} rows, and the most extreme. The smooth "
            "uses all."
        )
    else:
        return
    figure.text(0.985, 0.012, text, ha="right", fontsize=8, color=MUTED)
