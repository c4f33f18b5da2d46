"""Every sentence of a finding, a piece of advice or a note. Each `Fact` has one here, by its code.

Templates name the fact's data. After a colon, `n` is a number, `%` a share, `name` a user's text,
`rows` a count of rows, `at` positions, `where` a region and `gap` a `Gap`.
"""

import math
from collections.abc import Callable
from string import Formatter
from typing import Any

import numpy as np

from pytest_autovi.data.columns import FITTED
from pytest_autovi.facts import Fact, Gap, Region
from pytest_autovi.wording import counted, listed, number, percent, printable, signed_percent
from pytest_autovi.words.comparisons import COMPARISON_WORDING

METRIC_NAMES = {"rmse": "RMSE", "mae": "MAE", "wape": "WAPE", "log_loss": "log loss"}
METRIC_NAMES |= {"deviance": "deviance", "pinball": "pinball loss", "mape": "MAPE"}
METRIC_NAMES |= {"brier": "Brier score", "custom": "mean loss", "coverage": "coverage, in %"}
METRIC_NAMES |= {"interval_score": "interval score"}


def say(fact: Fact) -> str:
    wording = WORDING[fact.code]
    return _Words().format(wording if isinstance(wording, str) else wording(fact), **fact.data)


def column(name: str) -> str:
    return "the prediction" if name == FITTED else printable(name, 40)


def value_label(value: float, resolution: float = 0.0, *, is_date: bool = False) -> str:
    """One value of a column, to within about `resolution`."""
    if is_date:
        unit: Any = "D" if resolution == 0 or resolution >= 0.005 else "m"
        return str(np.datetime_as_string(np.datetime64(round(value * 86_400), "s"), unit))
    digits = math.ceil(math.log10(max(abs(value) / resolution, 1))) if resolution else 7
    return number(value, min(max(digits, 2), 15))


def extent(region: Region) -> str:
    """A region, without its view's name."""
    if region.is_missing:
        return "missing"
    if region.is_rare:
        return "a rare level"
    if region.level is not None:
        return printable(region.level, 30)
    low, high = (
        None if end is None else value_label(end, region.resolution, is_date=region.is_date)
        for end in (region.low, region.high)
    )
    if low is None or high is None:
        return "known" if low == high else f"over {low}" if high is None else f"up to {high}"
    return low if low == high else f"{low} to {high}"


def where(region: Region | None) -> str:
    if region is None:
        return "on average"
    also = where(region.within).replace("where", " and", 1) if region.within else ""
    return f"where {column(region.view)} is {extent(region)}{also}"


def _gap(gap: Gap, *, short: bool = False) -> str:
    """`short` leaves out the subject, for a second gap in one sentence."""
    place = where(gap.region)
    if gap.measure == "coverage":
        covered, asked = (f"{100 * (1 - share):.3g}%" for share in (gap.observed, gap.predicted))
        place = place if gap.region else "overall"
        return (
            f"{covered} {place}"
            if short
            else f"the {asked} quantile covers {covered} of outcomes {place}"
        )
    if gap.measure == "residual":
        return (
            f"{'' if short else 'residuals average '}{number(gap.size)} "
            f"{place if gap.region else 'overall'}"
        )
    off = f"{number(abs(gap.size))} too {'low' if gap.size > 0 else 'high'} {place}"
    if gap.measure == "rate":
        off += f" (a mean of {number(gap.observed)} against a predicted {number(gap.predicted)})"
    return off if short else f"predictions are {off}"


def _positions(rows: tuple[int, ...]) -> str:
    return f"position{'s' if len(rows) > 1 else ''} {listed(rows, 8)}"


_FORMATS: dict[str, Callable[[Any], str]] = {
    "n": number,
    "+n": lambda value: "+" * (value > 0) + number(value),
    "2": lambda value: number(value, 2),
    "%": percent,
    "+%": signed_percent,
    "name": column,
    "names": listed,
    "rows": lambda count: counted(count, "row"),
    "at": _positions,
    "where": where,
    "extent": extent,
    "extents": lambda regions: ", ".join(map(extent, regions)),
    "few": lambda names: listed(names, 5),
    "text": lambda text: printable(text, 300),
    "gap": _gap,
    "and": lambda gap: _gap(gap, short=True),
    "say": say,
    "metric": METRIC_NAMES.__getitem__,
}


