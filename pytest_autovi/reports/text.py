"""A result as text: the failure message, and the summary that `print` gives."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from pytest_autovi.facts import Fact
from pytest_autovi.findings import Change
from pytest_autovi.patterns import (
    BROKEN_INPUT,
    DEPENDENCE,
    DISPERSION,
    HETEROSKEDASTICITY,
    INPUT_SHIFT,
    INTERACTION,
    LASTING_LOSS,
    LEVEL_GONE,
    NON_NORMALITY,
    NON_PROPORTIONAL_HAZARDS,
    NON_PROPORTIONAL_ODDS,
    OUTLIERS,
    OVER_LIMIT,
)
from pytest_autovi.reports.text_plot import text_plots
from pytest_autovi.wording import (
    counted,
    give_or_take,
    inert,
    listed,
    number,
    percent,
    printable,
    signed_percent,
)
from pytest_autovi.words.sentences import METRIC_NAMES, column

if TYPE_CHECKING:
    from pytest_autovi.fixes.fix import Fix
    from pytest_autovi.result import Result

Interface = Literal["python", "command", "page"]

_LONGEST_NOTE = 2000
_NIGHTS, _TRACK = 30, 40
_QUANTILES = (0.25, 0.5, 0.75, 0.8, 0.9, 0.95, 0.99)
_SEGMENTS = 8
_RED_CHANGES = {
    LEVEL_GONE: "A level has vanished from the held-out rows",
    OVER_LIMIT: "A limit of yours is passed",
}
_RED_NIGHTS = {
    BROKEN_INPUT: "Inputs are broken",
    INPUT_SHIFT: "Inputs have moved from the baseline",
    LASTING_LOSS: "Errors have stayed above the baseline's",
    OVER_LIMIT: _RED_CHANGES[OVER_LIMIT],
}
_ACCEPTING = {
    NON_NORMALITY: "errors that aren't normal",
    HETEROSKEDASTICITY: "unequal spread",
    DISPERSION: "the overall spread",
    OUTLIERS: "such rows",
    INTERACTION: "interactions",
    DEPENDENCE: "dependent rows",
    NON_PROPORTIONAL_HAZARDS: "an average hazard ratio",
    NON_PROPORTIONAL_ODDS: "an average odds ratio",
}


def verdict(result: Result) -> str:
    if result.kind == "drift":
        return _of_a_night(result)
    if result.change:
        return _of_a_change(result, result.change)
    if result.focus:
        spoils = "No fault was found to spoil" if result else "A fault spoils"
        return f"{spoils} the estimate of {listed(result.focus, 5)}"
    if result.passed and result.severity:
        return f"Passed, with a {result.severity} departure"
    return f"Residuals are {'' if result else 'not '}consistent with the model"


def _of_a_night(result: Result) -> str:
    notes = {note.code: note for note in result.remarks}
    unchecked = "; errors weren't checked" if result.metrics is None else ""
    if result.findings:
        return (
            _RED_NIGHTS.get(result.findings[0].pattern, "Errors have drifted from the baseline")
            + unchecked
        )
    errors = "Errors are as the baseline allows" + (" so far" if "labels_late" in notes else "")
    if (outside := notes.get("outside_range")) and outside.is_many:
        share, name = percent(outside.share), column(outside.name)
        left = f"{share} of rows have left the baseline's range of {name}"
        return (
            f"No input is broken, but {left}{unchecked}" if unchecked else f"{errors}, but {left}"
        )
    return f"Inputs are sound{unchecked}" if unchecked else errors


def _of_a_change(result: Result, change: Change) -> str:
    notes = {note.code for note in result.remarks}
    if result.findings:
        part = "" if change.share > change.margin else " in part"
        worse = f"The model is worse than its baseline{part}"
        return _RED_CHANGES.get(result.findings[0].pattern, worse)
    if "updated" in notes:
        return "The model is accepted as its new baseline"
    if "too_good" in notes:
        return "Passed, but the gain is too good to be true, and likely a leak"
    if change.share > change.margin:
        said = "lost more than the margin, but not clearly enough to fail"
    elif change.share > 1e-5:  # the baseline's figure has six digits
        said = "is within the margin of its baseline"
    else:
        said = "shows no loss" if "rows_changed" in notes else "is no worse than its baseline"
    if "rows_changed" in notes:
        return f"The held-out rows have changed; on today's, the model {said}"
    return f"The model {said}"


def shown_p_value(result: Result) -> float | None:
    """Not where a check failed for a plain fact, which the errors' p-value would contradict."""
    if result.p_value is None or (result.findings and result.p_value > result.alpha):
        return None
    return result.p_value


def headline(result: Result) -> str:
    subject = f"{verdict(result)} ({printable(result.model)}, {counted(result.n, 'row')})"
    if (p_value := shown_p_value(result)) is None:
        return subject
    p = "p < 0.0001" if p_value < 1e-4 and result.vss is None else f"p = {number(p_value, 2)}"
    return f"{subject}: {p}, alpha = {number(result.alpha)}"


