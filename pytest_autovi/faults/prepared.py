"""A fit with its residuals and views, and the figures that are measured on its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.data.columns import MOST_ROWS_NAMED
from pytest_autovi.facts import Fact, Gap
from pytest_autovi.faults.trends import Run
from pytest_autovi.faults.trimmed import Trimmed
from pytest_autovi.fits.fit import Fit, Residuals
from pytest_autovi.views.arrangement import Arrangement
from pytest_autovi.views.view import View


@dataclass(frozen=True, eq=False)
class PreparedFit:
    fit: Fit
    residuals: Residuals
    views: Sequence[View]
    order: Ints
    arrangement: Arrangement
    allowed: frozenset[str]  # as the model and the user say; the residuals' may be wider
    aside: Ints  # outliers, which no other finding's figures include

    @property
    def errors(self) -> Floats:
        """Residuals that average zero wherever the model's mean is right."""
        return self.residuals.values if self.residuals.errors is None else self.residuals.errors

    @cached_property
    def kept(self) -> Mask:
        kept = np.ones(self.fit.n, bool)
        kept[self.aside] = False
        return kept

    @property
    def has_family(self) -> bool:
        """Whether it is a family that says what the errors' spread and shape should be."""
        return self.residuals.unit != self.fit.unit or self.fit.held_out

    @property
    def is_least_squares(self) -> bool:
        """Mixed and time-series models have neither weights nor HC3 errors."""
        return self.fit.unit in ("residual", "weighted residual")

    @cached_property
    def basis(self) -> Floats:
        design = self.residuals.design
        return design.projection().basis if design else np.empty((self.fit.n, 0))

    @cached_property
    def trimmed(self) -> Trimmed:
        return Trimmed.of(self.residuals.values, self.basis, self.order)

    @property
    def plotted(self) -> Floats:
        """The residuals that a reader would compute: those tested may have been smoothed.

        Where outliers are allowed, and so were made zero, they are those of a fit without them.
        """
        is_own = self.residuals.unit == self.fit.unit and self.residuals.values[self.aside].all()
        return self.fit.resid if is_own else self.residuals.values

    @cached_property
    def measured(self) -> tuple[Floats, Floats, str]:
        """Each row's outcome and the model's mean for it, and the `Gap.measure` that they are."""
        fit = self.fit
        if fit.quantile is not None:
            return (fit.outcome > fit.fitted) * 1.0, np.full(fit.n, 1 - fit.quantile), "coverage"
        if fit.y is None:
            return fit.resid, np.zeros(fit.n), "residual"
        if fit.is_censored:
            return fit.y, fit.fitted, "events"
        mean = fit.fitted if self.residuals.axis is None else self.residuals.axis
        # A ratio says more than a difference where outcomes vary by as much as their mean.
        is_rate = self.residuals.rate_margin is not None and (
            fit.family or fit.y.std() > fit.y.mean()
        )
        return fit.y, mean, "rate" if is_rate else "error"

    def gap(self, view: View | None = None, run: Run = (0, 0), sign: int = 1) -> Gap:
        """In a run of a view's bins, or overall."""
        observed, predicted, measure = self.measured
        region, inside = None, self.kept
        if view is not None:
            by = sign * (observed - predicted) if view.is_factor else None
            region, within = view.region(*run, by)
            inside = within & inside if (within & inside).any() else within
        weights = None if self.fit.weights is None else self.fit.weights[inside]
        means = (float(np.average(v[inside], weights=weights)) for v in (observed, predicted))
        return Gap(region, next(means), next(means), measure)

    def rows_of(self, effect: Fact, view: View) -> tuple[int, ...]:
        """The rows of a level that is too rare to be named."""
        gap = effect.data.get("gap")
        if gap is None or gap.region is None or not gap.region.is_rare:
            return ()
        observed, predicted, _ = self.measured
        codes, sizes = view.variable.values, np.bincount(view.variable.values).clip(1)
        means = np.bincount(codes, observed - predicted) / sizes
        level = np.abs(means - gap.size).argmin()
        return tuple(self.fit.rows.as_given(np.flatnonzero(codes == level)[:MOST_ROWS_NAMED]))
