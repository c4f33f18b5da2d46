"""Any model that can simulate its outcome."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import numbers
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.errors import RATE_MARGIN, is_amount
from pytest_autovi.fits.fit import Fit, Residuals
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.nulls.noise import jitter_stream
from pytest_autovi.nulls.parametric import Simulated
from pytest_autovi.patterns import DISPERSION, HETEROSKEDASTICITY, SPREAD_AND_SHAPE

_CELLS_AT_ONCE = 1_000_000

# Shrunken group effects leave residuals that rise with the mean, with up to about this correlation.
_SHRINKAGE_TILT = 0.3


def from_simulations(y_true: Any, y_pred: Any = None, *, simulations: Any, X: Any = None) -> Fit:
    """An outcome, and outcomes simulated from the model.

    `simulations` has shape (draws, rows), or (chains, draws, rows). It may be an xarray
    `DataArray`, as in PyMC's ``idata.posterior_predictive["y"]``. Each draw is one null plot, so
    rows may depend on each other within a draw. A check at level alpha needs at least 1 / alpha - 1
    draws.

    `y_pred` serves for metrics and baselines only, and is by default the draws' mean. Plots always
    use that mean, since a model's own fitted values may depend on the outcome.
    """
    drawn = _by_draw(simulations, len(y_true))
    fit = predictions_fit(y_true, drawn.mean(axis=0) if y_pred is None else y_pred, X, None, "")
    drawn = drawn if fit.rows.kept is None else drawn[:, fit.rows.kept]
    if np.isnan(drawn.sum()):
        raise CannotCheck("Some simulations are missing values. Leave those draws out.")

    def resample(rows: Ints) -> Fit:
        return from_simulations(fit.outcome[rows], simulations=drawn[:, rows])

    errors = _Simulations(drawn)
    return replace(fit, errors=errors, allow=frozenset(), name="simulations", refit=resample)


def _by_draw(simulations: Any, n: int) -> Floats:
    if dims := getattr(simulations, "dims", None):  # xarray names its axes, in any order
        sampled = [dim for dim in ("chain", "draw", "sample") if dim in dims]
        if not hasattr(simulations, "shape"):
            raise CannotCheck("Give one variable's draws, as in idata.posterior_predictive['y'].")
        simulations = simulations.transpose(*sampled, ...)
    try:
        drawn = np.asarray(simulations)
    except ValueError:
        raise CannotCheck("The simulations must all have the same number of rows.") from None
    if drawn.ndim not in (2, 3) or drawn.shape[-1] != n or not drawn.size:
        hint = " Transpose it." if drawn.ndim > 1 and drawn.shape[0] == n else ""
        raise CannotCheck(
            f"simulations must have shape (draws, {n}), with at least 19 draws, but has "
            f"{drawn.shape}.{hint}"
        )
    return numbers(drawn.reshape(-1, n), "simulations")


@dataclass(frozen=True, eq=False)
class _Simulations:
    """The outcome and the draws are treated alike, so that all look alike if the model is right."""

    drawn: Floats

    def residuals(self, fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
        y, count = fit.outcome, len(self.drawn) + 1
        mean = (self.drawn.sum(axis=0) + y) / count
        variance = (np.square(self.drawn - mean).sum(axis=0) + np.square(y - mean)) / count
        sd = np.sqrt(variance + np.median(variance) / count + 1e-100)
        if allowed & (SPREAD_AND_SHAPE | {DISPERSION}):
            # Ranks mean nothing once the distribution may be wrong; plain errors still do.
            plots = (np.vstack([y, self.drawn]) - mean) / sd
            unit, scale = "Pearson residual", None
            allowed |= SPREAD_AND_SHAPE if allowed & {DISPERSION, HETEROSKEDASTICITY} else set()
        else:
            plots, unit, scale = _normal_scores(y, self.drawn, order), "normal score", 1.0
        plots = _allowing_for_the_fit(plots, mean)
        return Residuals(
            values=plots[0].astype(np.float64),
            allowed=allowed,
            nulls=(partial(Simulated, source=plots[1:]),),
            design=None,
            unit=unit,
            scale=scale,
            errors=(y - mean) / sd,
            axis=mean,
            available=count - 1,
            keeps_dependence=True,
            rate_margin=RATE_MARGIN if is_amount(y) else None,
        )


def _normal_scores(y: Floats, drawn: Floats, order: Ints) -> Floats:
    """Rank the outcome among the draws, row by row, with ties broken at random. Its scores lead."""
    plots = len(drawn) + 1
    rng = jitter_stream((y > drawn[0]) * 1.0, order)
    scores = np.empty((plots, len(y)), np.float32)
    step = max(_CELLS_AT_ONCE // plots, 1)
    for start in range(0, len(y), step):
        rows = order[start : start + step]
        values = np.column_stack([y[rows], drawn[:, rows].T])
        ordered = np.sort(values, axis=1)
        if (ordered[:, 1:] == ordered[:, :-1]).any():
            by_rank = np.lexsort((rng.random(values.shape, np.float32), values), axis=1)
        else:
            by_rank = values.argsort(axis=1)
        ranked = ndtri((np.arange(plots) + rng.uniform(1e-6, 1 - 1e-6, values.shape)) / plots)
        np.put_along_axis(values, by_rank, ranked, 1)
        scores[:, rows] = values.T
    return scores


def _allowing_for_the_fit(plots: Floats, mean: Floats) -> Floats:
    """Draws that were conditioned on these rows, as posterior ones are, lie closer to them than to
    each other, and are shrunk. So no plot is faulted for too little spread, or a slight rise."""
    axis = mean - mean.mean()
    axis = (axis / (np.sqrt(axis @ axis) + 1e-300)).astype(plots.dtype)
    tilt = (plots @ axis).clip(0, _SHRINKAGE_TILT * np.sqrt(len(axis)))
    plots = plots - tilt[:, None] * axis
    spread = np.sqrt(np.square(plots).mean(axis=1, keepdims=True))
    return np.asarray(plots / spread.clip(1e-6, 1))
