"""`suggest_fix`: try the remedies, and hand over the simplest that passes and is likely to hold."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pytest_autovi.checks.prepare import arrangement_of
from pytest_autovi.checks.residuals import check
from pytest_autovi.data.columns import Variable
from pytest_autovi.data.terms import names_in
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.estimates import Estimates, columns_of_coefficient, places_named
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.registry import as_fit
from pytest_autovi.fixes import edits
from pytest_autovi.fixes.fix import Fix, cautions, main_coefficients
from pytest_autovi.fixes.original import has_own_frame, recipe_of
from pytest_autovi.fixes.recipe import Recipe, is_same
from pytest_autovi.fixes.validation import Validation, cooks_distances
from pytest_autovi.options import CHECK_OPTIONS, Options
from pytest_autovi.patterns import DEPENDENCE, OF_THE_MEAN, OUTLIERS
from pytest_autovi.result import Result
from pytest_autovi.views.arrangement import Arrangement, codes_of

# The work is a count, so that a slow machine finds the same fix. Large models get fewer refits.
_MOST_REFITS, _FEWEST_REFITS, _CELLS_REFITTED = 24, 3, 9_000_000
_MOST_EDITS = 6
_BRANCHES = 2  # of the edits of one model, those that predict best
# In held-out log likelihood: what an edit must gain, and a gain that shows the mean to be wrong.
_GAIN, _CLEAR_GAIN = 1.0, 6.0
_NARROW_PASS = 4  # times alpha: a p below that may well fail on other rows
_INFLUENTIAL = 1.0  # the customary line for Cook's distance


def suggest_fix(model: Any, **options: Any) -> Fix | None:
    """Search a few small edits of a failing model, and give the simplest that passes.

    Edits are a power of the outcome; a log, square, spline or step of a predictor; a product; and
    another family. Robust standard errors are only for a model whose mean and rows were found
    sound. No row is ever dropped. With `focus`, the outcome's scale, the link and those terms stay.

    Parameters
    ----------
    model : a statsmodels result of OLS, WLS, GLM, Poisson, NegativeBinomial, Logit or Probit
    options : as for `check`

    Returns
    -------
    None if the model passes, or if no edit does.

    Examples
    --------
    >>> import statsmodels.api as sm
    >>> engel = sm.datasets.engel.load().data
    >>> suggest_fix(sm.OLS.from_formula("foodexp ~ income", engel).fit()).result.passed
    True
    """
    Options.of(options, CHECK_OPTIONS)
    search = _Search(model, options, None)
    result = check(model, **options)
    return None if result.passed else search.from_failure(result)


def check_with_fix(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    fix: bool = True,
    frame: Callable[[], Any] | None = None,
    **options: Any,
) -> Result:
    """`check`, with a fix on a failure if one is found.

    `frame` gives the data as the user would read it, where the model was fitted to another copy.
    """
    result = check(model, X, y, **options)
    if fix and not result.passed and X is None:
        with suppress(CannotCheck):  # a model that can't be refitted keeps its verdict
            if found := _Search(model, options, frame).from_failure(result):
                return replace(result, fix=found)
            return replace(result, remarks=(*result.remarks, Fact("no_fix")))
    return result


@dataclass(frozen=True, eq=False)
class _Trial:
    recipe: Recipe
    model: Any
    fit: Fit
    result: Result


class _Search:
    """Depth first, with the edit that predicts best tried first."""

    def __init__(
        self, model: Any, options: dict[str, Any], frame: Callable[[], Any] | None
    ) -> None:
        self._model, self._fit, self._frame = model, as_fit(model), frame
        cells = self._fit.n * (self._fit.design.size if self._fit.design else 1)
        self._refits = min(_MOST_REFITS, _CELLS_REFITTED // cells)
        if self._refits < _FEWEST_REFITS:
            raise CannotCheck(
                f"A fix takes many refits, so rows times coefficients may be up to "
                f"{_CELLS_REFITTED // _FEWEST_REFITS:,}, not {cells:,}. Fit a sample of the rows."
            )
        self._recipe, self._scope = recipe_of(model)
        self._given, self._options = {**options, "boot_draws": 0}, Options.of(options)
        self._focus = places_named(self._fit, self._options.focus) if self._options.focus else []
        self._arrangement = arrangement_of(self._fit, self._options)
        self._positions = self._fit.rows.positions_given(np.arange(self._fit.n))
        missing = np.sort(getattr(model.model.data, "missing_row_idx", None) or [])
        complete = self._positions - np.searchsorted(missing, self._positions)
        self._validation = Validation(self._scope, complete)
        self._columns = self._editable()
        self._tried = {self._recipe}
        self._outliers: list[int] = []

    def from_failure(self, result: Result) -> Fix | None:
        self._outliers = [row for f in result.findings if f.pattern == OUTLIERS for row in f.rows]
        first = None
        for trial, holds in self._passing(_Trial(self._recipe, self._model, self._fit, result)):
            if holds:
                return self._fix(trial)
            first = first or trial
        return self._fix(first) if first else None

    def _editable(self) -> dict[str, Variable]:
        """The model's columns, further views and the time; but never the groups, nor the focus."""
        columns = self._fit.X | self._fit.rows.columns(self._options.extra, "extra")
        columns |= self._fit.rows.columns(self._options.time, "time")
        names, groups = Estimates.of(self._fit).names, self._arrangement.groups
        fixed = {column for k in self._focus for column in columns_of_coefficient(names[k])}
        return {
            name: column
            for name, column in columns.items()
            if name in self._scope.data
            and name not in (*fixed, *names_in(self._recipe.outcome))
            and not column.is_date
            and not (groups is not None and np.array_equal(codes_of(column.values), groups))
        }

    def _passing(self, trial: _Trial) -> Iterator[tuple[_Trial, bool]]:
        """It and its edits that pass, each with whether it is likely to pass on other rows."""
        recipe, fit, result = trial.recipe, trial.fit, trial.result
        estimates, findings = Estimates.of(fit), result.findings
        patterns = {finding.pattern for finding in findings}
        terms = [*edits.terms(recipe, fit, estimates.errors, findings, self._columns)]
        powers = [] if self._focus else [*edits.powers(recipe, fit, self._scope)]
        is_dependent = DEPENDENCE in patterns | fit.allow
        dependent = self._arrangement if is_dependent else Arrangement()
        gains = self._validation.gains(recipe, estimates, terms + powers, dependent)
        lacks_terms = not self._focus and any(gains.get(t, 0) > _CLEAR_GAIN for t in terms)
        if result.passed:
            is_narrow = (result.p_value or 1) < _NARROW_PASS * result.alpha
            yield trial, not (lacks_terms or is_narrow)

        following = [*edits.wider_counts(recipe, fit, findings)]
        if not (lacks_terms or patterns & {*OF_THE_MEAN, OUTLIERS}):
            following += edits.robust_errors(recipe, findings, self._arrangement, self._scope)
        least = _CLEAR_GAIN if result.passed else _GAIN
        better = sorted((r for r in gains if gains[r] > least), key=lambda r: -gains[r])
        following += better[:_BRANCHES]
        if not self._focus and findings:  # another family's likelihood is on another scale
            place = (
                0
                if findings[0].effect.code == "piled" and np.isin(fit.outcome, (0, 1)).all()
                else len(following)
            )
            following[place:place] = edits.families(recipe, fit)
        for edit in following:
            if len(edit.steps) <= _MOST_EDITS and (checked := self._checked(edit)):
                yield from self._passing(checked)

    def _checked(self, recipe: Recipe) -> _Trial | None:
        if recipe in self._tried or self._refits <= 0:
            return None
        self._tried.add(recipe)
        self._refits -= 1
        with suppress(CannotCheck):
            if (model := self._scope.fit(recipe)) and (fit := as_fit(model)).n == self._fit.n:
                fit = replace(fit, rows=self._fit.rows)
                result = check(fit, **self._given)
                if not (result.passed and self._is_pulled_by_outliers(fit)):
                    return _Trial(recipe, model, fit, result)
        return None

    def _is_pulled_by_outliers(self, fit: Fit) -> bool:
        among = np.isin(self._positions, self._outliers)
        return bool(among.any() and cooks_distances(Estimates.of(fit))[among].max() > _INFLUENTIAL)

    def _fix(self, trial: _Trial) -> Fix:
        recipe, scope = trial.recipe, self._scope
        if self._frame:
            is_portable = is_same(trial.model, scope.pasted(recipe, self._frame()))
        else:  # it was fitted by its code, with nothing but a copy of that frame
            is_portable = has_own_frame(self._model) and not scope.own_names(recipe)
        return Fix(
            scope.code(recipe) if is_portable else "",
            recipe.steps,
            recipe.formula,
            main_coefficients(self._fit, trial.fit, self._focus),
            cautions(self._recipe, recipe),
            trial.model,
            trial.result,
            scope.data,
        )
