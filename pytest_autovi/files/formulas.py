"""Fit a formula to a data file. A formula is Python code, and is run as such."""

import contextlib
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.files.cells import CATEGORIES, NUMBERS
from pytest_autovi.files.source import Source
from pytest_autovi.fits.stored import FACTOR

# What a formula sees, beside the file's columns and the formula language's own C, I, Q and bs.
_FUNCTIONS = ("exp", "log", "log1p", "log2", "log10", "sqrt")
_SCOPE = {"np": np, "pd": pd, **{name: getattr(np, name) for name in _FUNCTIONS}}

_NAME = re.compile(
    r"""Q\(\s*(?:'([^']*)'|"([^"]*)")"""  # a quoted name
    r"""|'[^']*'|"[^"]*\""""  # any other string
    r"|(?<![\w.])([^\W\d]\w*)(?!\w|\s*(?:\(|=(?!=)))"  # a name, but no function's or keyword's
)


def columns_in(formula: str) -> dict[str, str | None]:
    """The names that could be columns, each with the kind that the formula needs it to be."""
    outcome = formula.partition("~")[0].strip()
    factors = {name.strip() for name in FACTOR.findall(formula)}
    names = filter(None, map("".join, _NAME.findall(formula)))
    return {k: NUMBERS if k == outcome else CATEGORIES if k in factors else None for k in names}


def fitted(source: Source, frame: pd.DataFrame, known: list[str]) -> Any:
    """`known` is all the file's columns, to suggest from."""
    import statsmodels.api as sm
    from patsy import EvalEnvironment

    given = [name for name in (source.weights, source.offset) if name]
    formula = str(source.formula)
    used = [name for name in columns_in(formula) if name in frame]
    frame = frame[list(dict.fromkeys([*used, *given]))].copy()
    incomplete = frame.isna().any(axis=1)
    if incomplete.any():
        frame.loc[incomplete, used[:1]] = np.nan  # so that the fit counts them as dropped
    for name in used:
        column = frame[name]
        if column.dtype.kind == "O" and not re.search(
            rf"{re.escape(name)}\s*[=!]=\s*['\"]", formula
        ):
            # Within C(), numbers are read as levels; to the rest of the formula they are numbers.
            with contextlib.suppress(ValueError, TypeError):
                frame[name] = pd.to_numeric(column.astype(object))
        elif column.dtype.kind == "M" and not re.search(rf"{re.escape(name)}\s*[.<>=!]", formula):
            frame[name] = (frame[name] - frame[name].min()) / pd.Timedelta(days=1)
    weights = frame[source.weights] if source.weights else None
    offset = frame[source.offset] if source.offset else None
    families = {
        "normal": sm.families.Gaussian(),
        "poisson": sm.families.Poisson(),
        "binomial": sm.families.Binomial(),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
    }
    family = source.family or "normal"
    scope = {"eval_env": EvalEnvironment([_SCOPE])}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the check names what matters: separation, divergence
            if family != "normal" or offset is not None:
                more = {"offset": offset, "var_weights": weights}
                more = {key: value for key, value in more.items() if value is not None}
                model = sm.GLM.from_formula(
                    source.formula, frame, family=families[family], **more, **scope
                )
            elif weights is not None:
                model = sm.WLS.from_formula(source.formula, frame, weights=weights, **scope)
            else:
                model = sm.OLS.from_formula(source.formula, frame, **scope)
            if not (np.isfinite(model.endog).all() and np.isfinite(model.exog).all()):
                raise ValueError("it gives infinite values, as the log of 0 does")
            if lost := max(int((~incomplete).sum()) - len(model.endog), 0):
                raise ValueError(f"it has no value in {lost:,} rows, as for the log of a negative")
            return model.fit()
    except Exception as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        if unknown := re.search(r"name '(.+?)' is not defined|no data named '(.+?)'", cause):
            name = unknown[1] or unknown[2]
            cause = f"{source.data} has no column {name!r}. {choices(name, known)}"
        raise CannotCheck(f"The formula {source.formula!r} can't be fitted: {cause}") from None
