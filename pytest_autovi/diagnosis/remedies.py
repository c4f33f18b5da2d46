"""What to try, given what the model already has."""

import re

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import FITTED
from pytest_autovi.data.terms import columns_in_term, factors_of
from pytest_autovi.diagnosis.case import Case
from pytest_autovi.facts import Fact
from pytest_autovi.fits.errors import is_amount
from pytest_autovi.views.view import View

_SPLINE = re.compile(r"\b(bs|cr|cc|te|ns|poly)\(|_s\d+$")
_POWERS = (-1.0, 0.0, 0.5)
_CLEAR_GAIN = 3.0  # in log likelihood, for a power of the outcome to be worth advising


def for_offset(case: Case) -> Fact:
    return Fact("recalibrate" if case.fit.held_out else "add_intercept")


def for_mean(case: Case, view: View, rows: Ints, *, curved: bool) -> Fact:
    fit, name = case.fit, view.name
    if fit.held_out:
        if name == FITTED:
            return Fact("recalibrate")
        return Fact("follow_column" if name in fit.X else "add_column", name=name)
    if name == FITTED:
        if (power := outcome_power(case, rows)) is not None:
            return Fact("transform", power=power, target=fit.target)
        return Fact("other_link" if case.residuals.errors is not None else "more_terms")
    terms = [
        t for t in (fit.design.coefficients if fit.design else ()) if name in columns_in_term(t)
    ]
    if name not in fit.X or not (curved or terms):
        return Fact("add_column", name=name)
    if view.is_factor:
        return Fact("more_terms")
    if any(_SPLINE.search(code) for term in terms for code in factors_of(term)):
        return Fact("wider_spline", name=name)
    bent = any(term != name and ":" not in term and "Q(" not in term for term in terms)
    return Fact("spline" if bent else "square", name=name)


def for_interaction(case: Case, first: View, second: View) -> Fact:
    code = "follow_both" if case.fit.held_out or first.name == FITTED else "product"
    return Fact(code, first=first.name, second=second.name)


def for_spread(case: Case, rows: Ints) -> Fact:
    if case.residuals.unit != case.fit.unit or case.fit.held_out:
        return Fact("other_variance")
    if not _is_least_squares(case):
        return Fact("any_transform")
    power = outcome_power(case, rows)
    return Fact("weigh", power=power, target=case.fit.target)


def for_shape(case: Case, effect: Fact, rows: Ints) -> Fact:
    if case.residuals.unit != case.fit.unit or case.fit.held_out:
        return Fact("other_family")
    if (power := outcome_power(case, rows)) is not None:
        return Fact("transform", power=power, target=case.fit.target)
    if effect.code in ("flat", "lumpy"):
        return Fact("missing_category")
    return Fact("robust_inference" if _is_least_squares(case) else "any_transform")


def for_piled(values: Floats, end: float) -> Fact:
    """`values` are the outcome's distinct ones."""
    if len(values) == 2:
        return Fact("logit")
    if end != 0 or not is_amount(values):
        return Fact("robust_inference")
    return Fact("count_model" if (values == np.rint(values)).all() else "tweedie_model")


def _is_least_squares(case: Case) -> bool:
    """Mixed and time-series models have neither weights nor HC3 errors."""
    return case.fit.unit in ("residual", "weighted residual")


def outcome_power(case: Case, rows: Ints) -> float | None:
    """The Box-Cox power that fits best, if the outcome is plain and positive, and it helps."""
    fit = case.fit
    plain = fit.unit == case.residuals.unit == "residual" and not re.search(
        r"\(|log|^ln", fit.target or ""
    )
    if not (plain and fit.design and len(rows) and fit.y is not None and fit.y.min() > 0):
        return None
    if case.residuals.chance is not None or fit.design.scale is not None:
        return None
    y = fit.y[rows] / np.exp(np.log(fit.y[rows]).mean())
    powers = np.array([y, *(y**power / power if power else np.log(y) for power in _POWERS)])
    left = fit.design.take(rows).projection().residuals(powers - powers.mean(axis=1, keepdims=True))
    costs = len(y) * np.log(np.square(left).sum(axis=1) + 1e-300) / 2
    return _POWERS[int(costs[1:].argmin())] if costs[0] - costs[1:].min() > _CLEAR_GAIN else None
