"""How every panel looks. Nothing here loads matplotlib until a panel is drawn."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import FITTED
from pytest_autovi.reports.figures.colours import FAINT, INK, MUTED
from pytest_autovi.wording import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Users' names are text, never mathtext or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_CHARACTER_INCHES = 0.075  # at the size of tick labels


def style(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    ax.set_facecolor("white")
    heading(ax, title)
    ax.set_xlabel(x, fontsize=9.5, color=INK, **PLAIN)
    ax.set_ylabel(y, fontsize=9.5, color=INK, **PLAIN)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(FAINT)
    ax.tick_params(colors=MUTED, labelsize=8.5, length=3)
    ax.grid(False)
    for axis, inches in zip((ax.xaxis, ax.yaxis), inches_of(ax), strict=True):
        axis.set_major_locator(MaxNLocator(min(7, round(1.6 * inches) + 1), steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_short))


def axis_name(name: str) -> str:
    return "fitted value" if name == FITTED else printable(name)


def points(ax: Axes, x: Floats, y: Floats, colour: str = INK, **more: Any) -> None:
    size, alpha = (4.2, 0.7) if len(x) < 150 else (3.2, 0.45) if len(x) < 600 else (2.8, 0.35)
    ax.axhline(0, color=MUTED, linewidth=0.8, zorder=1)
    ax.plot(x, y, "o", ms=size, mew=0, color=colour, alpha=alpha, zorder=2, **more)


def jittered(x: Floats) -> Floats:
    """A factor's points, moved sideways so that they don't hide each other."""
    return np.asarray(x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x)))


def heading(ax: Axes, title: str) -> None:
    title = printable(title, int(inches_of(ax)[0] / 0.085))
    ax.set_title(
        title, loc="left", y=1, pad=16, fontsize=10.5, color=INK, fontweight="bold", **PLAIN
    )


def legend(ax: Axes) -> None:
    """Between the title and the axes, where it hides nothing."""
    found = ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize=8, labelcolor=INK,
        borderaxespad=0, borderpad=0.1, handlelength=1.2, columnspacing=0.9, handletextpad=0.4,
    )  # fmt: skip
    for text in found.get_texts():
        text.set(**PLAIN)


def remark(ax: Axes, text: str) -> None:
    """That a plot is sampled or shortened, across from its title."""
    ax.annotate(
        textwrap.fill(text, int(inches_of(ax)[0] * 8)),
        (1, 1),
        (0, 18),
        "axes fraction",
        "offset points",
        ha="right",
        fontsize=8,
        color=MUTED,
    )


def label_places(ax: Axes, places: Sequence[float], labels: Sequence[str]) -> None:
    """Every label, turned as far as it takes for them not to touch. The axes make room below."""
    room = inches_of(ax)[0] / max(len(labels), 1)
    labels = [printable(label, 22) for label in labels]
    longest = max((len(label) + sum(ord(c) > 0x2E7F for c in label) for label in labels), default=0)
    if longest * _CHARACTER_INCHES < room:
        ax.set_xticks(places, labels, **PLAIN)
        return
    steep = room < 0.24
    size = min(8.5, 62 * room)
    turn = {"rotation": 90} if steep else {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, labels, fontsize=size, **turn, **PLAIN)
    box, height = ax.get_position(), inches_of(ax)[1]
    taken = (
        min(longest * _CHARACTER_INCHES * size / 8.5 * (0.9 if steep else 0.5) - 0.08, height / 2)
        / height
        * box.height
    )
    ax.set_position((box.x0, box.y0 + taken, box.width, box.height - taken))


def inches_of(ax: Axes) -> tuple[float, float]:
    figure: Any = ax.figure
    width, height = figure.get_size_inches() * ax.get_position().size
    return float(width), float(height)


def _short(value: float, _: object) -> str:
    """A tick label that fits the margin."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.5g}{suffix}"
    return f"{value:.6g}"
