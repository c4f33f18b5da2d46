"""Outcomes as they are really recorded: in whole numbers, or to some other step."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, ndtri

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.nulls.noise import jitter

# Rounding shows in a plot once this share of rows tie, and a step is this share of the SD.
_TIED_SHARE, _VISIBLE_STEP = 0.2, 0.05

_TIE = 0.004  # in SDs; an outcome that was rebuilt from saved residuals is no more exact

# Steps of two SDs or more are categories, not rounding. A 0/1 outcome's are always so large.
_LARGEST_STEP = 1.95


def unrounded(y: Floats, resid: Floats, df: int, order: Ints) -> Floats | None:
    """Residuals with each row placed at random within its step; None if rounding doesn't show.

    These are randomised quantile residuals under a rounded normal, whose SD comes from Sheppard's
    correction. A step is the median of the gaps near it, so a logged outcome has its own at each
    value, and one odd value changes nothing.
    """
    ordered, sd = np.sort(y), float(resid @ resid / max(df, 1)) ** 0.5
    gaps = ordered[1:] - ordered[:-1]
    new = gaps > _TIE * sd
    distinct = np.count_nonzero(new)
    if not 0 < distinct <= min((1 - _TIED_SHARE) * len(y), 2 * np.sum(gaps > _VISIBLE_STEP * sd)):
        return None
    place = np.searchsorted(ordered[1:][new], y, "right")
    steps = np.median(sliding_window_view(np.pad(gaps[new], (3, 2), "symmetric"), 5), axis=1)[place]
    if not _VISIBLE_STEP * sd < np.median(steps) < _LARGEST_STEP * sd:
        return None
    steps = np.minimum(steps, _LARGEST_STEP * sd)
    true_sd = (sd**2 - np.mean(steps**2) / 12) ** 0.5
    # Both edges are taken in the lower tail, where the normal distribution has its precision.
    uniform, size = jitter(place, order), np.abs(resid)
    far, near = (ndtr((half - size) / true_sd) for half in (-steps / 2, steps / 2))
    share = far + np.where(resid < 0, uniform, 1 - uniform) * (near - far)
    placed = np.where(resid < 0, sd, -sd) * ndtri(share.clip(1e-300, 1 - 1e-16))
    return np.where(size < 8 * sd, placed, resid)
