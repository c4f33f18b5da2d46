"""A model made ready for the test: its residuals on a unit scale, its views and its nulls."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import MEAN_ONLY, Fit
from pytest_autovi.fits.kinds import as_fit
from pytest_autovi.fits.order import row_order
from pytest_autovi.fits.stored import names_in
from pytest_autovi.lineup.contest import Plots, score_of_surprise
from pytest_autovi.lineup.nulls import Nulls, nulls_for, smooth_spread, standardised
from pytest_autovi.lineup.streams import Noise
from pytest_autovi.lineup.views import View, choose_views
from pytest_autovi.options import HETEROSKEDASTICITY, NON_NORMALITY, Options
from pytest_autovi.vision.outliers import outlier_divergence
from pytest_autovi.vision.raster import Canvas, Known
from pytest_autovi.vision.reading import Reading, draw
from pytest_autovi.wording import counted

MIN_ROWS = 8


@dataclass(frozen=True)
class Case:
    fit: Fit
    allowed: frozenset[str]
    reading: Reading
    order: Ints
    views: list[View]
    z: Floats
    spread: Floats | None  # each row's relative SD, where the model leaves it open
    nulls: Nulls
    notes: tuple[str, ...]

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, options: Options, *, every_row: bool = False) -> "Case":
        fit = as_fit(model, X, y, options.family)
        require_predictions(fit.n, fit.rows.unpredicted)
        require_rows(fit.n, fit.rows.dropped)
        extra = fit.rows.aligned(options.extra)
        # A whole frame often still holds the outcome, and residuals always rise with that.
        outcome = names_in(fit.origin.target or "")
        extra = {
            k: v
            for k, v in extra.items()
            if k not in outcome and not np.array_equal(v.values, fit.y)
        }
        order = row_order(fit, extra.values())
        require_residuals(fit.y, fit.fitted)
        fit = fit.under(options.allow, order)
        allowed = options.allow | fit.origin.allowed
        reading = Reading.ALL
        if allowed & MEAN_ONLY:
            reading = Reading.MEAN if HETEROSKEDASTICITY in allowed else Reading.MEAN_AND_SPREAD
        views, notes = choose_views(fit, extra, options.against)
        if not views[0].varies and allowed >= MEAN_ONLY and fit.origin.in_sample:
            raise CannotCheck(
                "There is nothing to check: the model is held only to its mean, which it fitted, "
                "and no view varies. Give columns to plot against in extra=."
            )
        if fit.origin.design is not None and not views[0].varies and NON_NORMALITY not in allowed:
            notes += ("No view varies, so only the shape of the residuals was checked.",)
        z = standardised(fit, fit.resid)
        spread = None
        if reading is Reading.MEAN and not fit.origin.binary:
            every_view = choose_views(fit, extra, None)[0] if options.against else views
            spread = smooth_spread(z, every_view)
        noise = Noise(options.seed, z, order)
        nulls = nulls_for(fit, reading, order, spread, noise, every_row=every_row)
        return cls(fit, allowed, reading, order, views, z, spread, nulls, notes)

    @property
    def scale(self) -> float:
        """The size of one standardised residual, in the fit's own unit."""
        resid = self.fit.resid
        return self.fit.origin.scale or float(np.sqrt(resid @ resid / len(resid)))

    def canvases(self, rows: Ints | None = None) -> list[Canvas]:
        return [canvas_for(self.fit, view.canvas_of(rows), rows) for view in self.views]

    def plots(self, z: Floats, canvases: list[Canvas]) -> Plots:
        """Of residuals (plots, rows), real or null alike."""
        thinning = 1 if self.nulls.rows is None else z.shape[1] / len(self.nulls.rows)
        return plots_of(z, canvases, self.reading, thinning)


def canvas_for(fit: Fit, canvas: Canvas, rows: Ints | None = None) -> Canvas:
    """A 0/1 outcome's variance follows from its mean, so needn't be guessed from a few events."""
    if not (fit.origin.binary and fit.origin.scale):
        return canvas
    chance = fit.fitted if rows is None else fit.fitted[rows]
    variance = (chance * (1 - chance)).clip(1e-24) / fit.origin.scale**2
    noise = np.bincount(canvas.columns, variance, len(canvas.totals))
    event = float(variance @ (1 - 3 * chance * (1 - chance)) / variance.sum()) / fit.origin.scale**2
    return Canvas(canvas.totals, canvas.columns, Known(noise, event))


def plots_of(z: Floats, canvases: list[Canvas], reading: Reading, thinning: float = 1.0) -> Plots:
    extremes = outlier_divergence(z) if reading is Reading.ALL else np.zeros(len(z))
    return Plots(list(draw(z, canvases, reading, thinning)), score_of_surprise(extremes))


def require_rows(n: int, dropped: int = 0, least: int = MIN_ROWS) -> None:
    if n < least:
        missing = f", after {dropped:,} with missing values were left out" * bool(dropped)
        raise CannotCheck(
            f"Too few rows: there {'is' if n == 1 else 'are'} {counted(n, 'row')}{missing}, and "
            f"this check needs at least {least}."
        )


def require_predictions(n: int, unpredicted: int, most: float = 0.5, usual: str = "") -> None:
    """A model isn't excused the rows that it fails to predict."""
    if unpredicted > most * (n + unpredicted):
        raise CannotCheck(
            f"Only {n:,} of the {n + unpredicted:,} labelled rows have a prediction{usual}. Mend "
            "what makes the others missing, or leave those rows out yourself."
        )


def require_residuals(y: Floats, fitted: Floats) -> None:
    rounding = max(1e-10 * np.ptp(y), 1e-14 * np.abs(y).max(), 1e-50)
    if np.abs(y - fitted).max() <= rounding:
        raise CannotCheck(
            "The fit is exact: its residuals are only rounding error, so there is nothing to "
            "judge. Check that the outcome isn't constant or among the predictors, that there are "
            "more rows than coefficients, and that predictions are for held-out rows."
        )
