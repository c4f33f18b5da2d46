"""The user's model as a recipe, which is trusted only if it gives that model again."""

import sys
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.frames import frame_of
from pytest_autovi.data.terms import names_in, quoted
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fixes.recipe import Recipe, Scope, Term, is_same, text, words_in

_MAKERS = {
    "OLS": "smf.ols",
    "WLS": "smf.wls",
    "GLM": "smf.glm",
    "Poisson": "smf.poisson",
    "NegativeBinomial": "smf.negativebinomial",
    "Logit": "smf.logit",
    "Probit": "smf.probit",
}
_BY_ROW = ("weights", "var_weights", "freq_weights", "offset", "exposure")
_FORMS: dict[str, Callable[[Any], Any]] = {
    "{}": np.positive,
    "np.log({})": np.log,
    "1 / {}": np.reciprocal,
    "1 / {} ** 2": lambda values: values**-2,
}


def recipe_of(results: Any) -> tuple[Recipe, Scope]:
    model = getattr(results, "model", None)
    if model is None or type(model).__name__ not in _MAKERS:
        raise CannotCheck(
            f"A fix is a refit, so it needs a statsmodels result of {', '.join(_MAKERS)}."
        )
    data = frame_of(getattr(model.data, "frame", None))
    if data is not None and isinstance(getattr(model, "formula", None), str):
        outcome, terms = _parsed(model.formula)
        data.index = getattr(model.data.frame, "index", data.index)
        missing = np.asarray(getattr(model.data, "missing_row_idx", None) or [], np.intp)
        complete = data.iloc[np.delete(np.arange(len(data)), missing)] if len(missing) else data
        scope = Scope(data, complete, _names_in_formula(model))
    else:
        outcome, terms, data = _from_arrays(model)
        scope = Scope(data, data, {})

    # Dropping incomplete rows first lines up clusters, and splines need it. But a formula that
    # centres a column has used all its values.
    lacking = scope.data.isna().any() & scope.complete.notna().all()
    used = {name for code in (outcome, *sum(terms, ())) for name in names_in(code)}
    for required in dict.fromkeys([tuple(n for n in lacking.index[lacking] if n in used), ()]):
        scope = replace(scope, required=required)
        recipe = Recipe(
            _MAKERS[type(model).__name__],
            outcome,
            terms,
            _family(model, scope),
            _by_row(model, scope),
            _fitting(results, scope),
        )
        if is_same(results, scope.fit(recipe)):
            return recipe, scope
    raise CannotCheck(
        "The model can't be fitted again as it was, so it can't be edited. Its frame may have "
        "changed since, or it may have settings that a fix doesn't carry over."
    )


def has_own_frame(results: Any) -> bool:
    """Whether the model's frame is the one that the user would paste a fix beside.

    statsmodels keeps no record of `subset=`, only the rows that it picked: a frame with gaps in
    its index, that nothing but the model refers to.
    """
    held, alone = results.model.data, SimpleNamespace(frame=object())
    if not isinstance(getattr(held, "frame", None), pd.DataFrame):
        return False
    is_shared = sys.getrefcount(held.frame) > sys.getrefcount(alone.frame)
    is_whole = held.frame.index.equals(pd.RangeIndex(len(held.frame)))
    return is_shared or bool(is_whole)


def labels_code(labels: Any, scope: Scope) -> str | None:
    """Code for the column that groups the model's rows as these labels do."""
    codes = pd.factorize(np.asarray(labels))[0]
    for name, column in scope.complete.items():
        if isinstance(name, str) and np.array_equal(pd.factorize(column)[0], codes):
            return f"pd.factorize({scope.column(name)})[0]"
    return None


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
    from patsy import builtins

    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    names = {k: getattr(np, k) for k in ("exp", "log", "log1p", "log2", "log10", "sqrt")}
    for factor, info in getattr(spec, "factor_infos", {}).items():
        scope = info.state["eval_env"].namespace
        names |= {word: scope[word] for word in words_in(factor.code) if word in scope}
    return {k: v for k, v in names.items() if v is not getattr(builtins, k, None)}


def _from_arrays(model: Any) -> tuple[str, tuple[Term, ...], pd.DataFrame]:
    is_constant = np.ptp(model.exog, axis=0) == 0
    names = [str(name) for name in model.exog_names[: model.exog.shape[1]]]
    columns = {name: model.exog[:, k] for k, name in enumerate(names) if not is_constant[k]}
    terms = (*[()][: int(is_constant.any())], *((quoted(name),) for name in columns))
    outcome = str(model.endog_names)
    data = pd.DataFrame({**columns, outcome: model.endog}, model.data.row_labels)
    return quoted(outcome), terms, data


