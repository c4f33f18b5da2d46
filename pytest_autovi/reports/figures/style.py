"""How every panel looks, and how a figure is made and saved."""

import io
import textwrap
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pytest_autovi.reports.figures.colours import FAINT, INK, MUTED
from pytest_autovi.wording import printable

# Users' names are text, never mathtext or TeX.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_FONT = "DejaVu Sans"
_CHARACTER_INCHES = 0.075  # at the size of tick labels


def blank_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=100, facecolor="white")
    figure.set_layout_engine("none")  # whatever the user's rcParams say
    return figure


def style(ax: Axes, title: str, x: str = "", y: str = "") -> None:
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
    # Long names that are alike most often differ at one end.
    labels = [
        text if len(text) <= 20 else f"{text[:12]}…{text[-7:]}"
        for text in (printable(label, 999) for label in labels)
    ]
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


def with_fonts(figure: Figure) -> Figure:
    """Gives each text an installed font for the characters that the usual one lacks."""
    texts = [*figure.texts]
    for ax in figure.axes:
        ticks = [tick.label1 for tick in ax.xaxis.majorTicks]
        key = ax.get_legend()
        texts += [
            *ax.texts,
            *ticks,
            ax.xaxis.label,
            ax.yaxis.label,
            *(key.get_texts() if key else ()),
        ]
        texts += [child for child in ax.get_children() if isinstance(child, Text)]
    wanted = {c for text in texts for c in text.get_text() if ord(c) > 0x24F}
    if families := sorted(set(filter(None, map(_family_with, wanted))) - {_FONT}):
        for text in texts:
            text.set_fontfamily([_FONT, *families])
    return figure


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(buffer, format="png", dpi=figure.dpi, pil_kwargs={"compress_level": 2})
    return buffer.getvalue()


@cache
def _family_with(character: str) -> str | None:
    usual = font_manager.findfont(_FONT)
    for path in [usual, *_system_fonts()]:
        try:
            font = font_manager.get_font(path)
            if font.get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)  # it may be newer than matplotlib's cache
                return str(font.family_name)
        except (OSError, RuntimeError):
            continue
    return None


@cache
def _system_fonts() -> list[str]:
    """Plain sans-serif faces first."""
    paths = font_manager.findSystemFonts()
    return sorted(
        paths, key=lambda path: ("sans" not in path.lower(), "regular" not in path.lower(), path)
    )


def _short(value: float, _: object) -> str:
    """A tick label that fits the margin."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e12:
            return f"{value / size:.5g}{suffix}"
    return f"{value:.6g}"
