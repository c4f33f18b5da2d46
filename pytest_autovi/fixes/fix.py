"""A fix, and what it does to the coefficients."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_autovi.data.terms import columns_in_term
from pytest_autovi.fits.estimates import Estimates
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fixes.recipe import Recipe
from pytest_autovi.reports.text import fix_lines
from pytest_autovi.result import Result
from pytest_autovi.wording import listed

_MAIN_COEFFICIENTS = 4


@dataclass(frozen=True)
class Coefficient:
    """An estimate and its standard error, before and after. None where the term is gone."""

    term: str
    before: float
    before_error: float
    after: float | None
    after_error: float | None
    new_term: str | None  # what stands in its place, such as its log


@dataclass(frozen=True, eq=False)
class Fix:
    """An edit of a model that passes the same check.

    Attributes
    ----------
    steps, formula : what was changed, in words; and the new formula
    code : Python that fits it as `model`, from your frame as `data`. Empty where no such code
        gives the model that was tested.
    coefficients : those in focus, or else the surest few, before and after
    cautions : sentences on any whose scale or meaning has changed
    model, result : the fitted statsmodels result, and its check
    data : the frame that it was fitted to
    """

    code: str
    steps: tuple[str, ...]
    formula: str
    coefficients: tuple[Coefficient, ...]
    cautions: tuple[str, ...]
    model: Any = field(repr=False)
    result: Result = field(repr=False)
    data: Any = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "steps": list(self.steps),
            "formula": self.formula,
            "coefficients": [dict(vars(coefficient)) for coefficient in self.coefficients],
            "cautions": list(self.cautions),
        }

    def __str__(self) -> str:
        return "\n".join(fix_lines(self))


def main_coefficients(old: Fit, new: Fit, focus: list[int]) -> tuple[Coefficient, ...]:
    before, after = Estimates.of(old), Estimates.of(new)
    errors, new_errors = (np.nan_to_num(e.stated_errors()) for e in (before, after))
    surest = sorted(before.slopes, key=lambda k: -abs(before.values[k]) / (errors[k] or np.inf))
    found = []
    for k in focus or sorted(surest[:_MAIN_COEFFICIENTS]):
        term = before.names[k]
        new_names = (j for j, name in enumerate(after.names) if name not in before.names)
        heirs = [j for j in new_names if _columns(after.names[j]) & _columns(term)]
        heirs += [after.names.index(term)] if term in after.names else []
        heir: Any = (None, None, None)
        if len(heirs) == 1:
            heir = float(after.values[heirs[0]]), float(new_errors[heirs[0]]), after.names[heirs[0]]
        found.append(Coefficient(term, float(before.values[k]), float(errors[k]), *heir))
    return tuple(found)


def _columns(term: str) -> set[str]:
    return set(columns_in_term(term)) - {"np"}


def cautions(old: Recipe, new: Recipe) -> tuple[str, ...]:
    found = []
    if new.outcome != old.outcome:
        found.append(f"All coefficients are now in units of {new.outcome}, not of {old.outcome}.")
    elif old.maker == "smf.ols" and new.maker != "smf.ols":
        scale = "log odds" if "Binomial" in "".join(new.family) else "logs of ratios of means"
        found.append(f"All coefficients are now {scale}, not differences in {old.outcome}.")
    had = {name for code in old.factors for name in _columns(code)}
    added = (code for term in new.terms if term not in old.terms for code in term)
    if changed := sorted(had & {name for code in added for name in _columns(code)}):
        they = "its coefficients don't" if len(changed) == 1 else "their coefficients don't"
        found.append(f"The terms in {listed(changed)} have changed, so {they} mean what they did.")
    return tuple(found)
