"""What statsmodels results have in common: their rows, their predictors and their claims.

Formulas are never evaluated again, since they may call functions that are gone.
"""

import ast
import re
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats
from pytest_autovi.data.frames import columns_of
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.rows import Rows
from pytest_autovi.fits.variables import Variable, factor, variable
from pytest_autovi.options import HETEROSKEDASTICITY

FACTOR = re.compile(r"\bC\(\s*(?:Q\()?['\"]?([^,'\")]+)")


def stored_rows(model: Any) -> Rows:
    missing = getattr(model.data, "missing_row_idx", None)
    n, dropped = len(model.endog), 0 if missing is None else len(missing)
    kept = np.delete(np.arange(n + dropped), np.asarray(missing, np.intp)) if dropped else None
    return Rows(n + dropped, kept, model.data.row_labels, dropped)


def target_name(model: Any) -> str | None:
    name = model.endog_names
    return name if isinstance(name, str) and model.data.row_labels is not None else None


def declared(results: Any) -> tuple[frozenset[str], tuple[str, ...]]:
    """The patterns that a fit's standard errors already accept, and a note saying so."""
    kind = str(getattr(results, "cov_type", "nonrobust"))
    if kind in ("nonrobust", "fixed scale", "fixed_scale"):
        return frozenset(), ()
    if kind.upper() in ("HC0", "HC1", "HC2", "HC3"):
        note = f"The fit uses {kind.upper()} standard errors, so unequal spread is allowed."
        return frozenset({HETEROSKEDASTICITY}), (note,)
    raise CannotCheck(
        f"The fit uses {kind} standard errors, which say that rows are dependent without saying "
        "how, so there is no way to draw its null plots. State the dependence: fit MixedLM for "
        "clusters or GLS with sigma= for serial correlation, or simulate it and use "
        "from_simulations."
    )


def stored_frame(model: Any) -> dict[str, Any]:
    """The columns of the table that a formula was fitted on; none without a formula."""
    return dict(columns_of(getattr(model.data, "frame", None)) or ())


def formula_columns(model: Any) -> list[str] | None:
    """The data columns that a formula's right side uses; None without a formula."""
    if not (frame := stored_frame(model)):
        return None
    used = (name for term in model.exog_names for part in _parts(term) for name in names_in(part))
    return [name for name in dict.fromkeys(used) if name in frame]


def outcome_columns(model: Any) -> list[str]:
    """The data columns that a formula's left side uses."""
    frame = stored_frame(model)
    if not frame or not isinstance(model.endog_names, str):
        return []
    return [name for name in dict.fromkeys(names_in(model.endog_names)) if name in frame]


def predictors(model: Any, rows: Rows) -> dict[str, Variable]:
    """One variable for each of the user's columns, so that a factor or a spline is one view."""
    design = dict(zip(map(str, model.exog_names), model.exog.T, strict=False))
    columns = formula_columns(model)
    if columns is not None:
        factors = set(FACTOR.findall(" ".join(design)))
        direct = {name: variable(design[name], name) for name in columns if name in design}
        if columns and len(direct) == len(columns) == len(design) - ("Intercept" in design):
            return direct
        try:
            found = _from_frame(
                model, rows, [name for name in columns if name not in direct], factors
            )
        except CannotCheck:
            pass  # the frame has changed since the fit, and only the design can be trusted
        else:
            unmatched = {
                term: values
                for term, values in design.items()
                if not any(name in columns for part in _parts(term) for name in names_in(part))
            }
            known = direct | found
            return {name: known[name] for name in columns} | _from_design(unmatched)
    return _from_design(design)


def _from_frame(model: Any, rows: Rows, names: list[str], factors: set[str]) -> dict[str, Variable]:
    frame = stored_frame(model)

    def column(name: str) -> Variable:
        values = frame[name]
        whole = factor(pd.Series(values)) if name in factors else variable(values, name)
        positions = rows.positions(values, name)
        return whole if positions is None else whole.take(positions)

    # Whatever a formula does to its outcome, it keeps or reverses the order.
    if len(outcome := outcome_columns(model)) == 1:
        steps = np.diff(model.endog[np.argsort(column(outcome[0]).values)], axis=0)
        if steps.min(initial=0) < 0 < steps.max(initial=0):
            raise CannotCheck("The frame no longer holds the fitted data.")
    return {name: column(name) for name in names}


def _from_design(design: dict[str, Floats]) -> dict[str, Variable]:
    """The design's varying columns, with each factor's dummies put back together."""
    terms: dict[str, dict[str, Floats]] = {}
    for name, values in design.items():
        term, _, level = name.partition("[")
        whole = level.endswith("]") and len(_parts(name)) == 1
        terms.setdefault(term if whole else name, {})[name] = np.ascontiguousarray(values)
    found = {}
    for term, columns in terms.items():
        if term not in columns and _are_dummies(dummies := np.array([*columns.values()])):
            codes = (np.arange(1, len(dummies) + 1) @ dummies).astype(np.intp)
            levels = (name[len(term) + 1 : -1].removeprefix("T.") for name in columns)
            found[term] = Variable(codes, ("(reference)", *levels))
        else:
            found |= {k: variable(v, k) for k, v in columns.items() if (v != v[0]).any()}
    return found


def _are_dummies(columns: Floats) -> bool:
    return bool(np.isin(columns, (0, 1)).all() and columns.sum(axis=0).max() <= 1)


@lru_cache(maxsize=4096)
def _parts(term: str) -> tuple[str, ...]:
    """The factors of a design column's name, without their levels: 'C(g)[a]:x' -> C(g), x."""
    parts, parens, brackets = [""], 0, 0
    for character in term:
        if brackets or (character == "[" and not parens):
            brackets += (character == "[") - (character == "]")
        elif character == ":" and not parens:
            parts.append("")
        else:
            parens += (character == "(") - (character == ")")
            parts[-1] += character
    return tuple(parts)


@lru_cache(maxsize=4096)
def names_in(code: str) -> tuple[str, ...]:
    """Every name in a factor's code that could be a column."""
    if code.isidentifier():
        return (code,)
    try:
        nodes = list(ast.walk(ast.parse(code, mode="eval")))
    except (SyntaxError, ValueError):
        return (code,)
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = {id(call.func) for call in calls}
    quoted = [c.args[0] for c in calls if getattr(c.func, "id", "") == "Q" and c.args]
    return (
        *(node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in functions),
        *(str(node.value) for node in quoted if isinstance(node, ast.Constant)),
    )