class _Words(Formatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        return (
            _FORMATS[format_spec](value) if format_spec in _FORMATS else format(value, format_spec)
        )


def _spread(fact: Fact) -> str:
    times = "" if not fact.narrow else f" about {number(fact.wide / fact.narrow, 2)}x"
    change = f"grows{times} from {fact.way}" if fact.way else f"varies{times}"
    return (
        f"spread {change}: the typical {{unit}} is {{narrow:2}} {{narrowest:where}}, and "
        f"{{wide:2}} {{widest:where}}"
    )


def _outliers(fact: Fact) -> str:
    some = "1 outlier" if fact.count == 1 else "{count:,} outliers"
    first = ", the largest" if fact.count > len(fact.rows) else ""
    text = (
        f"{some}{first} at {{rows:at}}; {'it' if fact.count == 1 else 'the first'} is {{sds:2}} "
        "SDs from the other rows' fit"
    )
    if fact.moved and number(fact.moved[1]) != number(fact.moved[2]):
        without = "it" if fact.count == 1 else "them"
        text += (
            f". Without {without}, the coefficient of {{moved[0]:name}} goes from "
            f"{{moved[1]:n}} to {{moved[2]:n}}"
        )
    return text


def _power(fact: Fact) -> str:
    forms = {-1.0: "1 / {}", 0.0: "log({})", 0.5: "sqrt({})"}
    return forms[fact.power].format("{target:name}" if fact.target else "y") + " as the outcome"


def _for_dependence(fact: Fact) -> str:
    if fact.held_out:
        how = {
            "serial": "the last error or outcome at lag {lag}",
            "neighbours": "the location",
            "tiles": "the location",
        }
        return f"giving the model {how.get(fact.kind, '{name:name}')} as a feature"
    if not fact.is_normal and fact.kind not in ("neighbours", "tiles"):
        return (
            "cov_type='HAC'"
            if fact.kind == "serial"
            else "GEE by {name:name}, or cov_type='cluster'"
        )
    if fact.kind == "serial":
        term = "an AR term" if fact.lag == 1 else "an AR or seasonal term at lag {lag}"
        return f"{term} (SARIMAX or AutoReg), or cov_type='HAC'"
    if fact.kind in ("neighbours", "tiles"):
        return "a smooth term in the coordinates, or standard errors clustered by area"
    effects = (
        "a random intercept and a random slope for {slope:name}"
        if fact.slope
        else "a random intercept"
    )
    return f"{effects} by {{name:name}} (MixedLM), or cov_type='cluster'"


def _wider_family(fact: Fact) -> str:
    return {
        "poisson": "a negative binomial family, or an exposure or predictor that is missing",
        "negative binomial": "a larger alpha, or NegativeBinomial, which estimates it",
        "binomial": "a quasi-binomial fit, with scale='X2'",
        "zero-modified": "negative binomial counts, in place of Poisson ones",
    }.get(fact.family, "a model with more spread")


_EFFECTS: dict[str, str | Callable[[Fact], str]] = {
    "offset": "{gap:gap}",
    "local": "{gap:gap}",
    "slope": "errors {way} steadily: {high:gap}, and {low:and}",
    "bend": "errors bend {way} at both ends: {high:gap}, and {low:and}",
    "curve": "errors follow a curve: {high:gap}, and {low:and}",
    "interaction": "the effect of {first:name} depends on {second:name}: where {first:name} is "
    "{end:extent} rather than {start:extent}, the mean error differs by {rises[0][1]:+n} if "
    "{second:name} is {rises[0][0]:extent}, but by {rises[1][1]:+n} if it is {rises[1][0]:extent}",
    "vague_interaction": "the effect of {first:name} depends on {second:name}",
    "spread": _spread,
    "outliers": _outliers,
    "skew": "residuals are skewed to the {way}: the outer 2.5% start {above:2} above the median, "
    "and {below:2} below it",
    "heavy_tails": "heavy tails: {share:%} of residuals are over {reach:2} from the median, where "
    "a normal with the same quartiles has 1%",
    "flat": "residuals are flat or two-humped: {share:%} lie where a normal has its middle 50%",
    "lumpy": "the residuals' shape isn't normal, though neither skewed nor heavy-tailed",
    "piled": "{share:%} of outcomes are exactly {value:n}, which normal errors can't give",
    "dispersion": lambda f: (
        f"{'over' if f.sd > 1 else 'under'}dispersion: the normal scores have "
        "an SD of {sd:2}, not 1"
    ),
    "overdispersion": "overdispersion: the variance is {ratio:2}x what the model says",
    "excess_zeros": "excess zeros: {zeros:,} zeros, where the model expects {expected:,.0f}",
    "serial": "residuals have a serial correlation of {correlation:.2f} at lag {lag}",
    "clustered": "residuals that share a {name:name} have a correlation of {correlation:2} "
    "({count:,} groups)",
    "far_group": "one group is far from the others: its {count:rows}, at {rows:at}, have a "
    "mean error of {error:+n}",
    "slopes": "the slope of {name:name} differs by {groups:name}: in 8 groups of 10 the residuals' "
    "own slope is {low:2} to {high:2}",
    "spatial": "neighbouring residuals have a correlation of {correlation:.2f} (Moran's I)",
    "unexplained": "the plot stands out, but no single cause fits it; {guess} comes closest",
}

_REMEDIES: dict[str, str | Callable[[Fact], str]] = {
    "add_intercept": "an intercept",
    "recalibrate": "recalibrating or retraining the model",
    "add_column": "adding {name:name} to the model",
    "follow_column": "a model that follows {name:name} more closely",
    "follow_both": "a model in which {first:name} and {second:name} can interact",
    "square": "a squared or spline term for {name:name}",
    "spline": "a spline term for {name:name}",
    "wider_spline": "more degrees of freedom in the spline of {name:name}",
    "product": "a term for {first:name}:{second:name}",
    "more_terms": "a squared term, an interaction, or a column that is missing",
    "other_link": "another link, a squared term, or an interaction",
    "transform": _power,
    "weigh": lambda f: (
        f"{'' if f.power is None else _power(f) + ', '}weights (WLS), or cov_type='HC3'"
    ),
    "any_transform": "a transform of the outcome, such as its log",
    "other_variance": "other weights, or another family",
    "other_family": "another family, or none if only the mean matters",
    "robust_inference": "cov_type='HC3', whose standard errors don't rest on normality",
    "missing_category": "a category that is missing from the model",
    "logit": "a logistic regression",
    "count_model": "a negative binomial, zero-inflated or hurdle model",
    "tweedie_model": "a Tweedie GLM, which has zeros of its own",
    "wider_family": _wider_family,
    "narrower_family": "a model with less spread, such as a quasi-likelihood fit (scale='X2')",
    "zero_model": "a zero-inflated or hurdle model",
    "look_at_rows": "a look at those rows, which may be errors in the data",
    "for_dependence": _for_dependence,
}

_NOTES: dict[str, str | Callable[[Fact], str]] = {
    "dropped": "Dropped {count:rows} with missing values.",
    "crossed": lambda f: (
        "Quantiles cross in {count:rows}"
        + (", such as at {rows:at}" if f.rows else "")
        + ": a lower one lies above a higher one. Sorting each row's would mend that."
    ),
    "of_output": "For {name:name}: {note:say}",
    "zero_weights": "Left out {count:rows} of zero weight.",
    "identifiers": "Not viewed, as they look like identifiers: {names:names}.",
    "few_rows": "Few rows ({count}), so little power: only a gross fault would show.",
    "few_events": "Few events ({count}), too few to tell much: only a gross fault would show.",
    "only_shape": "No view varies, so only the shape of the residuals was checked.",
    "lone_rows": lambda f: (
        (
            "The row at {rows:at} decides"
            if f.count == 1
            else "{count:,} rows, at {rows:at}, each decide"
        )
        + " a coefficient alone (leverage near 1). No other row can contradict that, "
        "so it is unchecked."
    ),
    "robust_errors": "The fit uses {kind} standard errors, which assume neither equal spread nor "
    "normality, so it is held to its mean.",
    "dependent_errors": "The fit's {kind} standard errors allow for dependent rows, so the nulls "
    "keep that dependence, and it is held to its mean.",
    "no_arrangement": "Dependence is allowed, but without time=, groups= or coords= the nulls take "
    "rows to be independent.",
    "sampling_weights": "Its weights are taken for sampling or class weights, so the fit is held "
    "to its weighted mean.",
    "quasi_likelihood": "The fit is quasi-likelihood, so overdispersion is allowed.",
    "variance_only": "The family gives only a variance function, so the fit is held to its mean.",
    "not_counts": "The outcomes aren't whole counts, so the model is held to its mean.",
    "no_family": (
        "With no family, these predictions are held to their mean, not to a spread or shape."
    ),
    "not_gated": lambda f: (
        "Not gated: strong {pattern}"
        + (" against {view:name}" if f.view else "")
        + " ({effect:say})."
    ),
    "allowed": lambda f: (
        "Allowed: {patterns:names}."
        + (" That leaves mainly the mean to be checked." if f.mean_only else "")
    ),
    "outliers_set_aside": "Set aside as outliers: {count:rows}, at {rows:at}.",
    "too_small_to_fail": "Significant but {finding.severity}, so it passes: {finding.title} "
    "({finding.description}).",
    "close_to_alpha": "Close to the line: p is near alpha, so a few rows could change the verdict.",
    "no_fix": "Small edits of the model were tried, and none passed, so there is no tested fix.",
    "lost_resamples": "{count} of the {total} bootstrap resamples couldn't be fitted.",
}

WORDING = _EFFECTS | _REMEDIES | _NOTES | COMPARISON_WORDING
