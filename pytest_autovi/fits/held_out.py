"""Anything with `predict`, on rows that it was not trained on."""

import re
import sys
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.frames import columns_of, copy_of, frame_of, is_dmatrix
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits import glm, stored
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.objectives import objective_of
from pytest_autovi.fits.predictions import predictions_fit
from pytest_autovi.fits.variables import level_key, vector

BASELINE_ROUTE = (
    "Hold it to a baseline instead: assert_residuals_no_worse(from_predictions(y, predictions))."
)


def from_estimator(estimator: Any, X: Any, y: Any, family: str | None) -> Fit:
    objective = objective_of(estimator)
    name = objective.name
    if objective.quantile or objective.robust_loss:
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
        y = _as_modelled(model, y)
    elif name in ("WLS", "GLS") and family:
        raise CannotCheck(
            f"This {name} has weights, which X and y don't give for the new rows. Leave family "
            "out, or use from_predictions(y, model.predict(X), weights=..., family=..., X=X)."
        )
    elif name == "MixedLM":
        raise CannotCheck(
            "New rows of a MixedLM are dependent within groups, and its predictions leave the "
            "groups out. Check it in sample, without X and y, or use from_simulations."
        )
    _require_same_scale(model, y)
    # statsmodels puts rows with missing values back by label, which repeated labels don't allow.
    frame = frame_of(X)
    predicted = np.asarray(_predict(results, X if frame is None else frame, name))
    used = stored.formula_columns(model)
    if used is not None and (columns := dict(columns_of(X) or ())):
        X = {name: columns[name] for name in used if name in columns}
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
    raw = vector(stored.stored_frame(model)[columns[0]], columns[0])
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


def _as_modelled(model: Any, y: Any) -> Any:
    """patsy makes two columns of a boolean or text outcome, and a GLM predicts the first."""
    names = model.endog_names if stored.stored_frame(model) else []
    levels = [found[1] for name in names if (found := re.search(r"\[(.*)]$", name))]
    if len(levels) != 2 or np.ndim(y) != 1:
        return y
    given = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y))
    known = {level_key(level): float(k == 0) for k, level in enumerate(levels)}
    coded = given.astype(object).map(lambda v: known.get(level_key(str(v))), na_action="ignore")
    if coded.count() < given.count():
        raise CannotCheck(
            f"The model's outcome is {' or '.join(levels)}, but y holds other values."
        )
    return coded.astype(float) if given is y else coded.to_numpy(float)


def _predict(model: Any, X: Any, name: str) -> Any:
    try:
        xgboost = sys.modules.get("xgboost")
        if xgboost and isinstance(model, xgboost.Booster) and not is_dmatrix(X):
            X = xgboost.DMatrix(X, enable_categorical=True)
        # On a copy: a step with copy=False would otherwise change the user's data.
        return model.predict(copy_of(X))
    except Exception as error:
        raise CannotCheck(
            f"{name}.predict(X) raised {type(error).__name__}: {error}\n"
            "The model must be fitted, and X must have the columns that it was fitted on."
        ) from error
