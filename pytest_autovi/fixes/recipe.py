"""A model as the code that fits it. The code that is handed over is the code that was run."""

import ast
import json
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

Term = tuple[str, ...]  # the code of each of its factors; none for the intercept

LEAST_SQUARES = ("smf.ols", "smf.wls")
_IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
}


@dataclass(frozen=True)
class Recipe:
    maker: str  # such as "smf.ols"
    outcome: str
    terms: tuple[Term, ...]
    family: tuple[str, ...] = ()  # keywords, as code: those that say which distribution
    by_row: tuple[str, ...] = ()  # those such as weights
    fitting: tuple[str, ...] = ()  # and those of fit()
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

    def call(self, frame: str) -> str:
        arguments = ", ".join([text(self.formula), frame, *self.family, *self.by_row])
        is_iterated = self.maker not in (*LEAST_SQUARES, "smf.glm")
        fitting = ["maxiter=200", "disp=0", *self.fitting] if is_iterated else self.fitting
        return f"{self.maker}({arguments}).fit({', '.join(fitting)})"

    def edited(self, step: str, **changes: Any) -> "Recipe":
        return replace(self, steps=(*self.steps, step), **changes)


@dataclass(frozen=True, eq=False)
class Scope:
    """The data, and all else that a recipe's code refers to."""

    data: pd.DataFrame
    complete: pd.DataFrame  # its rows that the model has
    names: dict[str, Any]  # the user's own functions and arrays
    required: tuple[str, ...] = ()  # columns whose missing rows the code drops before it fits

    @property
    def frame(self) -> str:
        return "rows" if self.required else "data"

    def column(self, name: str) -> str:
        return f"{self.frame}[{text(name)}]"

    def _used(self, recipe: Recipe) -> set[str]:
        in_formula = {word for code in (recipe.outcome, *recipe.factors) for word in words_in(code)}
        return {*words_in(recipe.call(self.frame))} | in_formula - {*self.data}

    def own_names(self, recipe: Recipe) -> dict[str, Any]:
        """What its code uses, and doesn't import."""
        used = self._used(recipe) - {*_IMPORTS}
        return {k: v for k, v in self.names.items() if k in used and v is not getattr(np, k, None)}

    def code(self, recipe: Recipe) -> str:
        used = self._used(recipe)
        lines = [line for name, line in _IMPORTS.items() if name in used]
        own = [k for k, v in self.names.items() if k in used and v is getattr(np, k, None)]
        lines += [f"from numpy import {', '.join(sorted(own))}", ""] if own else [""]
        if self.required:
            lines.append(f"rows = data.dropna(subset=[{', '.join(map(text, self.required))}])")
        return "\n".join([*lines, f"model = {recipe.call(self.frame)}"])

    def fit(self, recipe: Recipe) -> Any:
        return _run(self.code(recipe), {**self.own_names(recipe), "data": self.data})

    def pasted(self, recipe: Recipe, frame: Any) -> Any:
        """What its code gives where only `frame` exists; None if it fails there."""
        return _run(self.code(recipe), {"data": frame})


def _run(code: str, scope: dict[str, Any]) -> Any:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # the check refuses a fit that went wrong
        try:
            exec(code, scope)
        except Exception:  # an edit may fail in any of statsmodels' ways, and is then no fix
            return None
    return scope["model"]


def is_same(model: Any, other: Any) -> bool:
    """Whether two results have the same estimates, standard errors and tests."""
    if other is None or (len(model.params), model.use_t) != (len(other.params), other.use_t):
        return False
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours, theirs = (np.nan_to_num([fit.params, fit.bse]) for fit in (model, other))
    return bool((np.abs(ours - theirs) <= 0.01 * ours[1] + 1e-9 * np.abs(ours[0]).max()).all())


def text(value: str) -> str:
    """As a Python string in double quotes."""
    return json.dumps(value, ensure_ascii=not value.isprintable())


def words_in(code: str) -> list[str]:
    """Its variables and its functions."""
    return [node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)]