def metric_change(change: Change) -> str:
    interval = f"{signed_percent(change.low)} to {signed_percent(change.high)}"
    moved = f"{number(change.old, 4)} -> {number(change.new, 4)}"
    name = ("capped " if change.capped else "") + METRIC_NAMES[change.metric]
    return f"{name} {moved}, {signed_percent(change.share)} ({interval})"


def worst_segment(change: Change) -> str:
    if (worst := change.worst) is None:
        return "none got worse"
    name = "" if worst.metric == change.metric else f"{METRIC_NAMES[worst.metric]} "
    moved = f"{give_or_take(worst.old, worst.within)} -> {number(worst.new)}"
    return f"{worst.where.removeprefix('where ')}: {name}{moved}"


def figures(result: Result) -> list[str]:
    """What a reviewer looks for first."""
    if change := result.change:
        how = f"margin {percent(change.margin)}" + (", paired" if change.paired else "")
        worst = [f"Worst segment: {worst_segment(change)}"] if result.segments else []
        output = f"{printable(result.output, 40)}: " if result.output else ""
        return [f"{output}{metric_change(change)}; {how}", *worst, *_outputs(result)]
    own = joint_metric(result)
    return [*([own] if own else []), *_outputs(result)]


def joint_metric(result: Result) -> str:
    """Of several columns together, in a residual check."""
    metrics = result.metrics if result.metrics and result.outputs else {}
    if metrics is result.outputs.get(result.output or "", result).metrics:
        return ""
    names = (name for name in ("interval_score", "pinball", "log_loss") if name in metrics)
    text = "".join(f"{METRIC_NAMES[name]} {number(metrics[name], 4)}" for name in names)
    if "coverage" in metrics:
        between = " between the outer quantiles" if len(result.outputs) > 2 else ""
        text += f", coverage {100 * metrics['coverage']:.3g}%{between}"
    return text[:1].upper() + text[1:]


def _outputs(result: Result) -> list[str]:
    if not result.outputs:
        return []
    failed = [name for name, own in result.outputs.items() if not own.passed]
    which = f" Failed: {listed(failed, 8)}." if failed else ""
    shown = printable(result.output or "", 40)
    return [f"Its columns share alpha.{which} Shown: {shown}"]


def segment_table(result: Result) -> list[tuple[str, ...]]:
    """Its head, and the segments that got worse by most."""
    worse = [
        s for s in result.segments[:_SEGMENTS] if not s.passed or s.new > 1.001 * (s.old + s.within)
    ]
    capped = "capped " if result.change and result.change.capped else ""
    rows = [
        (
            s.where.removeprefix("where "),
            f"{s.rows:,}",
            capped + METRIC_NAMES[s.metric],
            give_or_take(s.old, s.within),
            number(s.new),
            s.verdict,
        )
        for s in worse
    ]
    return [("segment", "rows", "metric", "baseline", "today", "verdict"), *rows] if rows else []


def ways_out(result: Result, interface: Interface = "python") -> list[str]:
    """Mend the model, allow the pattern, or hold the model to a baseline."""
    if result.passed:
        return []
    advice = list(dict.fromkeys(finding.advice for finding in result.findings))
    untested = [f"Try: {advice[0]}.", *(f"Then: {more}." for more in advice[1:3])]
    lines = [] if result.fix else untested
    if interface == "page":
        return lines
    is_python = interface == "python"
    if broken := [printable(f.view) for f in result.findings if f.pattern == BROKEN_INPUT]:
        how = f"exempt={broken!r}" if is_python else f"--exempt {shlex.quote(','.join(broken))}"
        lines.append(f"If that is expected: {how}.")
    if result.kind == "no-worse" and result.findings[0].pattern != OVER_LIMIT:
        update = "pytest --autovi-update, or " if is_python else ""
        lines.append(f"To make it again: {update}autovi baseline --force.")
    if result.kind == "residuals":
        if patterns := [p for p in _ACCEPTING if any(f.pattern == p for f in result.findings)]:
            quoted = ", ".join(f'"{pattern}"' for pattern in patterns)
            how = f"allow={quoted if len(patterns) == 1 else f'[{quoted}]'}"
            *others, last = (_ACCEPTING[pattern] for pattern in patterns)
            what = f"{', '.join(others)} and {last}" if others else last
            how = how if is_python else f"--allow {shlex.quote(','.join(patterns))}"
            lines.append(f"To accept {what}: {how}.")
        how = "assert_residuals_no_worse" if is_python else "autovi baseline, then autovi no-worse"
        if result.metrics:
            lines.append(f"To fail only if it gets worse, hold it to a baseline: {how}.")
    return lines


