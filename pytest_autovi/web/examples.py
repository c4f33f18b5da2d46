"""The page's built-in examples, simulated when they are asked for."""

import numpy as np
import pandas as pd

from pytest_autovi.fits.residuals import from_residuals
from pytest_autovi.lineup.single import null_residuals

TRUE_PLOT = 13


def single_plot() -> pd.DataFrame:
    """A straight line fitted to a curve."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 300)
    y = 5 + 2 * x + 0.12 * (x - 5) ** 2 + rng.normal(0, 1.3, 300)
    fitted = np.polyval(np.polyfit(x, y, 1), x)
    return pd.DataFrame({".fitted": fitted, ".resid": y - fitted})


def lineup() -> pd.DataFrame:
    """That plot, among 19 nulls."""
    real = single_plot()
    plots = null_residuals(from_residuals(fitted=real[".fitted"], resid=real[".resid"]), draws=20)
    plots.loc[plots[".sample"] == TRUE_PLOT, ".resid"] = real[".resid"].to_numpy()
    return plots