def _by_row(model: Any, scope: Scope) -> tuple[str, ...]:
    found = []
    for keyword in _BY_ROW:
        values: Any = getattr(model, keyword, None)
        is_last_step = keyword == "weights" and type(model).__name__ != "WLS"
        if np.ndim(values) == 1 and not is_last_step and np.any(values != ("weights" in keyword)):
            values = np.exp(values) if keyword == "exposure" else values
            found.append(
                f"{keyword}={_numbers_code(values, scope) or _kept(scope, keyword, values)}"
            )
    return tuple(found)


def _numbers_code(values: Any, scope: Scope) -> str | None:
    for name, column in scope.complete.select_dtypes("number").items():
        numbers = column.to_numpy(float, na_value=np.nan)
        for form, function in _FORMS.items() if len(numbers) == len(values) else ():
            with np.errstate(all="ignore"):
                if isinstance(name, str) and np.allclose(function(numbers), values, 1e-9, 1e-300):
                    return form.format(scope.column(name))
    return None


def _kept(scope: Scope, name: str, value: Any) -> str:
    """For what no code can spell. A recipe that uses it is handed over in words."""
    scope.names[f"own_{name}"] = value
    return f"own_{name}"


def _family(model: Any, scope: Scope) -> tuple[str, ...]:
    if (method := getattr(model, "loglike_method", "nb2")) != "nb2":
        return (f"loglike_method={text(method)}",)
    if type(model).__name__ != "GLM":
        return ()
    family, link = model.family, model.family.link
    if not all(type(part).__module__.startswith("statsmodels.") for part in (family, link)):
        return (f"family={_kept(scope, 'family', family)}",)
    given = [f"{k}={float(vars(family)[k])}" for k in ("alpha", "var_power") if k in vars(family)]
    if type(link) is not type(type(family)().link) or "Power" in type(link).__name__:
        own = {"Power": "power", "NegativeBinomial": "alpha"}.get(type(link).__name__)
        settings = f"{own}={float(getattr(link, own))}" if own else ""
        given.insert(0, f"sm.families.links.{type(link).__name__}({settings})")
    if not isinstance(link, tuple(family.links)):
        given.append("check_link=False")
    return (f"family=sm.families.{type(family).__name__}({', '.join(given)})",)


def _fitting(results: Any, scope: Scope) -> tuple[str, ...]:
    kind, model = str(results.cov_type), results.model
    found = [] if kind == "nonrobust" else [f"cov_type={text(kind)}"]
    if settings := _cov_kwds(results, scope):
        found.append(f"cov_kwds={{{', '.join(f'{text(k)}: {v}' for k, v in settings.items())}}}")
    if results.use_t != (kind == "nonrobust" and type(model).__name__ in ("OLS", "WLS")):
        found.append(f"use_t={bool(results.use_t)}")
    if type(model).__name__ == "GLM":
        is_fixed = type(model.family).__name__ in ("Poisson", "Binomial", "NegativeBinomial")
        scales = {
            "X2": results.pearson_chi2 / results.df_resid,
            "dev": results.deviance / results.df_resid,
        }
        if not np.isclose(results.scale, 1 if is_fixed else scales["X2"]):
            named = (text(k) for k, scale in scales.items() if np.isclose(results.scale, scale))
            found.append(f"scale={next(named, float(results.scale))}")
    return tuple(found)


def _cov_kwds(results: Any, scope: Scope) -> dict[str, str]:
    given, found = dict(getattr(results, "cov_kwds", {})), {}
    if (groups := given.get("groups")) is not None:
        code = labels_code(groups, scope) if np.ndim(groups) == 1 else None
        found["groups"] = code or _kept(scope, "groups", groups)
    if (time := given.get("time")) is not None:
        found["time"] = _kept(scope, "time", time)
    kernel = getattr(given.get("weights_func"), "__name__", "weights_bartlett")
    if kernel != "weights_bartlett":
        is_named = kernel == "weights_uniform"
        found["kernel"] = '"uniform"' if is_named else _kept(scope, "kernel", given["weights_func"])
    usual = {"use_correction": {"hac": False, "cluster": True}.get(results.cov_type.lower())}
    for name in ("maxlags", "scale", "use_correction"):
        if given.get(name) not in (None, usual.get(name)):
            found[name] = repr(np.asarray(given[name]).item())
    return found
