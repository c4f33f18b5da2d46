"""Anything with `predict`, on rows that it was not trained on."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits import glm, stored
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.predictions import predictions_fit
from pytest_autovi.fits.variables import vector

BASELINE_ROUTE = (
    "Hold it to a baseline instead: assert_residuals_no_worse(from_predictions(y, predictions))."
)

# Estimators and losses whose predictions are a median or a quantile, not the mean.
_NOT_THE_MEAN = {"QuantileRegressor", "HuberRegressor", "RANSACRegressor", "TheilSenRegressor"}
_NOT_THE_MEAN_LOSSES = ("quantile", "absolute", "huber", "l1", "mae", "mape")


def from_estimator(estimator: Any, X: Any, y: Any, family: str | None) -> Fit:
    final = _final_step(estimator)
    name = type(final).__name__
    if hasattr(final, "predict_proba") or getattr(final, "classes_", None) is not None:
        raise CannotCheck(
            f"{name} is a classifier, and class labels have no residuals. Check its probabilities: "
            "from_predictions(y, model.predict_proba(X)[:, 1], X=X, family='binomial')."
        )
    params = getattr(final, "params", None)
    losses = [getattr(final, key, None) for key in ("loss", "objective", "criterion")]
    losses.append(params.get("objective") if isinstance(params, dict) else None)
    if name in _NOT_THE_MEAN or any(
        isinstance(loss, str) and part in loss.lower()
        for loss in losses
        for part in _NOT_THE_MEAN_LOSSES
    ):
        raise CannotCheck(
            f"{name} is a quantile or robust regression here, so it doesn't claim to predict the "
            f"mean. {BASELINE_ROUTE}"
        )
    # Sparse matrices and images have no columns to plot against.
    tabular = not hasattr(X, "tocsr") and getattr(X, "ndim", 2) <= 2
    predicted = _predict(estimator, X, name)
    chosen = Family(family) if family else None
    return predictions_fit(y, predicted, X if tabular else None, chosen, name=f"{name}, held out")


def from_results_on_new_rows(results: Any, X: Any, y: Any, family: str | None, is_glm: bool) -> Fit:
    model = results.model
    name = type(model).__name__
    claims = stored.declared(results)
    weights = None
    if is_glm:
        if glm.offset_of(model) is not None or any(
            getattr(model, flag, False) for flag in ("_has_offset", "_has_exposure")
        ):
            raise CannotCheck(
                f"This {name} has an offset or exposure, which X and y don't give for the new "
                "rows. Use from_predictions(y, model.predict(X, exposure=...), family=..., X=X)."
            )
        if np.ndim(y) == 2 and np.shape(y)[1] == 2:
            weights = np.asarray(y, np.float64).sum(axis=1)
            y = np.asarray(y)[:, 0] / np.where(weights > 0, weights, np.nan)
    elif name == "MixedLM":
        raise CannotCheck(
            "New rows of a MixedLM are dependent within groups, and its predictions leave the "
            "groups out. Check it in sample, without X and y, or use from_simulations."
        )
    _require_same_scale(model, y)
    # statsmodels puts rows with missing values back by label, which repeated labels don't allow.
    numbered = X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X
    predicted = np.asarray(_predict(results, numbered, name))
    used = stored.formula_columns(model)
    if used is not None and isinstance(X, pd.DataFrame):
        X = X[[column for column in used if column in X]]
    chosen = Family(family) if family else None
    if is_glm and not family:
        if weights is None and _is_weighted(model):
            raise CannotCheck(
                f"This {name} has weights or trials, which X and y don't give for the new rows. "
                "Use from_predictions(y, model.predict(X), weights=..., family=..., X=X)."
            )
        chosen = glm.our_family(results, vector(predicted, "the predictions"))
        claims = glm.claims(results, chosen)
    return predictions_fit(y, predicted, X, chosen, weights, f"{name}, held out", claims)


def _require_same_scale(model: Any, y: Any) -> None:
    """A model of log(price) predicts log(price), and is easily given the prices themselves."""
    columns = stored.outcome_columns(model)
    if len(columns) != 1 or columns[0] == model.endog_names or model.endog is None:
        return
    raw = vector(model.data.frame[columns[0]], columns[0])
    given = vector(y, "y")
    if np.isnan(given).all():
        return
    new, plain, fitted = (np.nanquantile(v, [0.1, 0.5, 0.9]) for v in (given, raw, model.endog))
    if 3 * np.abs(new - plain).sum() < np.abs(new - fitted).sum():
        raise CannotCheck(
            f"The model predicts {model.endog_names}, but y looks like plain {columns[0]}. "
            f"Pass {model.endog_names} as y."
        )


def _is_weighted(model: Any) -> bool:
    given = (getattr(model, name, None) for name in ("var_weights", "n_trials"))
    return any(values is not None and np.any(np.asarray(values) != 1) for values in given)


def _final_step(estimator: Any) -> Any:
    """The regressor inside pipelines and searches."""
    if steps := getattr(estimator, "steps", None):
        return _final_step(steps[-1][1])
    inner = getattr(estimator, "best_estimator_", None)
    return estimator if inner is None else _final_step(inner)


def _predict(model: Any, X: Any, name: str) -> Any:
    try:
        # On a copy: a step with copy=False would otherwise change the user's data.
        return model.predict(X.copy() if hasattr(X, "copy") else copy.copy(X))
    except Exception as error:
        raise CannotCheck(
            f"{name}.predict(X) raised {type(error).__name__}: {error}\n"
            "The model must be fitted, and X must have the columns that it was fitted on."
        ) from error
