"""The edits that are tried, with those that the findings point to first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from pytest_autovi.data.columns import Variable
from pytest_autovi.data.terms import names_in, quoted
from pytest_autovi.findings import Finding
from pytest_autovi.fits.counts import is_whole
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fixes.recipe import Recipe, Term, Workshop, text
from pytest_autovi.patterns import (
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    NON_NORMALITY,
    OUTLIERS,
)
from pytest_autovi.views.arrangement import Arrangement

_POWERS = {0.0: "np.log({})", 0.5: "np.sqrt({})", -1.0: "I(1 / {})", 2.0: "I({} ** 2)"}
_SPLINE = re.compile(r"cr\((.+), df=(\d+), constraints='center'\)")
_SPLINE_DF, _MOST_SPLINE_DF = 4, 16
_ROWS_PER_COEFFICIENT = 4  # fewer would pass by leaving nothing to judge
_COLUMNS_EDITED, _COLUMNS_PAIRED = 6, 4
_WIDE = 10  # a column that spans this factor looks quite different in logs
_OF_THE_ERRORS = {HETEROSKEDASTICITY, NON_NORMALITY, DISPERSION, DEPENDENCE}


def powers(recipe: Recipe, fit: Fit, shop: Workshop) -> Iterator[Recipe]:
    """Of an outcome that is a plain column."""
    y = fit.outcome
    is_plain = any(recipe.outcome == quoted(str(column)) for column in shop.data)
    if recipe.maker not in ("smf.ols", "smf.wls") or not is_plain or y.min() < 0:
        return
    for power, form in _POWERS.items():
        if y.min() > 0 or power == 0.5:
            outcome = form.format(recipe.outcome)
            raised = _edited(recipe, f"{outcome} as the outcome", outcome=outcome, power=power)
            yield raised
            if power == 0:  # a power law is straight only once both sides are logged
                yield _with_logs(raised, fit)


def families(recipe: Recipe, fit: Fit, findings: tuple[Finding, ...]) -> Iterator[Recipe]:
    y, codes = fit.outcome, {finding.effect.code for finding in findings}

    def glm(name: str, family: str) -> Recipe:
        return _edited(recipe, f"a {name} GLM", maker="smf.glm", family=f"sm.families.{family}")

    if any("weights" in keyword for keyword in recipe.by_row) or y.min() < 0 or recipe.power != 1:
        return
    is_normal = fit.family is not None and fit.family.name == "normal"
    if is_normal and np.isin(y, (0, 1)).all():
        yield glm("logistic", "Binomial()")
    elif is_whole(y, 1) and (is_normal or codes & {"overdispersion", "excess_zeros"}):
        if recipe.maker != "smf.negativebinomial":
            step = "a negative binomial model"
            yield _edited(recipe, step, maker="smf.negativebinomial", family=None, fitting=())
        if is_normal:
            yield glm("Poisson", "Poisson()")
        elif "excess_zeros" in codes:
            maker = "sm.ZeroInflatedNegativeBinomialP.from_formula"
            yield _edited(recipe, "zero inflation", maker=maker, family=None, fitting=())
    elif is_normal and y.min() > 0:
        yield glm("gamma", "Gamma(sm.families.links.Log())")
    elif is_normal:
        yield glm("Tweedie", "Tweedie(var_power=1.5)")


def terms(
    recipe: Recipe, fit: Fit, findings: tuple[Finding, ...], shop: Workshop
) -> Iterator[Recipe]:
    """Edits of the right side. A curve could bend to reach a bad row, so outliers get only logs."""
    named = [f.effect.data.get(k, f.view) for f in findings for k in ("first", "second")]
    by_column = {
        name: [code for code in recipe.factors if name in names_in(code)]
        for name in dict.fromkeys([*named, *fit.X])
        if name in shop.data
    }
    spare = fit.n // _ROWS_PER_COEFFICIENT - (fit.design.size if fit.design else 0)
    spare = 0 if findings[0].pattern == OUTLIERS else max(spare, 1)

    for name, codes in list(by_column.items())[:_COLUMNS_EDITED]:
        if not codes and spare:
            yield _added(recipe, (quoted(name),))
        elif codes and fit.X.get(name) and fit.X[name].levels is None:
            yield from _curves(recipe, quoted(name), codes, fit.X[name], spare)

    paired = [codes[0] for codes in by_column.values() if codes][: _COLUMNS_PAIRED if spare else 0]
    for pair in combinations([_unbent(code) for code in paired], 2):
        if not any({*pair} == {*term} for term in recipe.terms):
            yield _added(recipe, pair)


def robust_errors(
    recipe: Recipe, findings: tuple[Finding, ...], arrangement: Arrangement, shop: Workshop
) -> Recipe | None:
    """Only for a model whose mean and rows were found sound."""
    patterns = {finding.pattern for finding in findings}
    if not patterns <= _OF_THE_ERRORS or any("cov_kwds" in k for k in recipe.fitting):
        return None
    if DEPENDENCE not in patterns:
        kind = "HC3" if recipe.maker in ("smf.ols", "smf.wls") else "HC0"
        return _edited(recipe, f"{kind} standard errors", fitting=(f'cov_type="{kind}"',))
    if arrangement.groups is not None and arrangement.groups_name in shop.data:
        groups = f'{{"groups": pd.factorize(data[{text(arrangement.groups_name)}])[0]}}'
        step = f"standard errors clustered by {arrangement.groups_name}"
        return _edited(recipe, step, fitting=('cov_type="cluster"', f"cov_kwds={groups}"))
    time = arrangement.time
    if time is not None and arrangement.groups is None and (np.diff(time) > 0).all():
        lags = f'cov_kwds={{"maxlags": {round(1.3 * len(time) ** 0.5)}}}'  # Lazarus et al. (2018)
        return _edited(recipe, "HAC standard errors", fitting=('cov_type="HAC"', lags))
    return None


def _curves(
    recipe: Recipe, plain: str, codes: list[str], column: Variable, spare: int
) -> Iterator[Recipe]:
    code, distinct = codes[0], len(np.unique(column.values))
    if distinct < 3:
        return
    if codes == [plain] and column.values.min() >= 0:
        yield _swapped(recipe, code, f"np.log{'' if column.values.min() else '1p'}({plain})")
    if spline := _SPLINE.fullmatch(code):
        inner, df = spline[1], 2 * int(spline[2])
    elif re.match(r"(bs|cr|cc|te|C)\(", code):
        return
    else:
        inner, df = code, _SPLINE_DF
        if len(codes) == 1 and spare:
            yield _added(recipe, (f"I({code} ** 2)",))
    if len(codes) == 1 and df <= min(spare + 1, _MOST_SPLINE_DF, distinct - 2):
        yield _swapped(recipe, code, f"cr({inner}, df={df}, constraints='center')", alone=True)


def _with_logs(recipe: Recipe, fit: Fit) -> Recipe:
    for name, column in fit.X.items():
        x, plain = column.values, quoted(name)
        if column.levels is None and plain in recipe.factors and 0 < x.min() < x.max() / _WIDE:
            recipe = _swapped(recipe, plain, f"np.log({plain})")
    return recipe


def _unbent(code: str) -> str:
    spline = _SPLINE.fullmatch(code)
    return spline[1] if spline else code


def _added(recipe: Recipe, term: Term) -> Recipe:
    return _edited(recipe, f"a term {':'.join(term)}", terms=(*recipe.terms, term))


def _swapped(recipe: Recipe, old: str, new: str, *, alone: bool = False) -> Recipe:
    """With `alone`, products keep the old factor."""
    swapped = tuple(
        term if alone and len(term) > 1 else tuple(new if code == old else code for code in term)
        for term in recipe.terms
    )
    if spline := _SPLINE.fullmatch(old):  # a wider spline is still one edit
        recipe = replace(recipe, steps=tuple(s for s in recipe.steps if not s.startswith(old)))
        old = spline[1]
    return _edited(recipe, f"{new} in place of {old}", terms=swapped)


def _edited(recipe: Recipe, step: str, **changes: object) -> Recipe:
    return replace(recipe, steps=(*recipe.steps, step), **changes)  # type: ignore[arg-type]
