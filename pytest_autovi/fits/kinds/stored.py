"""What statsmodels results have in common: their rows, their predictors and their claims.

Formulas are never evaluated again, since they may call functions that are gone.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import Variable, variable
from pytest_autovi.data.frames import columns_of
from pytest_autovi.data.rows import Rows
from pytest_autovi.data.terms import as_factors, columns_in_term, factors_of, names_in
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.registry import HELD_OUT_ROUTE
from pytest_autovi.patterns import DEPENDENCE, SPREAD_AND_SHAPE
from pytest_autovi.views.arrangement import Arrangement, codes_of

_PLAIN_ERRORS = ("nonrobust", "fixed scale", "fixed_scale")


def common(results: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
    """The fields of a `Fit` that every result in sample gives alike. `names` are its columns'."""
    model = results.model
    _require_own_residuals(results)
    missing = getattr(model.data, "missing_row_idx", None)
    n, dropped = len(model.endog), 0 if missing is None else len(missing)
    kept = np.delete(np.arange(n + dropped), np.asarray(missing, np.intp)) if dropped else None
    rows = Rows(n + dropped, kept, model.data.row_labels, dropped)
    design = dict(zip(names or column_names(model), model.exog.T, strict=False))
    named = isinstance(getattr(model, "endog_names", None), str) and rows.labels is not None
    return {
        "rows": rows,
        "X": predictors(design, stored_frame(model), rows, model),
        "target": model.endog_names if named else None,
        **declared(results),
    }


def column_names(model: Any) -> list[str]:
    """As `exog_names`, which for plain arrays takes a pass over all rows to find the constant."""
    data = model.data
    if (
        type(data.orig_exog) is not np.ndarray
        or "xnames" in getattr(data, "_cache", ["xnames"])
        or data.const_idx is None
    ):
        return list(model.exog_names)
    names = [f"x{k}" for k in range(1, model.exog.shape[1])]
    names.insert(int(data.const_idx), "const")
    return names


def coefficients(results: Any) -> dict[str, float]:
    return dict(zip(column_names(results.model), np.asarray(results.params).tolist(), strict=False))


def declared(results: Any) -> dict[str, Any]:
    """What a fit's standard errors already accept, as fields of a `Fit`."""
    kind = str(getattr(results, "cov_type", "nonrobust"))
    if kind in _PLAIN_ERRORS:
        return {"allow": frozenset(), "notes": ()}
    if kind.upper() in ("HC0", "HC1", "HC2", "HC3"):
        return robust_errors(kind.upper())
    given: Any = getattr(results, "cov_kwds", {})
    groups, time = given.get("groups"), given.get("time")
    if groups is not None:
        return robust_errors(kind, clustered(np.asarray(groups)))
    if kind.lower() == "hac-panel":  # a new group starts wherever time goes back
        return robust_errors(
            kind, Arrangement(groups=np.cumsum(np.diff(given["time"], prepend=0) < 0))
        )
    if time is not None:
        return robust_errors(kind, Arrangement(time=np.asarray(time, np.float64)))
    if kind.upper() == "HAC":
        endog = results.model.endog  # GLSAR's nobs leaves out its first rows
        rows = results.nobs if endog is None else len(endog)
        return robust_errors(kind, Arrangement(time=np.arange(float(rows))))
    return robust_errors(kind, Arrangement())


def robust_errors(kind: str, dependence: Arrangement | None = None) -> dict[str, Any]:
    """Robust standard errors rest on neither equal spread nor normality."""
    if dependence is None:
        return {"allow": SPREAD_AND_SHAPE, "notes": (Fact("robust_errors", kind=kind),)}
    return {
        "allow": SPREAD_AND_SHAPE | {DEPENDENCE},
        "notes": (Fact("dependent_errors", kind=kind),),
        "arrangement": dependence,
    }


def clustered(labels: Floats) -> Arrangement:
    """From one column of labels, or two. The second way is kept as time is, a step a cluster."""
    first, *second = (codes_of(column) for column in labels.reshape(len(labels), -1).T)
    return Arrangement(groups=first, time=second[0] * 1.0 if second else None)


def stored_frame(model: Any) -> dict[str, Any]:
    """The columns of the table that a formula was fitted on; none without a formula."""
    return dict(columns_of(getattr(model.data, "frame", None)) or ())


def columns_used(terms: Sequence[str], frame: Mapping[str, Any]) -> list[str]:
    used = (name for term in terms for name in columns_in_term(term))
    return [name for name in dict.fromkeys(used) if name in frame]


def outcome_column(model: Any, frame: Mapping[str, Any]) -> str | None:
    """The one data column that a formula's left side uses."""
    names = model.endog_names if frame else None
    found = {name for name in names_in(names) if name in frame} if isinstance(names, str) else set()
    return found.pop() if len(found) == 1 else None


