"""`suggest_fix`: try the remedies, and hand over the simplest that passes."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pytest_autovi.checks.prepare import arrangement_of
from pytest_autovi.checks.residuals import check
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.registry import as_fit
from pytest_autovi.fixes import edits
from pytest_autovi.fixes.recipe import Recipe, recipe_of
from pytest_autovi.fixes.validation import cooks_distances, held_out_score
from pytest_autovi.options import CHECK_OPTIONS, Options
from pytest_autovi.patterns import BIAS, INTERACTION, NON_LINEARITY, OUTLIERS
from pytest_autovi.result import Result

# The work is a count, so that a slow machine finds the same fix. Large models get fewer refits.
_MOST_REFITS, _FEWEST_REFITS, _CELLS_REFITTED = 150, 10, 30_000_000
_MOST_EDITS = 6
_CHECKED = 3  # of the edits of one model, by how well they predict
_GAIN = 1.0  # in held-out log likelihood, for an edit to be kept
_INFLUENTIAL = 1.0  # the customary line for Cook's distance
_OF_THE_MEAN = {BIAS, NON_LINEARITY, INTERACTION, OUTLIERS}


@dataclass(frozen=True, eq=False)
class Fix:
    """An edit of a model that passes the same check.

    Attributes
    ----------
    code : Python that fits it as `model`, from your frame as `data`
    steps : what was changed, in words
    model, result : the fitted statsmodels result, and its check
    data : the frame that it was fitted to
    """

    code: str
    steps: tuple[str, ...]
    model: Any = field(repr=False)
    result: Result = field(repr=False)
    data: Any = field(repr=False)

    def __str__(self) -> str:
        from pytest_autovi.reports.text import fix_lines

        return "\n".join(fix_lines(self))


def suggest_fix(model: Any, **options: Any) -> Fix | None:
    """Search a few small edits of a failing model, and give the simplest that passes.

    Edits are a power of the outcome; a log, square or spline of a predictor; a product; and another
    family. Each must predict left-out rows better. Robust standard errors come last, and only for
    a model whose mean and rows were found sound. No row is ever dropped.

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
    search = _Search(model, as_fit(model), options)
    result = check(model, **options)
    return None if result.passed else search.from_failure(result)


def check_with_fix(
    model: Any, X: Any = None, y: Any = None, *, fix: bool = True, **options: Any
) -> Result:
    """`check`, with a fix on a failure if one is found."""
    result = check(model, X, y, **options)
    if fix and not result.passed and X is None:
        with suppress(CannotCheck):  # a model that can't be refitted keeps its verdict
            if found := _Search(model, as_fit(model), options).from_failure(result):
                return replace(result, fix=found)
            return replace(result, remarks=(*result.remarks, Fact("no_fix")))
    return result


@dataclass(frozen=True, eq=False)
class _Trial:
    recipe: Recipe
    model: Any
    fit: Fit
    score: float


