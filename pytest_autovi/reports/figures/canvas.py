"""How a figure is made, given its fonts, and saved."""

import io
import warnings
from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_FONT = "DejaVu Sans"


def blank_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=100, facecolor="white")
    figure.set_layout_engine("none")  # whatever the user's rcParams say
    return figure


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
