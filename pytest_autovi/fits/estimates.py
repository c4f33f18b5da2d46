"""A regression's coefficients, and how they move with other rows or more columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.terms import columns_in_term, factors_of
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.fits.fit import Fit
from pytest_autovi.nulls.design import Design

_STEPS, _HALVINGS, _SETTLED = 30, 12, 1e-7


@dataclass(frozen=True, eq=False)
class Estimates:
    """Of some rows of a fit, as the weighted least squares of its last step."""

    fit: Fit
    rows: Ints
    design: Design  # scaled, with any added columns last
    errors: Floats  # scaled alike
    resid: Floats  # the outcome less its mean
    values: Floats  # of the model's own columns

    @classmethod
    def of(cls, fit: Fit, rows: Ints | None = None) -> "Estimates":
        """The fit as it is. It must have a `regression`."""
        assert fit.design is not None
        assert fit.regression is not None
        design = fit.design if rows is None else fit.design.take(rows)
        rows = np.arange(fit.n) if rows is None else rows
        values, mu = np.array([*design.coefficients.values()]), fit.fitted[rows]
        resid = fit.outcome[rows] - mu
        if fit.regression.inverse_link is None:
            return cls(fit, rows, design, fit.resid[rows], resid, values)
        return cls._at(fit, rows, design, fit.regression.linear[rows], values)

    @classmethod
    def _at(
        cls, fit: Fit, rows: Ints, design: Design, linear: Floats, values: Floats
    ) -> "Estimates":
        assert fit.regression is not None
        assert fit.regression.inverse_link is not None
        assert fit.family is not None
        mu, slope = fit.regression.inverse_link(linear)
        weights = 1 if fit.weights is None else fit.weights[rows]
        precision = np.sqrt(weights / fit.family.take(rows).variance(mu).clip(1e-100))
        resid = fit.outcome[rows] - mu
        design = replace(design, scale=slope * precision)
        return cls(fit, rows, design, resid * precision, resid, values)

    def refitted(self, more: Floats | None = None) -> "Estimates":
        """To these rows alone, and with `more` columns (rows, count)."""
        design, fit, own = self.design, self.fit, slice(len(self.values))
        if more is not None:
            design = replace(design, matrix=np.hstack([design.matrix, more]))
        assert fit.regression is not None
        if fit.regression.inverse_link is None:
            change, errors = design.solve(self.errors)
            resid = errors if design.scale is None else errors / design.scale
            return Estimates(fit, self.rows, design, errors, resid, self.values + change[own])

        # Iteratively reweighted least squares, with steps halved until the deviance falls.
        now, linear = replace(self, design=design), fit.regression.linear[self.rows]
        for _ in range(_STEPS):
            change, left = now.design.solve(now.errors)
            if np.square(now.errors - left).sum() <= _SETTLED * np.square(now.errors).mean():
                break
            for share in 0.5 ** np.arange(_HALVINGS):
                moved = linear + now.design.shift(now.errors, share * change)
                with np.errstate(all="ignore"):
                    step = self._at(fit, self.rows, design, moved, now.values + share * change[own])
                    if step.deviance <= now.deviance:
                        break
            else:
                break
            now, linear = step, moved
        return now

    @cached_property
    def deviance(self) -> float:
        assert self.fit.family is not None
        y = self.fit.outcome[self.rows]
        each = self.fit.family.take(self.rows).deviance(y, y - self.resid)
        return float(each.sum() if self.fit.weights is None else each @ self.fit.weights[self.rows])

    @property
    def names(self) -> list[str]:
        return list(self.design.coefficients)

    @cached_property
    def slopes(self) -> list[int]:
        """The places of all coefficients but the intercept."""
        return np.flatnonzero(np.ptp(self.design.matrix[:, : len(self.values)], axis=0)).tolist()

    @cached_property
    def leverage(self) -> Floats:
        return np.asarray(self.design.projection().leverage.clip(0, 1 - 1e-6))

    def scores(self, places: list[int]) -> Floats:
        """(rows, places): each row's part in a coefficient's error, as in HC2 standard errors."""
        errors = self.errors / np.sqrt(1 - self.leverage)
        return np.asarray(self.design.influence(places) * errors[:, None])

    def stated_errors(self) -> Floats:
        """The model's own standard errors, as they would be with only these rows."""
        assert self.fit.regression is not None
        stated = np.asarray(self.fit.regression.standard_errors())[: len(self.values)]
        return np.asarray(stated * np.sqrt(self.fit.n / len(self.rows)))


def columns_of_coefficient(name: str) -> set[str]:
    return {name, *columns_in_term(name)}


def places_named(fit: Fit, terms: tuple[str, ...]) -> list[int]:
    """Of the coefficients that each name stands for: one itself, a term's, or a column's."""
    if fit.regression is None or fit.design is None:
        raise CannotCheck(
            f"focus= needs the coefficients of least squares or a GLM, on the rows that they were "
            f"fitted to, and {fit.name} has none. Leave it out."
        )
    names = list(fit.design.coefficients)
    places: list[int] = []
    for term in terms:
        found = [name for name in names if term in (name, ":".join(factors_of(name)))]
        found = found or [name for name in names if term in columns_in_term(name)]
        if not found:
            raise CannotCheck(f"The model has no term {term!r}. {choices(term, names)}")
        places += map(names.index, found)
    return list(dict.fromkeys(places))
