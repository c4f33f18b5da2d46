"""Any model that can simulate its outcome."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import MEAN_ONLY, Fit, Origin
from pytest_autovi.fits.order import jitter_stream
from pytest_autovi.fits.predictions import labelled, target_of
from pytest_autovi.fits.variables import numbers
from pytest_autovi.options import DISPERSION

_CELLS_AT_ONCE = 1_000_000


def from_simulations(y_true: Any, y_pred: Any, *, simulations: Any, X: Any = None) -> Fit:
    """An outcome, its predicted mean, and outcomes simulated from the model.

    `simulations` has shape (draws, rows). Each draw is one null plot, so rows may depend on each
    other within a draw. A check at level alpha needs at least 1 / alpha - 1 draws.
    """
    columns, features, rows = labelled(y_true, y_pred, X)
    y, mu = columns["y_true"], columns["y_pred"]
    try:
        drawn = np.asarray(simulations)
    except ValueError:
        raise CannotCheck("The simulations must all have the same number of rows.") from None
    if drawn.ndim != 2 or drawn.shape[1] != rows.given:
        hint = " Transpose it." * (drawn.ndim == 2 and drawn.shape[0] == rows.given)
        raise CannotCheck(
            f"simulations must have shape (draws, {rows.given}), but has {drawn.shape}.{hint}"
        )
    if not len(drawn):
        raise CannotCheck("simulations holds no draws. Give at least 19, and better a few hundred.")
    drawn = numbers(drawn if rows.kept is None else drawn[:, rows.kept], "simulations")
    if np.isnan(drawn.sum()):
        raise CannotCheck("Some simulations are missing values. Leave those draws out.")
    origin = Origin(y=y, rows=rows, target=target_of(y_true), family="simulated", in_sample=False)

    def build(resid: Floats, nulls: Floats | None, origin: Origin) -> Fit:
        def resample(rows: Ints) -> Fit:
            return Fit(fitted=mu[rows], resid=resid[rows], origin=replace(origin, y=y[rows]))

        name = "simulations"
        return Fit(
            fitted=mu,
            resid=resid,
            nulls=nulls,
            X=features,
            refit=resample,
            name=name,
            origin=origin,
        )

    def under(allow: frozenset[str], order: Ints) -> Fit:
        if allow:
            # Ranks mean nothing once the distribution may be wrong; plain errors still do.
            sd = np.sqrt((drawn.var(axis=0) * len(drawn) + drawn.var(axis=0).mean()) + 1e-100)
            sd /= np.sqrt(len(drawn) + 1)
            allowed = MEAN_ONLY if DISPERSION in allow else frozenset()
            relaxed = replace(origin, unit="Pearson residual", allowed=allowed)
            return build((y - mu) / sd, (drawn - mu) / sd, relaxed)
        scores = _normal_scores(y, drawn, order)
        return build(scores[0], scores[1:], replace(origin, unit="normal score", scale=1.0))

    return build(y - mu, None, replace(origin, under=under))


def _normal_scores(y: Floats, drawn: Floats, order: Ints) -> Floats:
    """Rank the outcome and the simulations together, row by row, so that all are alike if the
    model is right. Ties are broken at random. The outcome's scores come first."""
    plots = len(drawn) + 1
    rng = jitter_stream((y > drawn[0]) * 1.0, order)
    scores = np.empty((plots, len(y)), np.float32)
    step = max(_CELLS_AT_ONCE // plots, 1)
    for start in range(0, len(y), step):
        rows = order[start : start + step]
        values = np.column_stack([y[rows], drawn[:, rows].T])
        shuffle = rng.permuted(np.broadcast_to(np.arange(plots), values.shape), axis=1)
        by_rank = np.argsort(np.take_along_axis(values, shuffle, 1), axis=1, kind="stable")
        ranked = ndtri((np.arange(plots) + rng.uniform(1e-6, 1 - 1e-6, values.shape)) / plots)
        np.put_along_axis(values, np.take_along_axis(shuffle, by_rank, 1), ranked, 1)
        scores[:, rows] = values.T
    return scores
