"""Which parts of a raster its score rests on. TFLite has no gradients, so this is by occlusion."""

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.views.bins import BINS
from pytest_autovi.vision.network import Network
from pytest_autovi.vision.raster import (
    HAS_CELLS,
    MEAN,
    ROW_SHARES,
    ROWS,
    SPREAD,
    Binning,
    counts_of,
)

_PATCH = 6  # cells along each side
_STRIDE = 2


def attention(raster: Floats, totals: Floats, network: Network) -> Floats:
    """For each cell (BINS, ROWS), the mean fall in the score when a patch over it is hidden.

    A hidden patch gets the counts that a correct model gives. A raster that shows only each bin's
    moments is hidden a strip of bins at a time.
    """
    cells = np.arange(BINS)
    starts = np.arange(_STRIDE - _PATCH, BINS, _STRIDE)[:, None]
    strips = (cells >= starts) & (cells < starts + _PATCH)
    if raster[0, HAS_CELLS]:
        binning = Binning(totals[None])
        patches = (strips[:, None, :, None] & strips[None, :, None, :]).reshape(-1, BINS, ROWS)
        counts = np.where(patches, totals[:, None] * ROW_SHARES, counts_of(raster, binning))
        hidden = binning.draw_counts(counts[None])[0]
    else:
        patches = np.repeat(strips[:, :, None], ROWS, axis=2)
        hidden = np.repeat(raster[None], len(strips), axis=0)
        hidden[:, :, MEAN : SPREAD + 1] *= ~strips[:, :, None]
    fall = network.read(raster[None])[0] - network.read(hidden)[0]
    return np.asarray((np.tensordot(fall, patches, 1) / patches.sum(axis=0)).clip(0))
