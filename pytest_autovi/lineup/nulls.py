"""Null residuals: what the plot would hold if the model were right."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.variables import numbers
from pytest_autovi.lineup.streams import Noise
from pytest_autovi.lineup.views import View
from pytest_autovi.vision.raster import REFERENCE_ROWS
from pytest_autovi.vision.reading import Reading, borrowed, unit_scale

# A null on fewer rows than the data must still have this many for each coefficient, and this many
# times the kurtosis, so that fitting and rare events look in it as they do in the data.
_ROWS_PER_COEFFICIENT = 16
_ROWS_PER_KURTOSIS = 100

_MIN_RESIDUAL_DF = 4
_ROBUST_STEPS = 5

# A view's spread goes into the nulls when its smoothed chi-square passes this, which noise
# alone seldom does.
_SPREAD_EVIDENCE = 8
_OWN_ROWS = 30


@dataclass(frozen=True)
class Nulls:
    rows: Ints | None  # the rows that a draw covers, in its order; None for all, as they are
    draw: Callable[[int], Floats]  # count -> (count, rows), on a unit scale
    available: int | None = None
    # A second way to draw, where neither is right for every kind of noise. Each null is then
    # drawn both ways, and keeps the higher score.
    draw_again: Callable[[int], Floats] | None = None


def standardised(fit: Fit, resid: Floats) -> Floats:
    scale = fit.origin.scale
    return unit_scale(resid) if scale is None else resid if scale == 1 else resid / scale


def nulls_for(
    fit: Fit,
    reading: Reading,
    order: Ints,
    spread: Floats | None,
    noise: Noise,
    *,
    every_row: bool = False,
) -> Nulls:
    """`spread` is each row's relative SD, where the model leaves that open."""
    if fit.nulls is not None:
        return _own_nulls(fit, noise.rng)
    origin = fit.origin
    size = fit.n if every_row else _rows_needed(fit, reading)
    rows = order[((np.arange(size) + 0.5) * (fit.n / size)).astype(np.intp)]
    basis = _basis(fit, rows)
    if size - basis.shape[1] < _MIN_RESIDUAL_DF:
        raise CannotCheck(
            f"Too few rows: {size} rows and {basis.shape[1]} coefficients leave next to nothing "
            f"to judge. A check needs at least {_MIN_RESIDUAL_DF} more rows than coefficients."
        )

    def fitted_part(errors: Floats) -> Floats:
        return np.asarray((errors @ basis) @ basis.T)

    def normal(count: int) -> Floats:
        errors = noise.normal(count, size)
        change = errors @ basis
        if origin.coupling < 1:
            # The fit responds to errors that are only partly the scores, and moves them in part.
            hidden = noise.normal(count, basis.shape[1]) * (1 - origin.coupling**2) ** 0.5
            change = origin.coupling * (origin.coupling * change + hidden)
        return standardised(fit, errors - change @ basis.T)

    if reading is Reading.ALL:
        return Nulls(rows, normal)

    if origin.binary:
        chance = fit.fitted[rows].clip(1e-24, 1 - 1e-12)
        sd = np.sqrt(chance * (1 - chance))

        def outcomes(count: int) -> Floats:
            errors = (noise.rng.random((count, size)) < chance) - chance
            return standardised(fit, errors - sd * fitted_part(errors / sd))

        return Nulls(rows, outcomes)

    pool = (fit.resid if spread is None else fit.resid / spread)[order]
    if spread is None and size == fit.n:
        pool = _unblurred(pool, basis)
    pool = unit_scale(pool - pool.mean()).astype(np.float32)
    scale = np.float32(1) if spread is None else spread[rows].astype(np.float32)
    # A permutation is exact, but keeps the total, which only a fitted model has used up.
    permute = spread is None and size == fit.n and origin.design is not None

    def resampled(count: int) -> Floats:
        if permute:
            errors = noise.rng.permuted(np.broadcast_to(pool, (count, size)), axis=1)
        else:
            errors = pool[noise.rng.integers(0, fit.n, (count, size))] * scale
        return unit_scale(errors - fitted_part(errors))

    if spread is None:
        return Nulls(rows, resampled)

    # Resampling keeps the skew but only a smooth of the spread. Flipping signs keeps each row's
    # own spread, once what its leverage hid is put back, but no skew.
    leverage = np.einsum("ij,ij->i", basis, basis)
    sizes = unit_scale(fit.resid[rows] / np.maximum(1 - leverage, 0.05)).astype(np.float32)

    def flipped(count: int) -> Floats:
        errors = sizes * (2 * noise.rng.integers(0, 2, (count, size), np.int8) - 1)
        return unit_scale(errors - fitted_part(errors))

    return Nulls(rows, resampled, draw_again=flipped)


