"""The parts that figures are made of. Each draws on an axes that it is given."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.variables import FITTED
from pytest_autovi.lineup.bootstrap import log_density
from pytest_autovi.lineup.result import Result
from pytest_autovi.lineup.sketch import Sketch
from pytest_autovi.vision.outliers import reach
from pytest_autovi.wording import printable

# From Okabe and Ito's colour-blind-safe palette. Nothing is told by colour alone.
REAL = "#D55E00"
NULL = "#0072B2"
BOOT = "#009E73"
INK = "#222222"
MUTED = "#666666"
FAINT = "#CCCCCC"

# Users' names are text, never mathtext or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_LINEUP_COLUMNS = 5


def style(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    ax.set_facecolor("white")
    ax.set_title(title, loc="left", y=1, fontsize=10.5, color=INK, fontweight="bold", **PLAIN)
    ax.set_xlabel(x, fontsize=9.5, color=INK, **PLAIN)
    ax.set_ylabel(y, fontsize=9.5, color=INK, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(colors=MUTED, labelsize=8.5, length=3)
    ax.grid(False)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(_short))


def _short(value: float, _: object) -> str:
    """A tick label that fits the margin."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / size:.4g}{suffix}"
    return f"{value:.4g}"


def legend(ax: Axes) -> None:
    """Above the axes, at the right, where it hides nothing."""
    ax.legend(
        loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize=8.5,
        labelcolor=INK, borderaxespad=0, handlelength=1.4, columnspacing=1, handletextpad=0.5,
    )  # fmt: skip


def x_label(result: Result) -> str:
    return "fitted value" if result.view == FITTED else printable(result.view)


def spread_out(sketch: Sketch, x: Floats) -> Floats:
    """A factor's points, moved sideways so that they don't hide each other."""
    if sketch.axis.levels is None:
        return x
    return np.asarray(x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x)))


def points(ax: Axes, sketch: Sketch, x: Floats, z: Floats, colour: str = INK) -> None:
    size, alpha = (4.2, 0.7) if len(x) < 150 else (3.2, 0.45) if len(x) < 600 else (2.8, 0.35)
    ax.axhline(0, color=MUTED, linewidth=0.8, zorder=1)
    y = z.astype(np.float64) * sketch.scale
    ax.plot(spread_out(sketch, x), y, "o", ms=size, mew=0, color=colour, alpha=alpha, zorder=2)
    label_x(ax, sketch)