def predictors(
    design: dict[str, Floats], frame: Mapping[str, Any], rows: Rows, model: Any = None
) -> dict[str, Variable]:
    """One variable for each of the user's columns, so that a factor or a spline is one view."""
    columns = columns_used(list(design), frame) if frame else []
    known = {name: variable(design[name], name) for name in columns if name in design}
    try:
        if len(known) < len(columns):
            _require_unchanged(model, frame, rows)
        factors = as_factors(" ".join(design)) if columns else set()
        for name in columns:
            if name not in known:
                values = frame[name]
                if name in factors:
                    values = pd.Series(values).astype("category")
                known[name] = rows.column(values, name)
    except CannotCheck:
        return _from_design(design)  # only the design can be trusted
    others = {k: v for k, v in design.items() if not known.keys() & {*columns_in_term(k)}}
    return {name: known[name] for name in columns} | _from_design(others)


def _require_unchanged(model: Any, frame: Mapping[str, Any], rows: Rows) -> None:
    """Whatever a formula does to its outcome, it keeps or reverses the order."""
    if model is not None and (name := outcome_column(model, frame)):
        steps = np.diff(model.endog[np.argsort(rows.column(frame[name], name).values)], axis=0)
        if steps.min(initial=0) < 0 < steps.max(initial=0):
            raise CannotCheck("The frame no longer holds the fitted data.")


def _from_design(design: dict[str, Floats]) -> dict[str, Variable]:
    """The design's varying columns, with each factor's dummies put back together."""
    terms: dict[str, dict[str, Floats]] = {}
    for name, values in design.items():
        whole = name.endswith("]") and len(factors_of(name)) == 1
        terms.setdefault(factors_of(name)[0] if whole else name, {})[name] = values
    found = {}
    for term, columns in terms.items():
        if term not in columns and _are_dummies(dummies := np.array([*columns.values()])):
            levels = (name[len(term) + 1 : -1].removeprefix("T.") for name in columns)
            codes = (np.arange(1, len(dummies) + 1) @ dummies).astype(np.intp)
            found[term] = Variable(codes, ("(reference)", *levels))
            continue
        for name, values in columns.items():
            if values[0] != values[-1] or (values != values[0]).any():
                found[name] = Variable(np.array(values, np.float64))
    return found


def _are_dummies(columns: Floats) -> bool:
    return bool(np.isin(columns, (0, 1)).all() and columns.sum(axis=0).max() <= 1)


def _require_own_residuals(results: Any) -> None:
    model, name = results.model, type(results).__name__
    kind = type(model).__name__
    if getattr(model, "exog", None) is None or getattr(model, "endog", None) is None:
        raise CannotCheck(
            f"This {kind} holds no rows, as after remove_data(), so needs X and y. {HELD_OUT_ROUTE}"
        )
    if model.endog.ndim != 1:
        raise CannotCheck(
            f"This {kind} has several outputs, or an outcome of text. Fit one number at a time."
        )
    penalised = name.startswith(("Regularized", "L1")) or getattr(results, "regularized", False)
    # Only an unpenalised MixedLM records whether it used REML.
    if penalised or (name == "MixedLMResults" and not hasattr(results, "reml")):
        raise CannotCheck(
            f"This {kind} is regularized (fit_regularized), so it is biased towards zero on "
            f"purpose and its own residuals have no known null. {HELD_OUT_ROUTE}"
        )
    if hasattr(results, "results_constrained") or getattr(model, "constraint", None) is not None:
        raise CannotCheck(
            f"This {kind} is constrained (fit_constrained). Write the constraint into the model, "
            f"as an offset or a merged column, or check its predictions. {HELD_OUT_ROUTE}"
        )


def require_converged(results: Any) -> None:
    # IRLS sets `converged`; the other solvers report in `mle_retvals`.
    solver = getattr(results, "mle_retvals", None) or {}
    if np.all(getattr(results, "converged", True)) and np.all(solver.get("converged", True)):
        return
    # A level with no events never converges, nor does a variance at its bound, yet the fitted
    # values are as good as final. So ask how many standard errors the score is from zero.
    try:
        with np.errstate(all="ignore"):
            scores = results.model.score_obs(np.asarray(results.params))
            off = np.abs(scores.sum(axis=0)) > np.sqrt((scores**2).sum(axis=0)) + 0.1
        settled = np.isfinite(scores).all() and not off[: results.model.exog.shape[1]].any()
    except (AttributeError, NotImplementedError, TypeError):
        settled = False
    if not settled:
        raise CannotCheck(
            f"The {type(results.model).__name__} fit did not converge, so its residuals aren't the "
            "model's. Refit it with a larger maxiter, another method, or rescaled predictors."
        )
