"""Find the adapter for a model, and refuse those whose assumptions can't be honoured."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.several import Several
from pytest_autovi.options import MULTINOMIAL

# The module of `fits/kinds` for each (package, model class). By exact class, since a subclass
# assumes something else. Each module has `in_sample(results)` and
# `held_out(results, X, y, family)`.
KINDS = {
    (package, name): module
    for package, module, names in [
        ("statsmodels", "least_squares", "OLS WLS GLS"),
        ("statsmodels", "glm", "GLM Poisson NegativeBinomial NegativeBinomialP Logit Probit"),
        ("statsmodels", "mixed", "MixedLM"),
        ("statsmodels", "gee", "GEE"),
        ("statsmodels", "gam", "GLMGam"),
        ("statsmodels", "beta", "BetaModel"),
        ("statsmodels", "quantile", "QuantReg"),
        ("statsmodels", "zero_modified", "ZeroInflatedPoisson ZeroInflatedNegativeBinomialP"),
        ("statsmodels", "zero_modified", "HurdleCountModel"),
        ("statsmodels", "state_space", "ARIMA SARIMAX UnobservedComponents"),
        ("statsmodels", "smoothing", "ETSModel"),
        ("statsmodels", "cox", "PHReg"),
        ("statsmodels", "classes", "MNLogit OrderedModel"),
        ("statsmodels", "instruments", "IV2SLS"),
        ("statsmodels", "mixed_glm", "BinomialBayesMixedGLM PoissonBayesMixedGLM"),
        ("statsmodels", "autoregression", "AutoReg GLSAR"),
        ("pyfixest", "pyfixest", "Feols Feiv Fepois"),
        ("linearmodels", "linearmodels", "PanelOLS PooledOLS RandomEffects FirstDifferenceOLS"),
        ("linearmodels", "instruments", "IV2SLS IVLIML IVGMM"),
        ("lifelines", "lifelines", "CoxPHFitter WeibullAFTFitter"),
        ("lifelines", "lifelines", "LogNormalAFTFitter LogLogisticAFTFitter"),
    ]
    for name in names.split()
}

_PACKAGES = tuple(dict.fromkeys(package for package, _ in KINDS))

HELD_OUT_ROUTE = "Pass held-out rows: check(model, X_test, y_test)."
_OTHER_ROUTES = (
    "Simulate outcomes from it and use from_simulations. Or, if it predicts the outcome's mean, as "
    "no model with instruments or censoring does, give held-out predictions to from_predictions."
)
_REFUSED = {
    "RLM": "a robust regression, which expects outliers of no stated kind. Hold it to a baseline "
    "instead: assert_residuals_no_worse(from_predictions(y, predictions)).",
}

_registered: dict[type, Callable[[Any, Any, Any], Fit]] = {}


def register(kind: type, adapter: Callable[[Any, Any, Any], Fit]) -> None:
    """Teach every check a class of model. `adapter(model, X, y)` gives its `Fit`.

    For a statsmodels result, `kind` may be its own class, its wrapper's or its model's.
    `X` and `y` are None unless the check was given them.
    """
    _registered[kind] = adapter


def as_fit(model: Any, X: Any = None, y: Any = None, family: str | None = None) -> Fit:
    """Where only one column of predictions will do."""
    fit = as_fits(model, X, y, family)
    if isinstance(fit, Several):
        raise CannotCheck(f"This takes one column of predictions, and not {fit.name}.")
    return fit


def as_fits(model: Any, X: Any = None, y: Any = None, family: str | None = None) -> Fit | Several:
    if isinstance(model, Fit | Several):
        if X is not None or y is not None:
            raise CannotCheck(
                "X and y go with a model that has predict. Give features to the function that "
                "made this fit, as in from_predictions(y, predictions, X=X)."
            )
        if isinstance(model, Fit):
            return _with_family(model, family)
        if family and family != MULTINOMIAL:
            _with_family(model.joint or next(iter(model.parts().values())), family)
        return model
    for part in (model, getattr(model, "_results", None), getattr(model, "model", None)):
        for kind in type(part).__mro__:
            if kind in _registered:
                return _with_family(_registered[kind](model, X, y), family)
    try:
        return _from_library(model, X, y, family)
    except (CannotCheck, MemoryError):
        raise
    except Exception as error:  # other libraries' objects come in more states than can be listed
        raise CannotCheck(
            f"This {type(model).__name__} can't be read ({type(error).__name__}: {error}). Is it "
            f"fitted? {_OTHER_ROUTES}"
        ) from error


def _from_library(model: Any, X: Any, y: Any, family: str | None) -> Fit | Several:
    packages = {cls.__module__.partition(".")[0] for cls in type(model).__mro__}
    for package in _PACKAGES:
        if package in packages:
            return _from_package(package, model, X, y, family)
    name = type(model).__name__
    if isinstance(model, type) or not callable(getattr(model, "predict", None)):
        raise CannotCheck(
            f"A {name} can't be checked. Give a fitted statsmodels result; a fitted model with "
            "predict, and held-out X and y; or the result of from_predictions, from_residuals or "
            "from_simulations."
        )
    if X is None:
        raise CannotCheck(
            f"{name} is checked by its predictions, so needs X and y. {HELD_OUT_ROUTE}"
        )
    return _adapter("estimators").held_out(model, X, y, family)  # type: ignore[no-any-return]


def _from_package(package: str, results: Any, X: Any, y: Any, family: str | None) -> Fit | Several:
    results = getattr(results, "_results", results)  # statsmodels' wrapper only adds pandas labels
    if package != "lifelines" and hasattr(results, "fit") and not hasattr(results, "params"):
        raise CannotCheck(f"This {type(results).__name__} isn't fitted. Pass model.fit().")
    kind = type(results if package == "lifelines" else getattr(results, "model", results)).__name__
    if (package, kind) not in KINDS:
        raise CannotCheck(f"{kind} is {_REFUSED.get(kind, f'not supported. {_OTHER_ROUTES}')}")
    adapter = _adapter(KINDS[package, kind])
    if X is None and y is None:
        return as_fits(adapter.in_sample(results), family=family)
    return adapter.held_out(results, X, y, family)  # type: ignore[no-any-return]


def _adapter(module: str) -> Any:
    return import_module(f"pytest_autovi.fits.kinds.{module}")


def _with_family(fit: Fit, family: str | None) -> Fit:
    family = "binomial" if family == MULTINOMIAL else family  # as two classes are
    if family is None or (fit.family and family.partition("(")[0] == fit.family.name):
        return fit
    if fit.family is None and fit.held_out:
        raise CannotCheck(f"Give the family to from_predictions(..., family={family!r}).")
    raise CannotCheck(
        f"family={family!r} is for a model with predict, given X and y. {fit.name} is held to its "
        "own assumptions: leave family out."
    )
