"""A model as the code that fits it. The code that is handed over is the code that was run."""

import ast
import json
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.frames import frame_of
from pytest_autovi.data.terms import quoted
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit

Term = tuple[str, ...]  # the code of each of its factors; none for the intercept

_MAKERS = {
    "OLS": "smf.ols",
    "WLS": "smf.wls",
    "GLM": "smf.glm",
    "Poisson": "smf.poisson",
    "NegativeBinomial": "smf.negativebinomial",
    "Logit": "smf.logit",
    "Probit": "smf.probit",
}
_IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
}
_BY_ROW = ("weights", "var_weights", "freq_weights", "offset", "exposure")
_COV_KWDS = ("groups", "time", "maxlags", "use_correction")


@dataclass(frozen=True)
class Recipe:
    maker: str  # such as "smf.ols"
    outcome: str
    terms: tuple[Term, ...]
    family: str | None = None
    by_row: tuple[str, ...] = ()  # keywords such as weights, as code
    fitting: tuple[str, ...] = ()  # the keywords of fit(), as code
    power: float = field(default=1.0, compare=False)  # that an edit gave the outcome
    steps: tuple[str, ...] = field(default=(), compare=False)

    @property
    def formula(self) -> str:
        terms = [":".join(term) for term in self.terms if term]
        if () not in self.terms:
            terms.insert(0, "0")
        return f"{self.outcome} ~ {' + '.join(terms) or 1}"

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(code for term in self.terms for code in term))

    @property
    def call(self) -> str:
        family = [f"family={self.family}"] if self.family else []
        arguments = ", ".join([text(self.formula), "data", *family, *self.by_row])
        is_linear = self.maker in ("smf.ols", "smf.wls", "smf.glm")
        fitting = [*([] if is_linear else ["maxiter=200", "disp=0"]), *self.fitting]
        return f"{self.maker}({arguments}).fit({', '.join(fitting)})"


@dataclass(frozen=True, eq=False)
class Workshop:
    """The data, and all else that a recipe's code refers to."""

    data: pd.DataFrame
    names: dict[str, Any]  # the user's own functions and arrays
    has_formula: bool

    def code(self, recipe: Recipe) -> str:
        codes = [recipe.call, recipe.outcome, *recipe.factors]
        used = {word for code in codes for word in _words(code)} - {*self.data}
        imports = [line for name, line in _IMPORTS.items() if name in used]
        own = [k for k, v in self.names.items() if k in used and v is getattr(np, k, None)]
        imports += [f"from numpy import {', '.join(sorted(own))}"] if own else []
        return "\n".join([*imports, "", f"model = {recipe.call}"])

    def fit(self, recipe: Recipe) -> Any:
        scope = {**self.names, "data": self.data}
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # the check refuses a fit that went wrong
            exec(self.code(recipe), scope)
        return scope["model"]


def text(value: str) -> str:
    """As a Python string in double quotes."""
    return json.dumps(value, ensure_ascii=not value.isprintable())


def recipe_of(results: Any, fit: Fit) -> tuple[Recipe, Workshop]:
    model = getattr(results, "model", None)
    kind = type(model).__name__
    if model is None or kind not in _MAKERS or fit.held_out:
        raise CannotCheck(
            f"A fix is a refit, so it needs a statsmodels result of {', '.join(_MAKERS)}."
        )
    data = frame_of(getattr(model.data, "frame", None))
    has_formula = data is not None and isinstance(getattr(model, "formula", None), str)
    if data is not None and has_formula:
        outcome, terms = _parsed(model.formula)
        names = _names_in_formula(model)
    else:
        outcome, terms, data = _from_arrays(model, fit)
        names = {}
    if isinstance(getattr(model.data, "frame", None), pd.DataFrame):
        data.index = model.data.frame.index

    by_row = []
    for keyword in _BY_ROW:
        if (values := _by_row(model, keyword, fit)) is not None:
            column = _column_holding(data, values)
            by_row.append(f"{keyword}={keyword if column is None else f'data[{text(column)}]'}")
            names[keyword] = values
    settings = getattr(results, "cov_kwds", {})
    names["cov_kwds"] = {k: settings[k] for k in _COV_KWDS if settings.get(k) is not None}
    family = _family(model.family) if kind == "GLM" else None
    recipe = Recipe(_MAKERS[kind], outcome, terms, family, tuple(by_row), _fitting(results, fit))
    return recipe, Workshop(data, names, has_formula)