def fix_lines(fix: Fix) -> list[str]:
    steps, p = (
        "; ".join(printable(step, 200) for step in fix.steps),
        number(fix.result.p_value or 1, 2),
    )
    passes = f"This passes (p = {p})"
    if fix.result.severity:
        passes = f"What is left is significant (p = {p}), but too {fix.result.severity} to fail"
    how = [f"    {line}".rstrip() for line in fix.code.split("\n")]
    if not fix.code:
        how = [
            f"    Make those changes in your own call. Its formula: {printable(fix.formula, 2000)}"
        ]

    def figure(value: float | None, error: float | None) -> str:
        return (
            "no one coefficient" if value is None else f"{number(value)} ({number(error or 0, 2)})"
        )

    rows = [
        (
            printable(c.term, 40),
            figure(c.before, c.before_error),
            figure(c.after, c.after_error)
            + ("" if c.new_term in (None, c.term) else f", of {printable(c.new_term, 50)}"),
        )
        for c in fix.coefficients
    ]
    table = _aligned([("coefficient (SE)", "before", "after"), *rows]) if rows else []
    return [
        f"A tested fix: {steps}. {passes}:",
        "",
        *how,
        "",
        *(f"  {line}" for line in table),
        *[""][: len(table)],
        *(printable(caution, 400) for caution in fix.cautions),
        f"It was chosen on these same {fix.result.n:,} rows, so confirm it on new ones.",
    ]


def message(result: Result, interface: Interface = "python") -> str:
    """What a CI log shows."""
    return _joined(
        result, [] if result.passed else text_plots(result.plot_data) + _segments(result), interface
    )


def annotation(result: Result) -> str:
    """The message for a proportional font, which a text plot doesn't survive."""
    return _joined(result, [])


def summary(result: Result, interface: Interface = "python") -> str:
    """The summary of the papers, with the findings."""
    return _joined(
        result, scores(result).splitlines() + ([] if result else _segments(result)), interface
    )


def scores(result: Result) -> str:
    if result.vss is None or result.p_value is None:
        return ""
    decisive = result.plot_data.decisive
    p = "" if decisive else f"p = {number(result.p_value, 3)}, "
    lines = [
        f"Observed visual signal strength: {result.vss:.3f} against {printable(result.view)} "
        f"({p}MVI = {result.mvi:.1f})",
        *_distribution("Null", result.null_vss, ""),
    ]
    if decisive:
        lines.append(
            f"That plot didn't decide: {decisive.name} did, with {decisive.scores[0]:.1f} "
            f"against {decisive.to_beat:.1f} to beat (p = {number(result.p_value, 3)})"
        )
    if result.boot_p_value is not None and result.boot_fail_share is not None:
        more = f" (p = {number(result.boot_p_value)}); {percent(result.boot_fail_share)} would fail"
        lines += _distribution("Bootstrap", result.boot_vss, more)
        lines.append(f"Likelihood ratio, bootstrap to null: {ratio(result)}")
    return "\n".join(lines)


def trend_lines(history: Fact) -> list[str]:
    """The last nights, each with its RMSE (o) against the baseline's band ([ ])."""
    said = [
        ": ".join(filter(None, pair))
        for pair in zip(history.verdicts, history.findings, strict=True)
    ]
    nights = list(zip(history.labels, said, history.values, history.bands, strict=True))[-_NIGHTS:]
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
        lines.append(
            f"{printable(label, 20):<12} {''.join(track)} {figure:>9}  {printable(verdict, 80)}"
        )
    name = METRIC_NAMES[history.metric]
    return [
        f"{'night':<12} {f'{name} (o) and the baseline band [ ]':<{_TRACK + 1}} {name:>9}",
        *map(inert, lines),
    ]


def ratio(result: Result) -> str:
    value = result.likelihood_ratio or 0.0
    return "over a million" if value > 1e6 else number(value)


def _joined(result: Result, middle: list[str], interface: Interface = "python") -> str:
    # One line each: a wrapped line could begin with a user's text, which CI might run.
    notes = [f"Note: {textwrap.shorten(note, _LONGEST_NOTE)}" for note in result.notes]
    fix = fix_lines(result.fix) if result.fix else []
    blocks = [
        [headline(result), *figures(result)],
        _findings(result),
        middle,
        fix,
        ways_out(result, interface) + notes,
    ]
    return inert("\n\n".join("\n".join(block) for block in blocks if block))


def _distribution(name: str, scores: tuple[float, ...], more: str) -> list[str]:
    return [
        f"{name} visual signal strength, {counted(len(scores), 'draw')}: mean "
        f"{np.mean(scores):.3f}{more}",
        "  quantiles" + "".join(f"{q:>7.0%}" for q in _QUANTILES),
        "           " + "".join(f"{v:>7.3f}" for v in np.quantile(scores, _QUANTILES)),
    ]


def _segments(result: Result) -> list[str]:
    return _aligned(segment_table(result) if any(not s.passed for s in result.segments[:1]) else [])


def _aligned(rows: Sequence[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _findings(result: Result) -> list[str]:
    rows = [(f.severity, f.pattern, f.title[len(f.pattern) + 1 :]) for f in result.findings]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, finding in zip(rows, result.findings, strict=True):
        start = "  " + "  ".join(filter(None, map(str.ljust, row, widths)))
        lines.append(f"{start}  {finding.description}")
        if finding.cost:
            lines.append(f"{'cost:':>{len(start)}}  {finding.cost}")
    return lines
