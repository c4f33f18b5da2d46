"""Steps of the test on their own: one plot's score, and the null residuals."""

import os
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import unit_scale
from pytest_autovi.checks.prepare import prepare
from pytest_autovi.checks.requirements import MIN_ROWS, require_rows
from pytest_autovi.data.rows import Table
from pytest_autovi.errors import CannotCheck
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.fits.registry import as_fit
from pytest_autovi.options import CHECK_OPTIONS, Options
from pytest_autovi.views.bins import numeric_bins
from pytest_autovi.vision.image import points_in
from pytest_autovi.vision.network import network
from pytest_autovi.vision.raster import Binning, places_of

_MAX_NULL_CELLS = 200_000_000


def vss(fitted: Any, resid: Any, *, vss_model: str | os.PathLike[str] | None = None) -> float:
    """The visual signal strength of one residual plot, without a test.

    Plots of correct models score about 1, and seldom over 2.5.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 200)
    >>> vss(x, x**2 - 1 / 3 + np.random.default_rng(0).normal(0, 0.2, 200)) > 4
    True
    """
    fitted, resid = Table.of(None, fitted=fitted, resid=resid).complete().numbers.values()
    require_rows(len(resid))
    if not resid.any():
        raise CannotCheck("The residuals are all zero, so there is no plot to score.")
    z = unit_scale(resid / np.abs(resid).max())[None]
    raster = Binning.of(numeric_bins(fitted)).draw(places_of(z))[0]
    return float(network(Options.of({"vss_model": vss_model}).vss_model).read(raster)[0][0])


def vss_of_image(image: Any, n: int, *, vss_model: str | os.PathLike[str] | None = None) -> float:
    """The visual signal strength of a picture of a residual plot with `n` points.

    `image` is a path, a file or a Pillow image. It must be bare: points on a plain background,
    with no labels or legend. A frame, a grid and a zero line are ignored.
    """
    if not isinstance(n, int | np.integer) or not MIN_ROWS <= n <= 100_000:
        raise CannotCheck(f"n must be the number of points, from {MIN_ROWS} to 100,000, not {n!r}.")
    x, y = points_in(image, int(n))
    return vss(x, y - y.mean(), vss_model=vss_model)


def null_residuals(
    model: Any, X: Any = None, y: Any = None, *, draws: int = 19, **options: Any
) -> pd.DataFrame:
    """Residuals as they would be if the model were right, as `check` first draws them.

    The frame has the columns `.fitted`, `.resid` and `.sample` (1 to `draws`), with each sample's
    rows in the model's order. The options are those of `check`.
    """
    settings = Options.of(options, CHECK_OPTIONS)
    prepared = prepare(as_fit(model, X, y, settings.family), settings)[0]
    fit, residuals = prepared.fit, prepared.residuals
    most = min(residuals.available or _MAX_NULL_CELLS, _MAX_NULL_CELLS // fit.n)
    if not isinstance(draws, int | np.integer) or not 1 <= draws <= most:
        raise CannotCheck(f"draws must be from 1 to {most:,} for this model, not {draws!r}.")
    lineup_rows = LineupRows(prepared, settings.seed, every_row=True)
    drawn = residuals.nulls[0](lineup_rows.sample).draw(lineup_rows.noise, draws)
    resid = np.empty((draws, fit.n))
    resid[:, prepared.order] = (drawn if residuals.scale else unit_scale(drawn)) * lineup_rows.scale
    samples = np.repeat(np.arange(1, draws + 1), fit.n)
    return pd.DataFrame(
        {".fitted": np.tile(fit.fitted, draws), ".resid": resid.ravel(), ".sample": samples}
    )
