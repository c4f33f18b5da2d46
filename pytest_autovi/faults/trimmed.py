"""A fit to the rows that agree with each other, which outliers can neither mask nor pull."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.views.order import even_sample

# Least trimmed squares keeps this share of the rows, whose mean square is this share of a normal's.
_KEPT, _KEPT_VARIANCE = 0.8, 0.438
_STEPS = 3
_FITTED_ROWS = 4000  # the trimmed fit needs no more
_CHANCE = 0.03  # of any row of normal noise being set aside
_CONTRADICTED = 4.0  # standard errors, past which a row is measured by its whole distance


@dataclass(frozen=True, eq=False)
class Trimmed:
    resid: Floats
    t: Floats  # as if each row were left out
    sd: float
    far: Ints  # the rows that normal noise wouldn't give, the farthest first

    @classmethod
    def of(cls, values: Floats, basis: Floats, order: Ints) -> "Trimmed":
        basis, rows = _or_constant(basis), even_sample(order, _FITTED_ROWS)
        sizes = np.abs(values - basis @ _least_trimmed(basis[rows], values[rows]))
        smallest = np.sort(sizes[rows])[: int(_KEPT * len(rows))]
        spare = max(len(smallest) - basis.shape[1], 1)
        outside = np.flatnonzero(
            sizes > 3 * math.sqrt(smallest @ smallest / spare / _KEPT_VARIANCE)
        )
        for _ in range(_STEPS):
            found = cls.without(values, basis, outside)
            before, outside = outside, np.sort(found.far)
            if np.array_equal(before, outside):
                break
        return found

    @classmethod
    def without(cls, values: Floats, basis: Floats, rows: Ints) -> "Trimmed":
        basis, inside = _or_constant(basis), np.ones(len(values), bool)
        inside[rows] = False
        inverse = _inverse(basis, inside)
        resid = values - basis @ (inverse @ ((values * inside) @ basis))
        leverage = np.einsum("ij,ij->i", basis @ inverse, basis)
        df = max(len(values) - len(rows) - basis.shape[1], 2)
        total = float(resid @ (resid * inside)) + 1e-12 * float(values @ (values * inside)) + 1e-200
        scaled = resid / np.sqrt(np.where(inside, (1 - leverage).clip(1e-6), 1 + leverage))
        variance = np.where(inside, (total - scaled**2).clip(1e-3 * total) / (df - 1), total / df)
        t = scaled / np.sqrt(variance)
        far = np.flatnonzero(np.abs(t) > -stdtrit(df, _CHANCE / (2 * len(values))))
        return cls(resid, t, math.sqrt(total / df), far[np.argsort(-np.abs(t[far]))])

    @property
    def sizes(self) -> Floats:
        return np.abs(np.where(np.abs(self.t) > _CONTRADICTED, self.resid / self.sd, self.t))


def _or_constant(basis: Floats) -> Floats:
    """With no design, or one too wide to fit again and again, only the level is fitted."""
    n, rank = basis.shape
    return basis if 0 < n * rank**2 <= 5e8 else np.full((n, 1), n**-0.5)


def _least_trimmed(basis: Floats, values: Floats) -> Floats:
    """Concentration steps (Rousseeuw and Van Driessen, 2006), from the most usual predictors."""
    badness = np.square(basis - np.median(basis, axis=0)).sum(axis=1)
    for step in range(_STEPS):
        rows = np.argsort(badness, kind="stable")[: int(len(values) * _KEPT ** (1 if step else 2))]
        coefficients = _inverse(basis, rows) @ (values[rows] @ basis[rows])
        badness = np.square(values - basis @ coefficients)
    return np.asarray(coefficients)


def _inverse(basis: Floats, rows: Ints | Mask) -> Floats:
    """A little ridge gives rows that the others say nothing about a vast standard error."""
    some = basis[rows]
    return np.linalg.inv(some.T @ some + 1e-13 * np.eye(basis.shape[1]))