def _parsed(formula: str) -> tuple[str, tuple[Term, ...]]:
    from patsy import ModelDesc, PatsyError

    try:
        parsed = ModelDesc.from_formula(formula)
    except PatsyError as error:
        raise CannotCheck(f"The formula can't be edited: {error.message}") from None
    outcome = " + ".join(term.name() for term in parsed.lhs_termlist)
    return outcome, tuple(tuple(f.code for f in term.factors) for term in parsed.rhs_termlist)


def _names_in_formula(model: Any) -> dict[str, Any]:
    """patsy keeps, with each factor, the variables that its code used."""
    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    names = {k: getattr(np, k) for k in ("exp", "log", "log1p", "log2", "log10", "sqrt")}
    for factor, info in getattr(spec, "factor_infos", {}).items():
        scope = info.state["eval_env"].namespace
        names |= {word: scope[word] for word in _words(factor.code) if word in scope}
    return names


def _words(code: str) -> list[str]:
    """Its variables and its functions."""
    return [node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]


def _from_arrays(model: Any, fit: Fit) -> tuple[str, tuple[Term, ...], pd.DataFrame]:
    is_constant = np.ptp(model.exog, axis=0) == 0
    names = [str(name) for name in model.exog_names[: model.exog.shape[1]]]
    columns = {name: model.exog[:, k] for k, name in enumerate(names) if not is_constant[k]}
    terms = (*[()][: int(is_constant.any())], *((quoted(name),) for name in columns))
    outcome = str(model.endog_names)
    columns[outcome] = model.endog
    data = pd.DataFrame({name: _as_given(values, fit, np.nan) for name, values in columns.items()})
    if fit.rows.labels is not None and len(fit.rows.labels) == len(data):
        data.index = fit.rows.labels
    return quoted(outcome), terms, data


def _by_row(model: Any, keyword: str, fit: Fit) -> Any:
    values: Any = getattr(model, keyword, None)
    if keyword == "weights" and type(model).__name__ != "WLS":
        return None  # a GLM keeps its last iteration's there
    if np.ndim(values) != 1 or np.all(values == ("weights" in keyword)):
        return None
    return _as_given(np.exp(values) if keyword == "exposure" else values, fit, 1.0)


def _as_given(values: Any, fit: Fit, filler: float) -> Any:
    """With a place for each row that was dropped for a missing value."""
    if len(values) == fit.rows.given or fit.rows.kept is None or len(values) != fit.n:
        return np.asarray(values)
    whole = np.full(fit.rows.given, filler)
    whole[fit.rows.kept] = values
    return whole


def _column_holding(data: pd.DataFrame, values: Any) -> str | None:
    numeric = data.select_dtypes("number").items() if len(values) == len(data) else ()
    same = (
        k for k, v in numeric if np.allclose(v.to_numpy(float, na_value=np.nan), values, atol=0)
    )
    return next((name for name in same if isinstance(name, str)), None)


def _family(family: Any) -> str:
    link = f"sm.families.links.{type(family.link).__name__}()"
    given = [f"{k}={getattr(family, k)!s}" for k in ("alpha", "var_power") if hasattr(family, k)]
    is_usual = type(family.link) is type(family).links[0]
    return f"sm.families.{type(family).__name__}({', '.join([*[link][is_usual:], *given])})"


def _fitting(results: Any, fit: Fit) -> tuple[str, ...]:
    kind = str(getattr(results, "cov_type", "nonrobust"))
    if kind.upper().startswith("HC"):
        return (f"cov_type={text(kind)}",)
    if kind != "nonrobust":
        return (f"cov_type={text(kind)}", "cov_kwds=cov_kwds")
    is_quasi = fit.family is not None and fit.family.is_count and results.scale != 1
    return ('scale="X2"',) if is_quasi else ()
