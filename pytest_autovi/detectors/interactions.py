"""Products of two columns, which no plot against one column shows."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pytest_autovi.arrays import Floats, Ints, chi2_evidence, winsorised
from pytest_autovi.data.columns import FITTED
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.nulls.design import Projection, orthonormal
from pytest_autovi.views.view import View

# Every pair is tried among the columns that move the fitted values most, up to this many
# contrasts. The others are each tried against the fitted values, so cost is linear in them.
_PAIRED_CONTRASTS = 32
_CONTRASTS_PER_FACTOR = 5

_IN_THE_MODEL = 0.03  # the share of a product that the design must leave, for it to be tried


class Interactions(Detector):
    """The largest score test of any pair of columns."""

    name = "the test of interactions"
    weights = (0.08,)

    def __init__(
        self, views: Sequence[View], bins: Ints, projection: Projection, *, robust: bool
    ) -> None:
        """`bins` (views, rows) are on the rows to be scored. `robust` allows any spread."""
        self._robust = robust
        contrasts = _contrasts(views, bins, projection.basis.dtype)
        self.pairs = _pairs(views, contrasts)
        blocks = [
            (contrasts[a][:, None] * contrasts[b]).reshape(-1, bins.shape[1]) for a, b in self.pairs
        ]
        self._starts = np.cumsum([0, *map(len, blocks[:-1])])
        products = np.concatenate(blocks)
        left = projection.residuals(products)
        before, after = (np.einsum("ij,ij->i", v, v) for v in (products, left))
        tried = after > _IN_THE_MODEL * before
        self._products = left * (tried / np.sqrt(after + 1e-30))[:, None].astype(left.dtype)
        self._df = np.maximum(np.add.reduceat(tried, self._starts, dtype=float), 1)

    @staticmethod
    def applies(views: Sequence[View]) -> bool:
        return sum(view.name != FITTED for view in views) > 1

    def score(self, plots: Floats) -> Floats:
        evidence = self.by_pair(plots).max(axis=1) - np.log(len(self.pairs))
        return np.asarray(np.maximum(evidence, -2)[None])

    def by_pair(self, plots: Floats) -> Floats:
        """-log p (plots, pairs)."""
        if not self._robust:
            chi2 = np.square(plots @ self._products.T)
        else:
            plots = winsorised(plots)
            squares = plots * plots
            # Halfway to the sandwich variance, which by itself would swallow the product's signal.
            variance = (squares @ np.square(self._products).T + squares.mean(axis=1)[:, None]) / 2
            chi2 = np.square(plots @ self._products.T) / (variance + 1e-30)
        return np.asarray(chi2_evidence(np.add.reduceat(chi2, self._starts, axis=1), self._df))

    def products(self, pair: int) -> Floats:
        """(rows, products)"""
        return np.asarray(np.split(self._products, self._starts[1:])[pair].T)


def _contrasts(views: Sequence[View], bins: Ints, dtype: np.dtype) -> list[Floats]:
    """For each view, centred columns (count, rows) that don't correlate with each other.

    Numbers go by their bins, so that a wild or missing value has no more weight than another.
    """
    numeric = bins.astype(dtype)
    numeric -= numeric.mean(axis=1, keepdims=True)
    contrasts = list(numeric[:, None])
    for k, view in enumerate(views):
        if view.is_factor and (levels := np.count_nonzero(view.totals)) > 2:
            common = np.argsort(-view.totals, kind="stable")[
                : min(levels - 1, _CONTRASTS_PER_FACTOR)
            ]
            dummies = (bins[k, :, None] == common) * 1.0
            basis = orthonormal(dummies - dummies.mean(axis=0))
            contrasts[k] = basis.T.astype(dtype) if basis.size else contrasts[k]
    return contrasts


def _pairs(views: Sequence[View], contrasts: list[Floats]) -> list[tuple[int, int]]:
    columns = [k for k, view in enumerate(views) if view.name != FITTED]
    if sum(len(contrasts[k]) for k in columns) <= _PAIRED_CONTRASTS:
        return list(combinations(columns, 2))

    def pull(k: int) -> float:
        return float(
            np.square(contrasts[k] @ contrasts[0][0]).sum()
            / (np.square(contrasts[k][0]).sum() + 1e-30)
        )

    columns.sort(key=pull, reverse=True)
    count = int(
        np.searchsorted(np.cumsum([len(contrasts[k]) for k in columns]), _PAIRED_CONTRASTS, "right")
    )
    return [*combinations(sorted(columns[:count]), 2), *((0, k) for k in columns[count:] if k)]
