"""Anything with `predict`, on rows that it was not trained on."""

import sys
from dataclasses import dataclass
from typing import Any

from pytest_autovi.arrays import Ints
from pytest_autovi.data.frames import is_dmatrix
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit, Residuals
from pytest_autovi.fits.kinds.new_rows import predicted
from pytest_autovi.fits.kinds.objectives import objective_of
from pytest_autovi.fits.kinds.predictions import predictions_fit


def held_out(estimator: Any, X: Any, y: Any, family: str | None) -> Fit:
    objective = objective_of(estimator)
    rows = X
    xgboost = sys.modules.get("xgboost")
    if xgboost and isinstance(estimator, xgboost.Booster) and not is_dmatrix(X):
        rows = xgboost.DMatrix(X, enable_categorical=True)
    # Sparse matrices and images have no columns to plot against.
    tabular = not hasattr(X, "tocsr") and getattr(X, "ndim", 2) <= 2
    return predictions_fit(
        y,
        predicted(estimator, rows, as_frame=False),
        X if tabular else None,
        Family.named(family) if family else None,
        f"{objective.name}, held out",
        quantile=objective.quantile,
        errors=_NoClaim(objective.name, objective.robust_loss) if objective.robust_loss else None,
    )


@dataclass(frozen=True)
class _NoClaim:
    """A robust loss aims at neither the mean nor a quantile. Only a baseline can judge it."""

    name: str
    loss: str

    def residuals(self, fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
        raise CannotCheck(
            f"{self.name} has a robust loss ({self.loss}), so it doesn't claim to predict the mean "
            "or a quantile. Hold it to a baseline instead, with assert_residuals_no_worse."
        )
