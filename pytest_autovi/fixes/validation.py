"""How well an edit would predict each row from the others, found without fitting it in full."""

import math
from functools import cache, reduce
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.fits.estimates import Estimates
from pytest_autovi.fixes.recipe import Recipe, Scope
from pytest_autovi.nulls.design import EXACT, orthonormal
from pytest_autovi.views.arrangement import Arrangement

_LONE_LEVERAGE = 0.9


class Validation:
    def __init__(self, scope: Scope, rows: Ints) -> None:
        """`rows` are those of the fit, among the scope's complete ones."""
        self._scope, self._rows = scope, rows
        self._data = dict(scope.complete.items())
        self.columns = cache(self._evaluated)

    def gains(
        self, base: Recipe, estimates: Estimates, edits: list[Recipe], dependent: Arrangement
    ) -> dict[Recipe, float]:
        """In leave-one-out log likelihood: exact for least squares, and one step for a GLM.

        Edits that fail, or that give a row a coefficient of its own, are left out. Among
        `dependent` rows any curve seems to gain, so gains shrink by the design effect.
        """
        design = estimates.design
        scale = np.ones(len(self._rows)) if design.scale is None else design.scale
        working = design.matrix @ estimates.values * scale + estimates.errors

        def scored(recipe: Recipe) -> tuple[float, Floats, int]:
            outcome = working
            if recipe.outcome != base.outcome:
                outcome = self.columns(recipe.outcome)[:, 0] * scale
            basis = orthonormal(self._matrix(recipe) * scale[:, None])
            leverage = np.einsum("ij,ij->i", basis, basis)
            errors = outcome - basis @ (outcome @ basis)
            left_out = errors[leverage < EXACT] / (1 - leverage[leverage < EXACT])
            score = -len(errors) * math.log(left_out @ left_out + 1e-300) / 2
            jacobian = _jacobian(outcome / scale, recipe.power)
            return score + jacobian, errors, int((leverage > _LONE_LEVERAGE).sum())

        before, _, lone_rows = scored(base)
        found = {}
        for recipe in edits:
            try:
                score, errors, lone = scored(recipe)
            except ValueError:
                continue
            if lone <= lone_rows:
                found[recipe] = (score - before) / _design_effect(errors, dependent)
        return found

    def _matrix(self, recipe: Recipe) -> Floats:
        def product(a: Floats, b: Floats) -> Floats:
            return np.asarray(a[:, :, None] * b[:, None]).reshape(len(a), -1)

        ones = np.ones((len(self._rows), 1))
        return np.hstack([reduce(product, map(self.columns, term), ones) for term in recipe.terms])

    def _evaluated(self, code: str) -> Floats:
        """A factor's columns, with one for every level."""
        from patsy import EvalEnvironment, EvalFactor, PatsyError, builtins

        names = EvalEnvironment([{"np": np, **self._scope.names}, vars(builtins)])
        factor, data = EvalFactor(code), self._data
        state: dict[str, Any] = {}
        try:
            with np.errstate(all="ignore"):
                for step in range(factor.memorize_passes_needed(state, names)):
                    factor.memorize_chunk(state, step, data)
                    factor.memorize_finish(state, step)
                found = factor.eval(state, data)
        except (PatsyError, TypeError) as error:
            raise ValueError(code) from error
        is_boxed = hasattr(found, "contrast")  # by C()
        values = np.asarray(found.data if is_boxed else found)
        if (
            is_boxed
            or values.dtype.kind not in "fiu"
            or getattr(found, "dtype", None) == "category"
        ):
            codes = pd.factorize(values)[0]
            values = codes[:, None] == np.arange(codes.max() + 1)
        return np.asarray_chkfinite(values.reshape(len(values), -1)[self._rows], np.float64)


def cooks_distances(estimates: Estimates) -> Floats:
    """How far leaving out each row would move the coefficients."""
    leverage, squares = estimates.leverage, np.square(estimates.errors)
    variance = squares.sum() / max(len(squares) - leverage.sum(), 1) + 1e-300
    return np.asarray(squares * leverage / (leverage.sum() * variance * (1 - leverage) ** 2))


def _design_effect(errors: Floats, arrangement: Arrangement) -> float:
    if arrangement.groups is not None:
        return max(
            float(np.square(np.bincount(arrangement.groups, errors)).sum() / (errors @ errors)), 1
        )
    if arrangement.time is None:
        return 1.0
    ordered = errors[np.argsort(arrangement.time, kind="stable")]
    serial = float(ordered[1:] @ ordered[:-1] / (ordered @ ordered))
    return max((1 + serial) / (1 - serial), 1)


def _jacobian(raised: Floats, power: float) -> float:
    """It puts an outcome that was raised to `power` on its own scale (Box and Cox, 1964)."""
    if power == 1:
        return 0.0
    if power == 0:
        return -float(raised.sum())
    # A zero has no Jacobian, and counts as half the least value above it.
    logs = np.log(np.maximum(raised, raised[raised > 1e-9 * raised.max()].min() / 2)) / power
    return float(len(raised) * math.log(abs(power)) + (power - 1) * logs.sum())
