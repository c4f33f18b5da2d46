"""Fit a formula to a data file. A formula is Python code, and is run as such."""

import contextlib
import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.dialect import CATEGORIES, NUMBERS
from pytest_autovi.data.terms import as_factors, names_in, quoted
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.files.source import Source
from pytest_autovi.fits.families import Family

# What a formula sees, beside the file's columns and the formula language's own C, I, Q and bs.
_FUNCTIONS = ("exp", "log", "log1p", "log2", "log10", "sqrt")
_SCOPE = {"np": np, "pd": pd, **{name: getattr(np, name) for name in _FUNCTIONS}}

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\.?[^\W\d][\w.]*)""")


def words_in(formula: str) -> list[str]:
    """All that could be a column's name, before the file's own are known."""
    return ["".join(groups) for groups in _WORD.findall(formula)]


def with_quoted_names(formula: str, columns: list[str]) -> str:
    """R allows dots in a name, as in `body.mass`, where Python would look for an attribute."""
    dotted = {name.casefold() for name in columns if "." in name}
    return _WORD.sub(
        lambda m: quoted(m[3]) if m[3] and m[3].casefold() in dotted else m[0], formula
    )


def columns_in(formula: str) -> dict[str, str | None]:
    """The names that could be columns, each with the kind that the formula needs it to be."""
    from patsy import ModelDesc, PatsyError

    try:
        parsed = ModelDesc.from_formula(formula)
    except PatsyError as error:
        raise _unfitted(formula, error.message) from None
    codes = [f.code for term in (*parsed.lhs_termlist, *parsed.rhs_termlist) for f in term.factors]
    kinds: dict[str, str | None] = {name: None for code in codes for name in names_in(code)}
    kinds |= {name: CATEGORIES for name in as_factors(formula) if name in kinds}
    return kinds | {
        name: NUMBERS for name in kinds if quoted(name) == formula.partition("~")[0].strip()
    }


def fitted(source: Source, frame: pd.DataFrame, known: list[str]) -> Any:
    """`known` is all the file's columns, to suggest from."""
    formula = str(source.formula)
    used = [name for name in columns_in(formula) if name in frame]
    frame = frame[list(dict.fromkeys(filter(None, [*used, source.weights, source.offset])))].copy()
    if empty := [name for name in frame if frame[name].isna().all()]:
        raise _unfitted(formula, f"the column {empty[0]!r} is empty")
    incomplete = frame.isna().any(axis=1)
    if incomplete.all():
        raise _unfitted(formula, "every row lacks one of its columns")
    if incomplete.any():
        frame[used[0]] = frame[used[0]].where(~incomplete)  # so that the fit counts them as dropped
    for name in used:
        column, spelled = frame[name], re.escape(quoted(name))
        if column.dtype.kind == "O" and name in as_factors(formula):
            # Within C(), numbers are read as levels; to the rest of the formula they are numbers.
            if not re.search(rf"{spelled}\s*[=!]=\s*['\"]", formula):
                with contextlib.suppress(ValueError, TypeError):
                    frame[name] = pd.to_numeric(column.astype(object))
        elif column.dtype.kind == "M" and not re.search(rf"{spelled}\s*[.<>=!]", formula):
            frame[name] = (column - column.min()) / pd.Timedelta(days=1)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the check names what matters: separation, divergence
            model = _model(source, frame)
            if not (np.isfinite(model.endog).all() and np.isfinite(model.exog).all()):
                raise ValueError("it gives infinite values, as the log of 0 does")
            if lost := max(int((~incomplete).sum()) - len(model.endog), 0):
                raise ValueError(f"it has no value in {lost:,} rows, as for the log of a negative")
            if source.quantile:
                return model.fit(source.quantile)
            return (
                model.fit(disp=0, maxiter=200) if hasattr(model, "loglike_method") else model.fit()
            )
    except Exception as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        if unknown := re.search(r"name '(.+?)' is not defined|no data named '(.+?)'", cause):
            name = unknown[1] or unknown[2]
            cause = f"{source.data} has no column {name!r}. {choices(name, known)}"
        raise _unfitted(formula, cause) from None


def _model(source: Source, frame: pd.DataFrame) -> Any:
    import statsmodels.api as sm
    from patsy import EvalEnvironment

    family = Family.named(source.family or "normal")
    weights, offset = (frame[name] if name else None for name in (source.weights, source.offset))
    kind, more = sm.OLS, {}
    if source.quantile:
        if source.family or source.weights or source.offset:
            raise ValueError("a quantile doesn't go with a family, weights or an offset")
        kind = sm.QuantReg
    elif family.name == "negative binomial" and family.parameter is None and weights is None:
        kind, more = sm.NegativeBinomial, {"offset": offset}
    elif family.name != "normal" or offset is not None:
        theirs = {
            "normal": sm.families.Gaussian(),
            "poisson": sm.families.Poisson(),
            "binomial": sm.families.Binomial(),
            "gamma": sm.families.Gamma(sm.families.links.Log()),
            "negative binomial": sm.families.NegativeBinomial(alpha=family.parameter or 1),
            "tweedie": sm.families.Tweedie(var_power=family.parameter or 1.5),
        }
        kind, more = (
            sm.GLM,
            {"family": theirs[family.name], "offset": offset, "var_weights": weights},
        )
    elif weights is not None:
        kind, more = sm.WLS, {"weights": weights}
    more = {key: value for key, value in more.items() if value is not None}
    return kind.from_formula(source.formula, frame, eval_env=EvalEnvironment([_SCOPE]), **more)


def _unfitted(formula: str, cause: str) -> CannotCheck:
    return CannotCheck(f"The formula {formula!r} can't be fitted: {cause}")