def label_x(ax: Axes, sketch: Sketch) -> None:
    axis = sketch.axis
    if not len(sketch.x):
        return
    low, high = float(sketch.x.min()), float(sketch.x.max())
    if axis.levels is not None:
        ticks = np.unique(sketch.x)
        ticks = ticks[:: -(-len(ticks) // 8)]
        labels = [printable(axis.levels[int(t)], max(56 // len(ticks), 7)) for t in ticks]
    elif axis.is_date or sketch.missing:
        ticks = np.linspace(low, high, 4)
        labels = [axis.label(t, (high - low) / 50) for t in ticks]
        labels[0] = "missing" if sketch.missing else labels[0]
    else:
        return
    ax.set_xticks(ticks, labels, **PLAIN)


def residuals(ax: Axes, result: Result, title: str = "Residuals") -> None:
    """The real plot, with its smooth and the band that a correct model's smooth stays in."""
    sketch = result.sketch
    style(ax, title, x_label(result), sketch.unit)
    points(ax, sketch, np.r_[sketch.x, sketch.extremes[0]], np.r_[sketch.z, sketch.extremes[1]])
    x, mean, middle, half = sketch.smooth()
    band = "95% null band" if sketch.baseline is None else "baseline's band"
    if sketch.is_discrete:
        ax.vlines(
            x, middle - half, middle + half, color=NULL, alpha=0.4, lw=11, label=band, zorder=3
        )
        ax.plot(x, mean, "D", color=REAL, ms=6, mec="white", label="mean", zorder=4)
    else:
        first = int(sketch.missing)
        low, high = ax.get_ylim()
        ax.fill_between(
            x[first:], (middle - half)[first:], (middle + half)[first:],
            color=NULL, alpha=0.3, lw=0, label=band, zorder=3,
        )  # fmt: skip
        ax.plot(x[first:], mean[first:], color=REAL, lw=2.2, label="smooth", zorder=4)
        ax.plot(x[:first], mean[:first], "D", color=REAL, ms=6, mec="white", zorder=4)
        ax.set_ylim(low, high)
    legend(ax)


def reference(ax: Axes, result: Result) -> None:
    """The baseline's plot, or a null plot."""
    sketch = result.sketch
    style(
        ax,
        "A correct model" if sketch.baseline is None else "Baseline",
        x_label(result),
        sketch.unit,
    )
    x, z = (sketch.x, sketch.nulls[0]) if sketch.baseline is None else sketch.baseline
    points(ax, sketch, x, z, NULL)


def lineup_of(result: Result) -> tuple[list[tuple[Floats, Floats]], int]:
    """The plots of a result's lineup, and the real one's place, which its data decides."""
    sketch = result.sketch
    x = spread_out(sketch, sketch.x)
    plots = [(x, null.astype(np.float32)) for null in sketch.nulls]
    place = zlib.crc32(np.round(sketch.z, 1).clip(-99, 99).astype(np.int8).tobytes()) % (
        len(plots) + 1
    )
    # A sample would miss outliers, so those that no null of this size would have are put back.
    far = sketch.extremes[
        :,
        np.abs(sketch.extremes[1])
        > max(reach(result.n, 0.01), np.abs(sketch.nulls).max(initial=0)),
    ]
    plots.insert(place, (np.r_[x, far[0]], np.r_[sketch.z, far[1]]))
    return plots, place


def lineup(
    ax: Axes,
    plots: Sequence[tuple[Floats, Floats]],
    real: int | None,
    labels: Sequence[str] | None = None,
    title: str = "Lineup",
) -> None:
    """All plots on one axes, and on one scale: twenty axes would take ten times as long."""
    ax.set_axis_off()
    ax.set_title(title, loc="left", y=1, fontsize=10.5, color=INK, fontweight="bold", **PLAIN)
    across = min(len(plots), _LINEUP_COLUMNS)
    down = -(-len(plots) // across)
    ax.set(xlim=(-0.02, across), ylim=(-down, 0.02))
    every_x, every_y = (np.concatenate([plot[i] for plot in plots]) for i in (0, 1))
    if not len(every_x):
        return
    low, span = every_x.min(), np.ptp(every_x) or 1
    height = float(np.abs(every_y).max()) or 1
    most = max(len(x) for x, _ in plots)
    dots: dict[str, Any] = {
        "ms": 3 if most < 120 else 2 if most < 500 else 1.5,
        "mew": 0,
        "alpha": 0.65,
    }
    frames, others = [], []
    for k, (x, y) in enumerate(plots):
        left, top = k % across, -(k // across)
        right, bottom = left + 0.95, top - 0.95
        frames.append([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])
        frames.append([(left, top - 0.475), (right, top - 0.475)])
        placed = np.array([left + 0.05 + 0.85 * (x - low) / span, top - 0.475 + 0.43 * y / height])
        name, colour = printable(labels[k], 14) if labels else str(k + 1), MUTED
        if k == real:
            ax.plot(*placed, "o", color=REAL, **dots)
            ax.add_patch(Rectangle((left, bottom), 0.95, 0.95, fill=False, ec=REAL, lw=2, zorder=3))
            name, colour = f"{name}  real", REAL
        else:
            others.append(placed)
        ax.text(left + 0.04, top - 0.04, name, va="top", fontsize=8, color=colour, **PLAIN)
    ax.add_collection(LineCollection(frames, colors=FAINT, linewidths=0.7, zorder=1), autolim=False)
    ax.plot(*np.concatenate(others, axis=1), "o", color="#444444", **dots)


def density(ax: Axes, result: Result, title: str = "Scores") -> None:
    style(ax, title, "visual signal strength")
    samples = [(np.array(result.null_vss), NULL, f"{len(result.null_vss):,} nulls", "")]
    if result.boot_vss:
        samples.append((np.array(result.boot_vss), BOOT, "bootstrap", "///"))
    for scores, colour, label, hatch in samples:
        grid = np.linspace(scores.min() - 0.4, scores.max() + 0.4, 160)
        height = np.exp(log_density(scores, grid))
        ax.fill_between(grid, height, fc=(colour, 0.3), ec=colour, label=label, hatch=hatch)
    ax.axvline(
        result.threshold, color=INK, lw=1.2, ls="--", label=f"threshold {result.threshold:.2f}"
    )
    ax.axvline(result.vss, color=REAL, lw=2.4, label=f"observed {result.vss:.2f}")
    ax.set_ylim(bottom=0)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    legend(ax)
