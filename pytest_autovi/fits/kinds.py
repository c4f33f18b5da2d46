"""Tell what kind of model was given, and refuse those whose assumptions can't be honoured."""

from typing import Any

from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.glm import from_glm
from pytest_autovi.fits.held_out import BASELINE_ROUTE, from_estimator, from_results_on_new_rows
from pytest_autovi.fits.least_squares import from_least_squares
from pytest_autovi.fits.mixed import from_mixed

# By exact class: a subclass, such as QuantReg or GEE, assumes something else.
_GLMS = ("GLM", "Poisson", "NegativeBinomial", "NegativeBinomialP", "Logit", "Probit")
_IN_SAMPLE = {
    **dict.fromkeys(("OLS", "WLS", "GLS"), from_least_squares),
    **dict.fromkeys(_GLMS, from_glm),
    "MixedLM": from_mixed,
}

_HELD_OUT_ROUTE = "Pass held-out rows: check(model, X_test, y_test)."
_SIMULATION_ROUTE = "Simulate outcomes from it, and use from_simulations."
_REFUSED = {
    "QuantReg": f"a quantile regression, which doesn't claim to predict the mean. {BASELINE_ROUTE}",
    "RLM": f"a robust regression, which expects outliers of no stated kind. {BASELINE_ROUTE}",
    "MNLogit": "a classifier. Check one class's probabilities at a time with from_predictions.",
    "OrderedModel": "a classifier. Check one class's probabilities with from_predictions.",
}


def as_fit(model: Any, X: Any = None, y: Any = None, family: str | None = None) -> Fit:
    if isinstance(model, Fit):
        if X is not None or y is not None:
            raise CannotCheck(
                "X and y go with a model that has predict. Give features to the function that "
                "made this fit, as in from_predictions(y, predictions, X=X)."
            )
        return _with_family(model, family)
    name = type(model).__name__
    if _is_statsmodels(model):
        return _from_statsmodels(model, X, y, family)
    if isinstance(model, type) or not callable(getattr(model, "predict", None)):
        raise CannotCheck(
            f"A {name} can't be checked. Give a fitted statsmodels result; a fitted model with "
            "predict, and held-out X and y; or the result of from_predictions, from_residuals or "
            "from_simulations."
        )
    if X is None or y is None:
        raise CannotCheck(
            f"{name} is checked by its predictions, so needs X and y. {_HELD_OUT_ROUTE}"
        )
    return from_estimator(model, X, y, family)


def _is_statsmodels(model: Any) -> bool:
    return any(cls.__module__.startswith("statsmodels.") for cls in type(model).__mro__)


def _from_statsmodels(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    results = getattr(results, "_results", results)  # the wrapper only adds pandas labels
    if not hasattr(results, "params") or not hasattr(results, "model"):
        if hasattr(results, "fit"):
            raise CannotCheck(f"This {type(results).__name__} isn't fitted. Pass model.fit().")
        raise CannotCheck(f"{type(results).__name__} isn't supported. {_SIMULATION_ROUTE}")
    model = results.model
    kind = type(model).__name__
    if kind not in _IN_SAMPLE:
        serial = ".tsa." in type(model).__module__ or kind in ("GLSAR", "RecursiveLS", "RollingOLS")
        what = "a time-series model, whose rows are dependent" if serial else "not supported"
        raise CannotCheck(f"{kind} is {_REFUSED.get(kind, f'{what}. {_SIMULATION_ROUTE}')}")
    if (X is None) != (y is None):
        raise CannotCheck("Give both X and y to check new rows, or neither to check the fit's own.")
    if X is not None:
        return from_results_on_new_rows(results, X, y, family, kind in _GLMS)
    if getattr(model, "exog", None) is None or getattr(model, "endog", None) is None:
        raise CannotCheck(
            f"This {kind} holds no rows, as after remove_data(), so needs X and y. "
            f"{_HELD_OUT_ROUTE}"
        )
    if model.endog.ndim != 1:
        raise CannotCheck(
            f"This {kind} has several outputs, or an outcome of text. Fit one number at a time."
        )
    if _is_regularized(results):
        raise CannotCheck(
            f"This {kind} is regularized (fit_regularized), so it is biased towards zero on "
            f"purpose and its own residuals have no known null. {_HELD_OUT_ROUTE}"
        )
    if hasattr(results, "results_constrained"):
        raise CannotCheck(
            f"This {kind} is constrained (fit_constrained). Write the constraint into the model, "
            f"as an offset or a merged column, or check its predictions. {_HELD_OUT_ROUTE}"
        )
    return _with_family(_IN_SAMPLE[kind](results), family)


def _is_regularized(results: Any) -> bool:
    name = type(results).__name__
    if name == "MixedLMResults":
        return not hasattr(results, "reml")  # which only an unpenalised fit records
    return name.startswith(("Regularized", "L1")) or getattr(results, "regularized", False)


def _with_family(fit: Fit, family: str | None) -> Fit:
    if family is None or family == fit.origin.family:
        return fit
    if fit.origin.family is None and not fit.origin.in_sample:
        raise CannotCheck(f"Give the family to from_predictions(..., family={family!r}).")
    raise CannotCheck(
        f"family={family!r} is for a model with predict, given X and y. {fit.name} is held to its "
        "own assumptions: leave family out."
    )