def smooth_spread(z: Floats, views: list[View]) -> Floats:
    """Each row's relative SD, as a product of smooth factors, one from each view that shows one."""
    variance, squares = np.ones(len(z)), z * z
    for view in views:
        totals = view.canvas.totals
        relative = squares / squares.mean()
        sums = view.sums(relative)
        ratio = (borrowed(sums, totals) + 0.5) / (totals + 0.5)
        if totals @ (ratio - 1) ** 2 > _SPREAD_EVIDENCE * relative.var():
            # A well-filled column can speak for itself.
            factor = ((sums + _OWN_ROWS * ratio) / (totals + _OWN_ROWS))[view.canvas.columns]
            variance, squares = variance * factor, squares / factor
    return np.sqrt(variance)


def _unblurred(resid: Floats, basis: Floats) -> Floats:
    """The residuals of a robust fit, which are nearer the true errors.

    One large error tilts a least-squares fit, and so blurs all other residuals. Nulls drawn from
    those would be blurred twice, and a real plot would look sharper than any of them.
    """
    for _ in range(_ROBUST_STEPS):
        centred = resid - np.median(resid)
        limit = np.median(np.abs(centred))
        resid = resid - 1.5 * (basis @ (centred.clip(-limit, limit) @ basis))
    return resid


def _rows_needed(fit: Fit, reading: Reading) -> int:
    if fit.n <= REFERENCE_ROWS:
        return fit.n
    design, kurtosis = fit.origin.design, 0.0
    if fit.origin.binary:
        variance = (fit.fitted * (1 - fit.fitted)).clip(1e-12)
        kurtosis = float((variance * (1 - 3 * variance)).mean() / variance.mean() ** 2)
    elif reading is not Reading.ALL:
        kurtosis = float(np.mean(np.square(np.square(unit_scale(fit.resid)))))
    coefficients = 0 if design is None else design.shape[1]
    wanted = max(
        REFERENCE_ROWS, _ROWS_PER_COEFFICIENT * coefficients, _ROWS_PER_KURTOSIS * kurtosis
    )
    return int(min(fit.n, wanted))


def _basis(fit: Fit, rows: Ints) -> Floats:
    """An orthonormal basis (rows, rank) of the design, whatever its columns' units."""
    design, scale = fit.origin.design, fit.origin.design_scale
    if design is None or not design.shape[1]:
        return np.empty((len(rows), 0), np.float32)
    design = design[rows] if scale is None else design[rows] * scale[rows, None]
    lengths = np.sqrt(np.einsum("ij,ij->j", design, design))
    basis, triangle = np.linalg.qr(design / np.where(lengths > 0, lengths, 1))
    if np.abs(triangle.diagonal()).min() < 1e-11:
        rotation, singular, _ = np.linalg.svd(triangle, full_matrices=False)
        basis = basis @ rotation[:, singular > 1e-11]
    return basis.astype(np.float32)


def _own_nulls(fit: Fit, rng: np.random.Generator) -> Nulls:
    source, used = fit.nulls, 0
    assert source is not None

    def draw(count: int) -> Floats:
        nonlocal used
        drawn = source(rng, count) if callable(source) else source[used : used + count]
        used += count
        drawn = numbers(np.asarray(drawn), "the fit's nulls")
        if drawn.shape != (count, fit.n) or np.isnan(drawn.sum()):
            raise CannotCheck(
                f"The fit's nulls must be numbers of shape {(count, fit.n)} when {count} are asked "
                f"for, with none missing; these have shape {drawn.shape}."
            )
        return standardised(fit, drawn)

    return Nulls(None, draw, None if callable(source) else len(source))
