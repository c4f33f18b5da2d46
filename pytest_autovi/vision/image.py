"""Recover the points of a residual plot from a picture of it."""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.errors import CannotCheck

MAX_PIXELS = 25_000_000
_WORKING_SIZE = 1000
_LINE = 0.7  # a row or column of pixels that is inked along this share of its length is a line
_ROUNDS = 30


def points_in(image: Any, n: int) -> tuple[Floats, Floats]:
    """The x and y, in pixels, of n points that would leave the picture's ink.

    Each blot of ink gets points in proportion to its size, spread evenly within it.
    """
    from scipy import ndimage

    ink = _ink(image)
    blots, count = ndimage.label(ink > 0.3)
    if not count:
        raise CannotCheck("The picture has no points on a plain background.")
    down, across = np.nonzero(blots)
    blot, mass = blots[down, across] - 1, ink[down, across]
    sizes = np.bincount(blot, mass)
    # Overlapping points share ink, so a blot holds more than its size says, and a speck holds none.
    single = np.quantile(sizes, 0.3)
    extra = np.maximum(sizes / single - 1.1, 0) ** 1.1
    ones = (sizes > 0.35 * single) * 1.0
    shares = ones + extra * max(n - ones.sum(), 0) / extra.sum() if extra.any() else ones
    points = np.diff(np.rint(np.cumsum(np.r_[0, shares]) * (n / shares.sum()))).astype(np.intp)

    rng = np.random.default_rng(0)
    by_blot = np.split(np.argsort(blot, kind="stable"), np.cumsum(np.bincount(blot))[:-1])
    places = np.column_stack([across, -down]).astype(np.float64)
    found = [
        _spread_within(places[pixels], mass[pixels], int(k), rng)
        for pixels, k in zip(by_blot, points, strict=True)
        if k
    ]
    x, y = np.concatenate(found).T
    return x, y


def _spread_within(places: Floats, mass: Floats, k: int, rng: np.random.Generator) -> Floats:
    from scipy.spatial import KDTree

    centres = places[rng.choice(len(places), k, k > len(places), mass / mass.sum())]
    for _ in range(_ROUNDS if k < 50 else 2):
        nearest = KDTree(centres).query(places)[1] if k > 1 else np.zeros(len(places), np.intp)
        held = np.bincount(nearest, mass, k)
        for axis in (0, 1):
            moved = np.bincount(nearest, mass * places[:, axis], k)
            np.divide(moved, held, out=centres[:, axis], where=held > 0)
        if k == 1:
            break
    return np.asarray(centres)


def _ink(image: Any) -> Floats:
    """How far each pixel is from the background, from 0 to 1, with straight lines taken out."""
    from PIL import Image

    try:
        opened = image if isinstance(image, Image.Image) else Image.open(image)
        try:
            if opened.width * opened.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            colour = opened.convert("RGBA")
        finally:
            if opened is not image:
                opened.close()
    except (OSError, ValueError, AttributeError, Image.DecompressionBombError) as error:
        raise CannotCheck(f"The picture can't be read: {error}.") from None
    grey = Image.alpha_composite(Image.new("RGBA", colour.size, "white"), colour).convert("L")
    grey.thumbnail((_WORKING_SIZE, _WORKING_SIZE))
    pixels = np.asarray(grey, np.float64)
    ink = np.abs(pixels - np.median(pixels))
    ink /= max(ink.max(), 32)
    for axis in (0, 1):
        ink = (ink - np.quantile(ink, 1 - _LINE, axis=axis, keepdims=True)).clip(0)
    return np.asarray(ink / max(ink.max(), 0.5))
