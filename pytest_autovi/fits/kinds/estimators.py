"""Anything with `predict`, on rows that it was not trained on."""

import sys
from typing import Any

import numpy as np

from pytest_autovi.data.frames import by_name, columns_of, copy_of, is_dmatrix
from pytest_autovi.data.predicted import has_several
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.errors import Unknown
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import columns
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.fits.kinds.new_rows import predicted
from pytest_autovi.fits.kinds.objectives import objective_of
from pytest_autovi.fits.several import Several
from pytest_autovi.options import MULTINOMIAL


def held_out(estimator: Any, X: Any, y: Any, family: str | None) -> Fit | Several:
    # A CVBooster answers to any name.
    is_classifier = hasattr(estimator, "predict_proba") and type(estimator).__name__ != "CVBooster"
    objective = None if is_classifier else objective_of(estimator)
    rows = _in_trained_order(estimator, X)
    xgboost = sys.modules.get("xgboost")
    if xgboost and isinstance(estimator, xgboost.Booster) and not is_dmatrix(X):
        rows = xgboost.DMatrix(rows, enable_categorical=True)
    # Sparse matrices and images have no columns to plot against.
    tabular = not hasattr(X, "tocsr") and getattr(X, "ndim", 2) <= 2
    tabular = tabular and type(X).__name__ != "Pool"  # CatBoost's, which keeps no categories
    features = X if tabular else None
    if objective is None:
        return _of_classifier(estimator, rows, y, features, family)
    predictions, name = predicted(estimator, rows, as_frame=False), f"{objective.name}, held out"
    if objective.quantiles and not family:
        return columns.of_quantiles(y, predictions, features, objective.quantiles, name)
    why = (
        f"{objective.name} has a robust loss ({objective.robust_loss}), so it doesn't claim to "
        "predict the mean or a quantile."
    )
    make = columns.of_outputs if has_several(predictions) else predictions_fit
    return make(
        y,
        predictions,
        features,
        Family.named(family) if family else None,
        name,
        quantile=objective.quantile or next(iter(objective.quantiles), None),
        errors=Unknown(why) if objective.robust_loss else None,
    )


def _of_classifier(classifier: Any, rows: Any, y: Any, X: Any, family: str | None) -> Fit | Several:
    name = type(classifier.steps[-1][1] if hasattr(classifier, "steps") else classifier).__name__
    if family not in (None, "binomial", MULTINOMIAL):
        raise CannotCheck(f"{name} is a classifier, so it can't have the {family} family.")
    if has_several(y):
        raise CannotCheck(
            f"{name} predicts several labels a row. Give each label's probabilities to "
            "from_predictions, as outputs with family='binomial'."
        )
    probabilities = np.asarray(classifier.predict_proba(copy_of(rows)))
    classes = getattr(classifier, "classes_", None)
    names = None if classes is None else [str(label) for label in classes]
    return columns.of_classes(y, probabilities, X, f"{name}, held out", names)


def _in_trained_order(estimator: Any, X: Any) -> Any:
    """Some estimators take a frame's columns by position, whatever their names."""
    names, named = _trained_columns(estimator), columns_of(X)
    if not names or named is None or is_dmatrix(X):
        return X
    given = [name for name, _ in named]
    spelled = {str(name).replace(" ", "_"): name for name in given}  # as LightGBM stores them
    names = [spelled.get(name.replace(" ", "_"), name) for name in names]
    # A pipeline may pick its own columns from a frame that has fewer, or more.
    return X if names == given or len(names) != len(given) else by_name(X, names)


def _trained_columns(estimator: Any) -> list[str]:
    """Empty where it was trained on a matrix."""
    if steps := getattr(estimator, "steps", None):
        return _trained_columns(steps[0][1])
    names = getattr(estimator, "feature_names_in_", None)
    if names is None and callable(getattr(estimator, "feature_name", None)):
        names = estimator.feature_name()
    if names is None:
        inner = getattr(estimator, "regressor_", None)
        return [] if inner is None else _trained_columns(inner)
    return [] if str(names[0]) == "Column_0" else [str(name) for name in names]
