"""A result as text: the failure message, and the summary that `print` gives."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from pytest_autovi.facts import Fact
from pytest_autovi.patterns import (
    BROKEN_INPUT,
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    INPUT_SHIFT,
    INTERACTION,
    NON_NORMALITY,
    OUTLIERS,
)
from pytest_autovi.reports.text_plot import text_plots
from pytest_autovi.reports.words import METRIC_NAMES, where
from pytest_autovi.result import Change, Result
from pytest_autovi.wording import counted, inert, number, percent, printable, signed_percent

if TYPE_CHECKING:
    from pytest_autovi.fixes.search import Fix

_LONGEST_NOTE = 2000
_NIGHTS, _TRACK = 30, 40
_QUANTILES = (0.25, 0.5, 0.75, 0.8, 0.9, 0.95, 0.99)
_ACCEPTING = {
    NON_NORMALITY: "errors that aren't normal",
    HETEROSKEDASTICITY: "unequal spread",
    DISPERSION: "the overall spread",
    OUTLIERS: "such rows",
    INTERACTION: "interactions",
    DEPENDENCE: "dependent rows",
}


def verdict(result: Result) -> str:
    first = result.findings[0].pattern if result.findings else None
    if first in (BROKEN_INPUT, INPUT_SHIFT) or result.metrics is None:
        state = {BROKEN_INPUT: "are broken", INPUT_SHIFT: "have moved from the baseline"}
        unchecked = "; errors weren't checked" if result.metrics is None else ""
        return f"Inputs {state.get(first or '', 'are sound')}{unchecked}"
    if result.kind == "drift":
        return (
            "Errors are as the baseline allows"
            if result
            else "Errors have drifted from the baseline"
        )
    if change := result.change:
        if not result.passed:
            part = "" if change.share > change.margin else " in part"
            return f"The model is worse than its baseline{part}"
        if change.share <= 1e-5:  # the baseline's figure has six digits
            return "The model is no worse than its baseline"
        if change.share <= change.margin:
            return "The model is within the margin of its baseline"
        return "The model lost more than the margin, but not clearly enough to fail"
    if result.passed and result.severity:
        return f"Passed, with a {result.severity} departure"
    return f"Residuals are {'' if result else 'not '}consistent with the model"


def headline(result: Result) -> str:
    subject = f"{verdict(result)} ({printable(result.model)}, {counted(result.n, 'row')})"
    if not result.null_vss or (result.findings and result.findings[0].pattern == BROKEN_INPUT):
        return subject
    return f"{subject}: p = {number(result.p_value, 2)}, alpha = {number(result.alpha)}"


def metric_change(change: Change) -> str:
    interval = f"{signed_percent(change.low)} to {signed_percent(change.high)}"
    moved = f"{number(change.old, 4)} -> {number(change.new, 4)}"
    return f"{METRIC_NAMES[change.metric]} {moved}, {signed_percent(change.share)} ({interval})"


def worst_segment(change: Change) -> str:
    if change.worst is None:
        return "none got worse"
    place = where(change.worst.region).removeprefix("where ")
    return f"{place}: {number(change.worst.old)} -> {number(change.worst.new)}"


def figures(result: Result) -> list[str]:
    """What a reviewer looks for first."""
    if change := result.change:
        how = f"margin {percent(change.margin)}" + (", paired" if change.paired else "")
        return [f"{metric_change(change)}; {how}", f"Worst segment: {worst_segment(change)}"]
    return []


def ways_out(result: Result, *, in_python: bool = True) -> list[str]:
    """Mend the model, allow the pattern, or hold the model to a baseline."""
    if result.passed:
        return []
    advice = list(dict.fromkeys(finding.advice for finding in result.findings))
    untested = [f"Try: {advice[0]}.", *(f"Then: {more}." for more in advice[1:3])]
    lines = [] if result.fix else untested
    if not in_python:
        return lines
    if broken := [printable(f.view) for f in result.findings if f.pattern == BROKEN_INPUT]:
        lines.append(f"If that is expected: exempt={broken!r}.")
    if result.kind == "residuals":
        if patterns := [p for p in _ACCEPTING if any(f.pattern == p for f in result.findings)]:
            quoted = ", ".join(f'"{pattern}"' for pattern in patterns)
            *others, last = (_ACCEPTING[pattern] for pattern in patterns)
            what = f"{', '.join(others)} and {last}" if others else last
            lines.append(
                f"To accept {what}: allow={quoted if len(patterns) == 1 else f'[{quoted}]'}."
            )
        lines.append(
            "To fail only if it gets worse, hold it to a baseline: assert_residuals_no_worse."
        )
    return lines


def fix_lines(fix: "Fix") -> list[str]:
    steps = "; ".join(printable(step, 200) for step in fix.steps)
    return [
        f"A tested fix: {steps}. This passes (p = {number(fix.result.p_value, 2)}):",
        "",
        *(f"    {line}".rstrip() for line in fix.code.split("\n")),
        "",
        "It was chosen on these same rows, so confirm it on new ones.",
    ]


def message(result: Result) -> str:
    """What a CI log shows."""
    return _joined(result, [] if result.passed else text_plots(result.sketch))


def annotation(result: Result) -> str:
    """The message for a proportional font, which a text plot doesn't survive."""
    return _joined(result, [])


