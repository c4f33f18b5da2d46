"""Anything with `predict`, on rows that it was not trained on."""

import sys
from dataclasses import dataclass
from typing import Any

from pytest_autovi.arrays import Ints
from pytest_autovi.data.frames import by_name, columns_of, is_dmatrix
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit, Residuals
from pytest_autovi.fits.kinds.new_rows import predicted
from pytest_autovi.fits.kinds.objectives import objective_of
from pytest_autovi.fits.kinds.predictions import predictions_fit


def held_out(estimator: Any, X: Any, y: Any, family: str | None) -> Fit:
    objective = objective_of(estimator)
    rows = _in_trained_order(estimator, X)
    xgboost = sys.modules.get("xgboost")
    if xgboost and isinstance(estimator, xgboost.Booster) and not is_dmatrix(X):
        rows = xgboost.DMatrix(rows, enable_categorical=True)
    # Sparse matrices and images have no columns to plot against.
    tabular = not hasattr(X, "tocsr") and getattr(X, "ndim", 2) <= 2
    tabular = tabular and type(X).__name__ != "Pool"  # CatBoost's, which keeps no categories
    return predictions_fit(
        y,
        predicted(estimator, rows, as_frame=False),
        X if tabular else None,
        Family.named(family) if family else None,
        f"{objective.name}, held out",
        quantile=objective.quantile,
        errors=_NoClaim(objective.name, objective.robust_loss) if objective.robust_loss else None,
    )


def _in_trained_order(estimator: Any, X: Any) -> Any:
    """LightGBM takes a frame's columns by position, whatever their names."""
    libraries = {cls.__module__.partition(".")[0] for cls in type(estimator).__mro__}
    booster = getattr(estimator, "booster_", estimator)
    if "lightgbm" not in libraries or not hasattr(booster, "feature_name"):
        return X
    names, columns = booster.feature_name(), columns_of(X)
    if columns is None or names == [f"Column_{k}" for k in range(len(names))]:
        return X
    spelled = {str(name).replace(" ", "_"): name for name, _ in columns}  # as LightGBM stores them
    return by_name(X, [spelled.get(name, name) for name in names])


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
