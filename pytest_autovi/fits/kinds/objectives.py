"""What an estimator was trained to predict, read through any wrappers around it."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_autovi.errors import CannotCheck

# Where wrappers keep the estimator that makes their predictions, the most final first.
_WRAPPED = ("best_estimator_", "final_estimator_", "regressor_", "estimator_", "estimator")

_ROBUST_CLASSES = {"HuberRegressor", "RANSACRegressor", "TheilSenRegressor", "SVR", "NuSVR"}

# Parts of the names of losses, in scikit-learn, LightGBM, XGBoost and CatBoost.
_MEDIAN_LOSSES = ("absolute", "l1", "mae")
_ROBUST_LOSSES: tuple[str, ...] = (
    "huber",
    "fair",
    "mape",
    "percentage",
    "epsilon_insensitive",
    "squaredlog",
)
_ROBUST_LOSSES += ("expectile", "logcosh", "lq", "loglinquantile")
_SCORE_LOSSES: tuple[str, ...] = ("rank", "multi", "softmax", "survival", "logitraw", "hinge")
_SCORE_LOSSES += ("cox", "query", "pair", "uncertainty")


@dataclass(frozen=True)
class Objective:
    """With neither a quantile nor a robust loss, the estimator predicts the mean."""

    name: str
    quantile: float | None = None
    robust_loss: str | None = None
    quantiles: tuple[float, ...] = ()  # if it predicts a column for each of several


def objective_of(estimator: Any) -> Objective:
    name = type(estimator).__name__
    if name == "CVBooster":
        raise CannotCheck(
            "A CVBooster holds one model for each fold. Check one of its boosters on rows that it "
            "didn't see, or give their out-of-fold predictions to from_predictions."
        )
    if steps := getattr(estimator, "steps", None):
        return objective_of(steps[-1][1])
    classes = getattr(estimator, "classes_", None)  # a CatBoost regressor's is empty
    if classes is not None and len(classes):
        raise CannotCheck(
            f"{name} is a classifier with no predict_proba, and class labels have no residuals. "
            "Give it probabilities, as CalibratedClassifierCV does."
        )
    if robust := _ROBUST_CLASSES.intersection(cls.__name__ for cls in type(estimator).__mro__):
        return Objective(name, robust_loss=f"that of {robust.pop()}")
    for attribute in _WRAPPED:
        if hasattr(inner := getattr(estimator, attribute, None), "predict"):
            found = objective_of(inner)
            if found.quantile and hasattr(estimator, "transformer_"):
                low, high = estimator.transformer_.inverse_transform(np.array([[0.4], [0.6]]))
                found = (
                    replace(found, quantile=round(1 - found.quantile, 6)) if low > high else found
                )
            # A forest is better known by its own name than by its trees'.
            ensemble = hasattr(estimator, "estimators_")
            return Objective(name, found.quantile, found.robust_loss) if ensemble else found
    if hasattr(estimator, "named_estimators_"):  # an average of several
        parts = {(o.quantile, o.robust_loss) for o in map(objective_of, estimator.estimators_)}
        return Objective(name, *parts.pop()) if len(parts) == 1 else Objective(name, None, "mixed")

    loss, level = _loss_of(estimator)
    loss = {"multirmse": "rmse", "multiquantile": "quantile"}.get(loss, loss)  # CatBoost's
    if any(part in loss for part in _SCORE_LOSSES):
        raise CannotCheck(
            f"{name} has the objective {loss!r}, so it predicts scores or classes, not the outcome."
        )
    if any(part in loss for part in _ROBUST_LOSSES):
        return Objective(name, robust_loss=loss)
    if "quantile" in loss:
        if level is None:
            raise CannotCheck(
                f"{name} predicts quantiles, but not one that can be read from it. Use "
                "from_predictions(y, predictions, quantile=...)."
            )
        levels = tuple(round(float(each), 6) for each in np.ravel(level))
        return Objective(name, quantiles=levels) if levels[1:] else Objective(name, levels[0])
    is_median = loss == "median" or any(part in loss for part in _MEDIAN_LOSSES)
    return Objective(name, quantile=0.5 if is_median else None)


def _loss_of(estimator: Any) -> tuple[str, Any]:
    """The name of its loss, and the level that goes with it if that is a quantile's."""
    libraries = {cls.__module__.partition(".")[0] for cls in type(estimator).__mro__}
    if "xgboost" in libraries and _is_fitted(estimator):
        booster = estimator.get_booster() if hasattr(estimator, "get_booster") else estimator
        config = json.loads(booster.save_config())["learner"]["objective"]
        levels = config.get("quantile_loss_param", {}).get("quantile_alpha", "null")
        return config["name"], json.loads(levels.replace("(", "[").replace(")", "]"))
    if "lightgbm" in libraries and _is_fitted(estimator):
        # The booster has resolved all the aliases, such as application= for objective=.
        booster = getattr(estimator, "booster_", estimator)
        objective = booster.dump_model(num_iteration=1).get("objective", "")
        return objective, booster.params.get("alpha", 0.9)
    if "catboost" in libraries and estimator.is_fitted():
        loss, _, settings = estimator.get_all_params()["loss_function"].lower().partition(":")
        if loss in ("poisson", "tweedie", "logloss", "crossentropy") and not any(
            cls.__name__ == "CatBoostRegressor" for cls in type(estimator).__mro__
        ):
            raise CannotCheck(
                f"With the loss {loss!r}, a plain CatBoost model predicts on its link's scale. "
                "Give its predictions on the outcome's scale to from_predictions."
            )
        alpha = re.search(r"alpha=([^;]+)", settings)
        return loss, [float(level) for level in alpha[1].split(",")] if alpha else 0.5
    level = getattr(estimator, "quantile", None)
    if type(estimator).__name__ == "QuantileRegressor":
        return "quantile", level
    for attribute in ("loss", "objective", "strategy", "criterion"):
        if isinstance(loss := getattr(estimator, attribute, None), str):
            return loss.lower(), getattr(estimator, "alpha", None) if level is None else level
    return "", None


def _is_fitted(estimator: Any) -> bool:
    return bool(getattr(estimator, "__sklearn_is_fitted__", lambda: True)())