class _Search:
    """Greedy: at each step the best few edits are checked, and the most promising is kept.

    At a dead end it goes back to the earliest edit that it passed over.
    """

    def __init__(self, model: Any, fit: Fit, options: dict[str, Any]) -> None:
        self._recipe, self._shop = recipe_of(model, fit)
        self._fit, self._options = fit, {**options, "boot_draws": 0}
        cells = fit.n * (fit.design.size if fit.design else 1)
        self._refits = min(_MOST_REFITS, _CELLS_REFITTED // cells)
        if self._refits < _FEWEST_REFITS:
            raise CannotCheck(
                f"A fix takes many refits, so rows times coefficients may be up to "
                f"{_CELLS_REFITTED // _FEWEST_REFITS:,}, not {cells:,}. Fit a sample of the rows."
            )
        self._tried: set[Recipe] = set()
        self._passed_over: list[tuple[_Trial, Result]] = []
        self._lone_rows = 0
        self._is_outlier = np.zeros(fit.n, bool)

    def from_failure(self, result: Result) -> Fix | None:
        trial, self._lone_rows = self._refitted(self._recipe), _lone_rows(result)
        scale = np.abs(self._fit.resid).mean()
        if trial is None or np.abs(trial.fit.fitted - self._fit.fitted).mean() > 0.01 * scale:
            raise CannotCheck(
                "The model can't be fitted again as it was, so it can't be edited. Its frame may "
                "have changed since, or it may have settings that a fix doesn't carry over."
            )

        named = [row for f in result.findings if f.pattern == OUTLIERS for row in f.rows]
        self._is_outlier = np.isin(self._fit.rows.positions_given(np.arange(self._fit.n)), named)
        self._passed_over = [(trial, result)]
        while self._passed_over and self._refits > 0:
            if fix := self._along_a_path(*self._passed_over.pop(0)):
                return fix
        return None

    def _along_a_path(self, trial: _Trial, result: Result) -> Fix | None:
        failures = [(trial, result)]
        while len(trial.recipe.steps) < _MOST_EDITS:
            checked = []
            for candidate in self._candidates(trial, result):
                if (verdict := self._checked(candidate)) is not None:
                    if verdict.passed:
                        return self._fix(candidate, verdict)
                    checked.append((candidate, verdict))
            if not checked:
                break
            failures += checked
            (trial, result), *others = checked
            self._passed_over += others
        return self._with_robust_errors(failures)

    def _candidates(self, trial: _Trial, result: Result) -> list[_Trial]:
        """The most promising first."""
        recipe, fit, findings = trial.recipe, trial.fit, result.findings
        edited = [*edits.powers(recipe, fit, self._shop)]
        if findings[0].pattern in _OF_THE_MEAN or self._refits > _MOST_REFITS / 2:
            edited += edits.terms(recipe, fit, findings, self._shop)
        better = [t for t in self._each(edited) if t.score > trial.score + _GAIN]
        better.sort(key=lambda t: -t.score)
        # Another family's likelihood is on another scale, so only its check can speak for it.
        others = self._each(edits.families(recipe, fit, findings))
        if findings[0].effect.code in ("piled", "overdispersion", "excess_zeros"):
            return others + better[:_CHECKED]
        return better[:_CHECKED] + (others if better or fit.family.is_count else [])  # type: ignore[union-attr]

    def _with_robust_errors(self, failures: list[tuple[_Trial, Result]]) -> Fix | None:
        arrangement = arrangement_of(self._fit, Options.of(self._options))
        for trial, result in failures:
            recipe = edits.robust_errors(trial.recipe, result.findings, arrangement, self._shop)
            if recipe is None:
                continue
            self._refits += 1  # at most one for each check so far
            if (robust := self._refitted(recipe)) and (verdict := self._checked(robust)):
                return self._fix(robust, verdict)
        return None

    def _each(self, recipes: Iterable[Recipe]) -> list[_Trial]:
        return [trial for recipe in recipes if (trial := self._refitted(recipe))]

    def _refitted(self, recipe: Recipe) -> _Trial | None:
        if recipe in self._tried or self._refits <= 0:
            return None
        self._tried.add(recipe)
        self._refits -= 1
        try:
            model = self._shop.fit(recipe)
            fit = as_fit(model)
        except Exception:  # an edit may fail in any of statsmodels' ways, and is then no fix
            return None
        if fit.n != self._fit.n:
            return None
        return _Trial(recipe, model, fit, held_out_score(fit, recipe.power))

    def _checked(self, trial: _Trial) -> Result | None:
        with suppress(CannotCheck):
            result = check(trial.fit, **self._options)
            return None if self._hides_a_row(trial, result) else result
        return None

    def _hides_a_row(self, trial: _Trial, result: Result) -> bool:
        """By giving it a coefficient of its own, or by passing only as an outlier pulls the fit."""
        if _lone_rows(result) > self._lone_rows:
            return True
        if not (result.passed and self._is_outlier.any()):
            return False
        return bool(cooks_distances(trial.fit)[self._is_outlier].max() > _INFLUENTIAL)

    def _fix(self, trial: _Trial, result: Result) -> Fix:
        shop, code = self._shop, self._shop.code(trial.recipe)
        if not shop.has_formula:
            code = f"# data is a frame with the columns {list(shop.data)}\n{code}"
        return Fix(code, trial.recipe.steps, trial.model, result, shop.data)


def _lone_rows(result: Result) -> int:
    return sum(note.count for note in result.remarks if note.code == "lone_rows")
