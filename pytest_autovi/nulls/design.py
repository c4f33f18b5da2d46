"""What fitting takes out of the residuals, and so must be taken out of every null."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.views.arrangement import codes_of
from pytest_autovi.views.bins import indicator

# Below this eigenvalue of the columns' correlations, squaring them has lost too many digits.
_WELL_CONDITIONED = 1e-9
_RANK_TOLERANCE = 1e-11
_ROWS_PER_COEFFICIENT = 16

# Crossed effects are absorbed by alternating projections, until a sweep changes this little.
_SWEEP_TOLERANCE, _MAX_SWEEPS = 1e-3, 200

EXACT = 1 - 1e-5  # the leverage of a row that is fitted exactly, and so has nothing to show


@dataclass(frozen=True, eq=False)
class Design:
    """The columns that a model's residuals are orthogonal to."""

    matrix: Floats  # (rows, columns)
    scale: Floats | None = None  # multiplies each row, as the root of a weight does
    absorbed: tuple[Ints, ...] = ()  # the codes of factors that have no columns in `matrix`
    coefficients: dict[str, float] = field(default_factory=dict)  # by name, for findings

    @property
    def size(self) -> int:
        return int(self.matrix.shape[1] + sum(codes.max() + 1 for codes in self.absorbed))

    @property
    def least_rows(self) -> int:
        """A sample needs this many, for fitting to look in it as it does in all rows."""
        return _ROWS_PER_COEFFICIENT * self.size

    def scaled(self, factor: Floats) -> "Design":
        return replace(self, scale=factor if self.scale is None else self.scale * factor)

    def take(self, rows: Ints) -> "Design":
        scale = None if self.scale is None else self.scale[rows]
        absorbed = tuple(codes_of(codes[rows]) for codes in self.absorbed)
        return Design(self.matrix.take(rows, axis=0), scale, absorbed, self.coefficients)

    def projection(self, dtype: Any = np.float64) -> "Projection":
        basis = orthonormal(self._within()[0]).astype(dtype, copy=False)
        return Projection(basis, self.absorbed, self.scale)

    def solve(self, values: Floats) -> tuple[Floats, Floats]:
        """The least-squares coefficients of `values`, and what they leave."""
        matrix, absorbing = self._within()
        values = absorbing.residuals(values)
        found = _inverse_gram(matrix) @ (values @ matrix)
        return found, values - matrix @ found

    def influence(self, places: list[int]) -> Floats:
        """(rows, places): the weight of each row's outcome in some coefficients."""
        matrix = self._within()[0]
        return np.asarray(matrix @ _inverse_gram(matrix)[:, places])

    def shift(self, values: Floats, coefficients: Floats) -> Floats:
        """The unscaled fit of `values` with these coefficients, and the best absorbed effects."""
        linear: Floats = self.matrix @ coefficients
        if not self.absorbed or self.scale is None:
            return linear
        left = values - linear * self.scale
        return np.asarray(linear + (left - self._within()[1].residuals(left)) / self.scale)

    def _within(self) -> "tuple[Floats, Projection]":
        """The scaled columns, less the absorbed factors; and what takes those out."""
        matrix = self.matrix if self.scale is None else self.matrix * self.scale[:, None]
        absorbing = (
            Projection(matrix[:, :0], self.absorbed, self.scale) if self.absorbed else _NOTHING
        )
        if self.absorbed:
            within = absorbing.residuals(matrix.T).T
            matrix = within * (np.square(within).sum(axis=0) > 1e-6 * np.square(matrix).sum(axis=0))
        return matrix, absorbing


class Projection:
    """A design on some rows: an orthonormal basis (rows, rank), beside any absorbed factors."""

    def __init__(
        self, basis: Floats, factors: Sequence[Ints] = (), scale: Floats | None = None
    ) -> None:
        self.basis, self._factors, self.scale = basis, factors, scale
        self.leverage = np.einsum("ij,ij->i", basis, basis)
        self._means = []  # for each factor, a sparse orthonormal basis (levels, rows)
        for codes in self._factors:
            weights = np.ones(len(codes)) if scale is None else scale**2
            shares = weights / np.maximum(np.bincount(codes, weights), 1e-300)[codes]
            root = np.sqrt(shares).astype(basis.dtype)
            self._means.append(indicator(codes, int(codes.max()) + 1, root))
            self.leverage = 1 - (1 - self.leverage) * (1 - root**2)

    @classmethod
    def of(cls, design: Design | None, rows: Ints, dtype: Any = np.float64) -> "Projection":
        if design is None:
            return cls(np.empty((len(rows), 0), dtype))
        return design.take(rows).projection(dtype)

    @property
    def rank(self) -> int:
        levels = sum(means.shape[0] for means in self._means)
        return int(self.basis.shape[1] + levels - max(len(self._means) - 1, 0))

    def with_columns(self, basis: Floats) -> "Projection":
        """`basis` is orthonormal, and orthogonal to this design."""
        return Projection(np.hstack([self.basis, basis]), self._factors, self.scale)

    def take(self, kept: Ints) -> "Projection":
        """As if the other rows had been left out of the fit."""
        rest = self.without_exact_rows(kept)
        within = Projection(rest.basis[:, :0], rest._factors, rest.scale).residuals(rest.basis.T).T
        return Projection(orthonormal(within), rest._factors, rest.scale)

    def without_exact_rows(self, kept: Ints) -> "Projection":
        """Rows that are fitted exactly have no bearing on the others, so the basis stays."""
        factors = [codes_of(codes[kept]) for codes in self._factors]
        scale = None if self.scale is None else self.scale[kept]
        return Projection(self.basis[kept], factors, scale)

    def residuals(self, values: Floats) -> Floats:
        """`values` (..., rows), less their least-squares fit."""
        for _ in range(_MAX_SWEEPS if self._means else 0):
            for means in self._means:
                change = (means.T @ (means @ values.T)).T
                values = values - change
            settled = np.square(change).sum() <= _SWEEP_TOLERANCE**2 * np.square(values).sum()
            if settled or len(self._means) == 1:
                break
        if not self.basis.shape[1]:
            return values
        return np.asarray(values - (values @ self.basis) @ self.basis.T)


_NOTHING = Projection(np.empty((0, 0)))


def _inverse_gram(matrix: Floats) -> Floats:
    gram = matrix.T @ matrix
    unit = (gram.diagonal() + 1e-300) ** -0.5
    values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
    kept = values > 1e-13
    root = vectors[:, kept] * unit[:, None] / np.sqrt(values[kept])
    return np.asarray(root @ root.T)


def orthonormal(matrix: Floats) -> Floats:
    """A basis (rows, rank) of the columns, whatever their units."""
    gram = matrix.T @ matrix
    unit = (gram.diagonal() + 1e-300) ** -0.5
    values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
    if len(values) and values[0] < _WELL_CONDITIONED:
        is_lost = values < _WELL_CONDITIONED
        lost = matrix @ (vectors[:, is_lost] * unit[:, None])
        if np.square(lost).sum() < _RANK_TOLERANCE**2:  # some columns only repeat others
            return np.asarray(
                matrix @ (vectors * unit[:, None])[:, ~is_lost] / np.sqrt(values[~is_lost])
            )
        used = gram.diagonal() > 0
        basis, singular, _ = np.linalg.svd(matrix[:, used] * unit[used], full_matrices=False)
        return np.asarray(basis[:, singular > _RANK_TOLERANCE])
    return np.asarray(matrix @ (vectors * unit[:, None] / np.sqrt(values)))
