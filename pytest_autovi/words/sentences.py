"""A `Fact` as a sentence, and the templates of the notes.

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
    wording = fact.template or WORDING[fact.code]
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
    if gap.measure == "events":
        times = number(gap.observed / gap.predicted if gap.predicted else math.inf, 2)
        place = place if gap.region else "overall"
        return f"{times}x {place}" if short else f"events are {times}x as many as expected {place}"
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
    "own_arrangement": "Only the dependence that the fit declares was kept. To hold its standard "
    "errors to your time=, groups= or coords=, name a term in focus=.",
    "sampling_weights": "Its weights are taken for sampling or class weights, so the fit is held "
    "to its weighted mean.",
    "hazards": "Censoring is allowed for. The form of each covariate and the constancy of its "
    "effect were checked, but not the shape of the baseline hazard.",
    "instruments": "Its errors are held to the instruments and the exogenous columns. No check can "
    "show that an instrument is valid.",
    "given_effects": "Rows are judged given their groups' effects, so a fault in a column that is "
    "set by group may not show.",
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
    "out_of_focus": "Not shown to harm the focus: {finding.severity} {finding.title} "
    "({finding.description}).",
    "close_to_alpha": "Close to the line: p is near alpha, so a few rows could change the verdict.",
    "no_fix": "Small edits of the model were tried, and none passed, so there is no tested fix.",
    "lost_resamples": "{count} of the {total} bootstrap resamples couldn't be fitted.",
}

WORDING = _NOTES | COMPARISON_WORDING
