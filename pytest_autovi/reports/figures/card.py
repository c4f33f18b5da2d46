"""The small picture of a passing check: its verdict, and its lineup.

A suite may have hundreds of these, and a matplotlib figure takes thirty times as long to draw.
"""

from __future__ import annotations

import io
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from pytest_autovi.reports.figures.colours import FAINT, INK, NULL, REAL
from pytest_autovi.reports.figures.grid import ACROSS, CELL, guide_of, laid_out, lineup_of
from pytest_autovi.wording import counted, number

if TYPE_CHECKING:
    from pytest_autovi.result import Result

_WIDE, _HIGH = 128, 84  # pixels to a cell
_LEFT, _TOP = 8, 52
_PALETTE = ("white", FAINT, "#555555", REAL, NULL, INK)
_WHITE, _FRAME, _POINT, _REAL, _BADGE, _TEXT = range(len(_PALETTE))


def card(result: Result) -> bytes:
    plots, real = lineup_of(result.plot_data)
    guides = [guide] * len(plots) if (guide := guide_of(result.plot_data)) else []
    pixels = np.array(_blank(len(plots), has_axis=not guides))
    for x, y in laid_out(guides, ACROSS, plots):
        pixels[(y * _HIGH + _TOP).astype(np.intp), (x * _WIDE + _LEFT).astype(np.intp)] = _BADGE
    for k, (x, y) in enumerate(laid_out(plots, ACROSS, guides[:1])):
        across, down = (x * _WIDE + _LEFT).astype(np.intp), (y * _HIGH + _TOP).astype(np.intp)
        for right, below in ((0, 0), (0, 1), (1, 0), (1, 1))[: 4 if len(x) < 400 else 1]:
            pixels[down + below, across + right] = _REAL if k == real else _POINT
    image = Image.fromarray(pixels).convert("P")
    image.putpalette([part for colour in _PALETTE for part in ImageColor.getrgb(colour)])
    draw = ImageDraw.Draw(image)
    draw.rectangle(_box(real), outline=_REAL, width=2)
    figures = (
        f"p = {number(result.p_value or 1, 2)}, alpha = {number(result.alpha)}, "
        f"{counted(result.n, 'row')}"
    )
    draw.text((90, 8), figures, _TEXT, _font())
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1, bits=8)
    return buffer.getvalue()


@cache
def _blank(count: int, *, has_axis: bool) -> Image.Image:
    image = Image.new("P", (2 * _LEFT + ACROSS * _WIDE - 6, _TOP + -(-count // ACROSS) * _HIGH + 4))
    draw = ImageDraw.Draw(image)
    draw.rectangle((_LEFT, 6, 80, 28), _BADGE)
    draw.text((16, 8), "PASSED", _WHITE, _font())
    draw.text(
        (_LEFT, 30),
        f"The real plot, marked, among {count - 1} that a correct model gives",
        _POINT,
        _font(),
    )
    for k in range(count):
        left, top, right, bottom = _box(k)
        draw.rectangle((left, top, right, bottom), outline=_FRAME)
        if has_axis:
            draw.line((left, (top + bottom) / 2, right, (top + bottom) / 2), _FRAME)
    return image


def _box(k: int) -> tuple[float, float, float, float]:
    left, top = _LEFT + k % ACROSS * _WIDE, _TOP + k // ACROSS * _HIGH
    return left, top, left + CELL * _WIDE, top + CELL * _HIGH


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(15)
