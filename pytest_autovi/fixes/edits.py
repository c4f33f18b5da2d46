"""The edits that are tried, with those that the findings point to first."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import Variable
from pytest_autovi.data.terms import names_in, quoted
from pytest_autovi.findings import Finding
from pytest_autovi.fits.counts import is_whole
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fixes.original import labels_code
from pytest_autovi.fixes.recipe import LEAST_SQUARES, Recipe, Scope, Term
from pytest_autovi.patterns import DEPENDENCE, OUTLIERS
from pytest_autovi.views.arrangement import Arrangement
from pytest_autovi.wording import number

_POWERS = {0.0: "np.log({})", 0.5: "np.sqrt({})", -1.0: "I(1 / {})", 2.0: "I({} ** 2)"}
_SPLINE = re.compile(r"cr\((.+), df=(\d+), constraints='center'\)")
_SPLINE_DF, _MOST_SPLINE_DF = 4, 16
_ROWS_PER_COEFFICIENT = 4  # fewer would pass by leaving nothing to judge
_COLUMNS_EDITED, _COLUMNS_PAIRED = 6, 5
_SURE_STEP = 4  # standard errors, as the best of many places is taken
_WIDE = 10  # a column that spans this factor looks quite different in logs


def powers(recipe: Recipe, fit: Fit, scope: Scope) -> Iterator[Recipe]:
    """Of an outcome that is a plain column."""
    y = fit.outcome
    is_plain = any(recipe.outcome == quoted(str(column)) for column in scope.data)
    if recipe.maker not in LEAST_SQUARES or not is_plain or y.min() < 0:
        return
    for power, form in _POWERS.items():
        if y.min() > 0 or power == 0.5:
            outcome = form.format(recipe.outcome)
            raised = recipe.edited(f"{outcome} as the outcome", outcome=outcome, power=power)
            yield raised
            if power == 0:  # a power law is straight only once both sides are logged
                yield _with_logs(raised, fit)


def wider_counts(recipe: Recipe, fit: Fit, findings: tuple[Finding, ...]) -> Iterator[Recipe]:
    """It keeps a Poisson model's log link, and so its coefficients' meaning."""
    is_poisson = recipe.maker == "smf.poisson" or recipe.family == ("family=sm.families.Poisson()",)
    is_wide = any(f.effect.code in ("overdispersion", "excess_zeros") for f in findings)
    if is_poisson and is_wide and not _is_weighted(recipe) and not recipe.fitting:
        yield recipe.edited("a negative binomial model", maker="smf.negativebinomial", family=())


def families(recipe: Recipe, fit: Fit) -> Iterator[Recipe]:
    """In place of least squares."""
    y = fit.outcome
    if recipe.maker != "smf.ols" or y.min() < 0 or recipe.power != 1 or recipe.fitting:
        return
    if np.isin(y, (0, 1)).all():
        name, family = "logistic", "Binomial()"
    elif is_whole(y, 1):
        name, family = "Poisson", "Poisson()"
    elif y.min() > 0:
        name, family = "gamma", "Gamma(sm.families.links.Log())"
    else:
        name, family = "Tweedie", "Tweedie(var_power=1.5)"
    yield recipe.edited(f"a {name} GLM", maker="smf.glm", family=(f"family=sm.families.{family}",))


def terms(
    recipe: Recipe,
    fit: Fit,
    errors: Floats,
    findings: tuple[Finding, ...],
    columns: dict[str, Variable],
) -> Iterator[Recipe]:
    """Of `columns`, which may be edited or added. A curve could bend to reach a bad row, so
    outliers get only logs."""
    named = [f.effect.data.get(k, f.view) for f in findings for k in ("first", "second")]
    by_column = {
        name: [code for code in recipe.factors if name in names_in(code)]
        for name in dict.fromkeys([*named, *columns])
        if name in columns
    }
    spare = fit.n // _ROWS_PER_COEFFICIENT - (fit.design.size if fit.design else 0)
    spare = 0 if findings and findings[0].pattern == OUTLIERS else max(spare, 1)

    for name, codes in list(by_column.items())[:_COLUMNS_EDITED]:
        column, plain = columns[name], quoted(name)
        distinct = len(np.unique(column.values))
        is_label = column.levels is not None or (not codes and _labels_rows(column.values, errors))
        if not codes and spare >= (distinct if is_label else 1):
            yield _added(recipe, (f"C({plain})" if is_label else plain,))
        if not is_label and distinct > 2:
            yield from _curves(recipe, plain, codes, column.values, min(spare, distinct - 3))
            if spare and (cut := _best_cut(column.values, errors)):
                yield _added(recipe, (f"I({plain} > {cut})",))

    paired = [codes[0] for codes in by_column.values() if codes][: _COLUMNS_PAIRED if spare else 0]
    for pair in combinations([_unbent(code) for code in paired], 2):
        if not any({*pair} == {*term} for term in recipe.terms):
            yield _added(recipe, pair)


def robust_errors(
    recipe: Recipe, findings: tuple[Finding, ...], arrangement: Arrangement, scope: Scope
) -> Iterator[Recipe]:
    if any("cov_kwds" in keyword for keyword in recipe.fitting):
        return
    groups, time = arrangement.groups, arrangement.time
    if all(finding.pattern != DEPENDENCE for finding in findings):
        kind = "HC3" if recipe.maker in LEAST_SQUARES else "HC0"
        step, fitting = f"{kind} standard errors", [f'cov_type="{kind}"']
    elif groups is not None and len(groups) == len(scope.complete):
        scope.names["own_groups"] = groups
        code = labels_code(groups, scope) or "own_groups"
        step = f"standard errors clustered by {arrangement.groups_name}"
        fitting = ['cov_type="cluster"', f'cov_kwds={{"groups": {code}}}']
    elif time is not None and (np.diff(time) > 0).all():
        lags = round(1.3 * len(time) ** 0.5)  # Lazarus et al. (2018)
        step = f"HAC standard errors with {lags} lags"
        fitting = ['cov_type="HAC"', f'cov_kwds={{"maxlags": {lags}}}']
    else:
        return
    kept = [keyword for keyword in recipe.fitting if keyword == "use_t=True"]
    earlier = tuple(step for step in recipe.steps if "standard errors" not in step)
    yield replace(recipe, steps=earlier).edited(step, fitting=(*fitting, *kept))


def _is_weighted(recipe: Recipe) -> bool:
    return any("weights" in keyword.partition("=")[0] for keyword in recipe.by_row)


def _labels_rows(values: Floats, errors: Floats) -> bool:
    """Whether whole numbers are codes: the errors differ between neighbouring values by far more
    than within one, as no curve would make them."""
    if np.isnan(values).any() or not is_whole(values, 1):
        return False
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    means, spare = np.bincount(codes, errors) / sizes, len(values) - len(sizes)
    if len(sizes) < 3 or not spare:
        return False
    within = np.square(errors - means[codes]).sum() / spare
    noise = within * (1 / sizes[2:] + 4 / sizes[1:-1] + 1 / sizes[:-2])
    return bool(np.mean(np.square(np.diff(means, 2)) / noise) > 1 + 4 / np.sqrt(len(sizes)))


def _best_cut(values: Floats, errors: Floats) -> str | None:
    """Where a step would explain most, beside a line; in as few digits as will do."""
    order, n = np.argsort(values), len(values)
    x, below = np.nan_to_num(values[order] - np.nanmean(values)), np.arange(1, n)
    left = below * (1 - below / n) - np.cumsum(x)[:-1] ** 2 / (x @ x)
    sums = np.cumsum(errors[order] - errors.mean() - x * (x @ errors[order]) / (x @ x))[:-1]
    is_cut = (np.diff(values[order]) > 0) & (np.minimum(below, n - below) >= n // 20)
    explained = sums**2 / left.clip(1e-9) * is_cut
    k = int(explained.argmax())
    if not explained[k] > _SURE_STEP**2 * errors.var():
        return None
    low, high = values[order[k]], values[order[k + 1]]
    cuts = (number((low + high) / 2, digits).replace(",", "") for digits in range(1, 16))
    return next((cut for cut in cuts if low <= float(cut) < high), repr(float(low)))


def _curves(
    recipe: Recipe, plain: str, codes: list[str], values: Floats, spare: int
) -> Iterator[Recipe]:
    if codes == [plain] and values.min() >= 0:
        yield _swapped(recipe, plain, f"np.log{'' if values.min() else '1p'}({plain})")
    if len(codes) != 1 or re.match(r"(bs|cc|te|C)\(|I\(.*([<>]|[=!]=)", code := codes[0]):
        return
    if spline := _SPLINE.fullmatch(code):
        inner, df = spline[1], 2 * int(spline[2])
    elif code.startswith("cr(") or not spare:
        return
    else:
        inner, df = code, _SPLINE_DF
        yield _added(recipe, (f"I({code} ** 2)",))
    if df <= min(spare + 1, _MOST_SPLINE_DF):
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
    return recipe.edited(f"a term {':'.join(term)}", terms=(*recipe.terms, term))


def _swapped(recipe: Recipe, old: str, new: str, *, alone: bool = False) -> Recipe:
    """With `alone`, products keep the old factor."""
    swapped = tuple(
        term if alone and len(term) > 1 else tuple(new if code == old else code for code in term)
        for term in recipe.terms
    )
    if spline := _SPLINE.fullmatch(old):  # a wider spline is still one edit
        recipe = replace(recipe, steps=tuple(s for s in recipe.steps if not s.startswith(old)))
        old = spline[1]
    return recipe.edited(f"{new} in place of {old}", terms=swapped)
