"""The page's built-in examples, simulated when they are asked for."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pytest_autovi.checks.single import null_residuals
from pytest_autovi.fits.kinds.residuals import from_residuals

TRUE_PLOT = 13
_DATA = "Simulated: the stopping distances of 300 cars, which grow with the square of their speed."
ABOUT = {
    "Failing example": f"{_DATA} The model is a straight line in speed.",
    "Passing example": f"{_DATA} The model has speed and its square, as the advice goes.",
    "Example lineup": f"Plot {TRUE_PLOT} holds the failing example's residuals. The other 19 were "
    "drawn as if its model were right.",
}


def single_plot(degree: int = 1) -> pd.DataFrame:
    """A polynomial of that degree, fitted to a parabola."""
    rng = np.random.default_rng(0)
    speed = rng.uniform(20, 120, 300)
    # The normal's own quantiles, so that no chance outlier muddles what the example shows.
    noise = rng.permutation(ndtri((np.arange(300) + 0.5) / 300))
    distance = 15 + 0.3 * speed + 0.005 * speed**2 + 5 * noise
    fitted = np.polyval(np.polyfit(speed, distance, degree), speed)
    return pd.DataFrame({".fitted": fitted, ".resid": distance - fitted, "speed": speed})


def lineup() -> pd.DataFrame:
    """The curve's plot, among 19 nulls."""
    real = single_plot()
    plots = null_residuals(from_residuals(fitted=real[".fitted"], resid=real[".resid"]), draws=20)
    plots.loc[plots[".sample"] == TRUE_PLOT, ".resid"] = real[".resid"].to_numpy()
    return plots