def summary(result: Result) -> str:
    """The summary of the papers, with the findings."""
    return _joined(result, scores(result).splitlines())


def scores(result: Result) -> str:
    if not result.null_vss:
        return ""
    lines = [
        f"Observed visual signal strength: {result.vss:.3f} against {printable(result.view)} "
        f"(p = {number(result.p_value, 3)}, MVI = {result.mvi:.1f})",
        *_distribution("Null", result.null_vss, ""),
    ]
    if result.boot_p_value is not None and result.boot_fail_share is not None:
        more = f" (p = {number(result.boot_p_value)}); {percent(result.boot_fail_share)} would fail"
        lines += _distribution("Bootstrap", result.boot_vss, more)
        lines.append(f"Likelihood ratio, bootstrap to null: {ratio(result)}")
    return "\n".join(lines)


def trend_lines(history: Fact) -> list[str]:
    """The last nights, each with its RMSE (o) against the baseline's band ([ ])."""
    nights = list(zip(history.labels, history.verdicts, history.rmse, history.bands, strict=True))[
        -_NIGHTS:
    ]
    top = max(max(rmse or 0, band[2] if band else 0) for _, _, rmse, band in nights) or 1
    lines = []
    for label, verdict, rmse, band in nights:
        track = [" "] * (_TRACK + 1)
        if band:
            low, high = (round(band[k] / top * _TRACK) for k in (0, 2))
            track[low : high + 1] = "[" + "-" * (high - low - 1) + "]" if high > low else "|"
        if rmse is not None:
            track[round(rmse / top * _TRACK)] = "o"
        figure = "" if rmse is None else number(rmse, 4)
        lines.append(f"{printable(label, 20):<12} {''.join(track)} {figure:>9}  {verdict}")
    return [
        f"{'night':<12} {'RMSE (o) and the baseline band [ ]':<{_TRACK + 1}} {'RMSE':>9}",
        *map(inert, lines),
    ]


def ratio(result: Result) -> str:
    value = result.likelihood_ratio or 0.0
    return "over a million" if value > 1e6 else number(value)


def _joined(result: Result, middle: list[str]) -> str:
    # One line each: a wrapped line could begin with a user's text, which CI might run.
    notes = [f"Note: {textwrap.shorten(note, _LONGEST_NOTE)}" for note in result.notes]
    fix = fix_lines(result.fix) if result.fix else []
    blocks = [
        [headline(result), *figures(result)],
        _findings(result),
        middle,
        fix,
        ways_out(result) + notes,
    ]
    return inert("\n\n".join("\n".join(block) for block in blocks if block))


def _distribution(name: str, scores: tuple[float, ...], more: str) -> list[str]:
    return [
        f"{name} visual signal strength, {counted(len(scores), 'draw')}: mean "
        f"{np.mean(scores):.3f}{more}",
        "  quantiles" + "".join(f"{q:>7.0%}" for q in _QUANTILES),
        "           " + "".join(f"{v:>7.3f}" for v in np.quantile(scores, _QUANTILES)),
    ]


def _findings(result: Result) -> list[str]:
    rows = [(f.severity, f.pattern, f.title[len(f.pattern) + 1 :]) for f in result.findings]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "  ".join(filter(None, [*map(str.ljust, row, widths), finding.description]))
        for row, finding in zip(rows, result.findings, strict=True)
    ]
