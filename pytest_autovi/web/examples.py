"""The page's built-in examples, simulated when they are asked for."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pytest_autovi.checks.single import null_residuals
from pytest_autovi.fits.kinds.residuals import from_residuals

TRUE_PLOT = 13


def single_plot(curve: float = 0.12) -> pd.DataFrame:
    """A straight line fitted to a curve."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 300)
    # The normal's own quantiles, so that no chance outlier muddles what the example shows.
    noise = rng.permutation(ndtri((np.arange(300) + 0.5) / 300))
    y = 5 + 2 * x + curve * (x - 5) ** 2 + 1.3 * noise
    fitted = np.polyval(np.polyfit(x, y, 1), x)
    return pd.DataFrame({".fitted": fitted, ".resid": y - fitted})


def passing_plot() -> pd.DataFrame:
    return single_plot(curve=0)


def lineup() -> pd.DataFrame:
    """The curve's plot, among 19 nulls."""
    real = single_plot()
    plots = null_residuals(from_residuals(fitted=real[".fitted"], resid=real[".resid"]), draws=20)
    plots.loc[plots[".sample"] == TRUE_PLOT, ".resid"] = real[".resid"].to_numpy()
    return plots
