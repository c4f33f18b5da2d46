"""A result as text: the failure message, and the summary that `print` gives."""

import textwrap

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.lineup.result import Result
from pytest_autovi.options import ALLOWABLE, DISPERSION, HETEROSKEDASTICITY, NON_NORMALITY
from pytest_autovi.wording import counted, number, percent, printable

_WIDTH, _HEIGHT = 36, 11
_INK = " .:+#"
_LINE = 100
_QUANTILES = (0.25, 0.5, 0.75, 0.8, 0.9, 0.95, 0.99)

# By kind of check: passed, failed.
_HEADLINES = {
    "residuals": (
        "Residuals are consistent with the model",
        "Residuals are not consistent with the model",
    ),
    "drift": ("Errors have not drifted from the baseline", "Errors have drifted from the baseline"),
    "no-worse": ("The model is no worse than its baseline", "The model is worse than its baseline"),
}
_ACCEPTING = {
    HETEROSKEDASTICITY: "unequal spread",
    NON_NORMALITY: "errors that aren't normal",
    DISPERSION: "the overall spread",
}


def verdict(result: Result) -> str:
    if result.passed and result.severity:
        return f"Passed, with a {result.severity} departure"
    if not result.passed and result.findings[0].pattern == "input shift":
        return "Inputs have moved from the baseline"
    return _HEADLINES[result.kind][not result.passed]


def headline(result: Result) -> str:
    return (
        f"{verdict(result)} ({printable(result.model)}, {counted(result.n, 'row')}): "
        f"p = {number(result.p_value, 2)}, alpha = {number(result.alpha)}"
    )


def ways_out(result: Result) -> list[str]:
    """Mend the model, allow the pattern, or hold the model to a baseline."""
    if result.passed:
        return []
    advice = list(dict.fromkeys(finding.advice for finding in result.findings))
    lines = [f"Try: {advice[0]}.", *(f"Then: {more}." for more in advice[1:3])]
    if result.kind == "residuals":
        if patterns := [p for p in ALLOWABLE if any(f.pattern == p for f in result.findings)]:
            quoted = ", ".join(f'"{pattern}"' for pattern in patterns)
            what = " and ".join(_ACCEPTING[pattern] for pattern in patterns)
            lines.append(
                f"To accept {what}: allow={quoted if len(patterns) == 1 else f'[{quoted}]'}."
            )
        lines.append(
            "To fail only if it gets worse, hold it to a baseline: assert_residuals_no_worse."
        )
    return lines


def message(result: Result) -> str:
    """What a CI log shows."""
    plot = [] if result.passed else _text_plots(result)
    blocks = [[headline(result)], _findings(result), plot, ways_out(result) + _notes(result)]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def summary(result: Result) -> str:
    """The summary of the papers, with the findings."""
    scores = [
        f"Observed visual signal strength: {result.vss:.3f} against {printable(result.view)} "
        f"(p = {number(result.p_value, 3)}, MVI = {result.mvi:.1f})",
        *_distribution("Null", result.null_vss, ""),
    ]
    if result.boot_vss:
        assert result.boot_p_value is not None
        assert result.boot_fail_share is not None
        more = f" (p = {number(result.boot_p_value)}); {percent(result.boot_fail_share)} would fail"
        scores += _distribution("Bootstrap", result.boot_vss, more)
        scores.append(f"Likelihood ratio, bootstrap to null: {ratio(result)}")
    blocks = [[headline(result)], _findings(result), scores, ways_out(result) + _notes(result)]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def ratio(result: Result) -> str:
    value = result.likelihood_ratio or 0.0
    return "over a million" if value > 1e6 else number(value)


def _distribution(name: str, scores: tuple[float, ...], more: str) -> list[str]:
    values = np.quantile(scores, _QUANTILES)
    return [
        f"{name} visual signal strength, {counted(len(scores), 'draw')}: mean "
        f"{np.mean(scores):.3f}{more}",
        "  quantiles" + "".join(f"{q:>7.0%}" for q in _QUANTILES),
        "           " + "".join(f"{v:>7.3f}" for v in values),
    ]


def _findings(result: Result) -> list[str]:
    rows = [(f.severity, f.pattern, f"against {printable(f.view, 40)}") for f in result.findings]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  " + "  ".join([*map(str.ljust, row, widths), finding.description])
        for row, finding in zip(rows, result.findings, strict=True)
    ]


def _notes(result: Result) -> list[str]:
    # One line each: a wrapped line could begin with a user's text, which CI might run.
    return [f"Note: {textwrap.shorten(note, 20 * _LINE)}" for note in result.notes]


def _text_plots(result: Result) -> list[str]:
    sketch = result.sketch
    x, z = np.r_[sketch.x, sketch.extremes[0]], np.r_[sketch.z, sketch.extremes[1]]
    other, other_title = (
        (sketch.x, sketch.nulls[0].astype(np.float64)),
        "what a correct model gives",
    )
    if sketch.baseline is not None:
        other, other_title = (sketch.baseline[0], sketch.baseline[1]), "the baseline"
    if not len(x):
        return []
    # Far points are drawn at the edge, or they would flatten the rest.
    reach = max(float(np.quantile(np.abs(np.r_[z, other[1]]), 0.995)), 1e-9)
    ends = min(x.min(), other[0].min()), max(x.max(), other[0].max())
    panels = [_panel(x, z, ends, reach), _panel(other[0], other[1], ends, reach)]
    low, high = (sketch.axis.label(v, (ends[1] - ends[0]) / 100)[: _WIDTH // 2 - 2] for v in ends)
    foot = f"+{f' {low} ':-<{_WIDTH // 2}}{f' {high} ':->{_WIDTH // 2}}+"
    title = f"observed, against {printable(result.view, _WIDTH - 17)}"
    labels = {
        0: number(reach * sketch.scale, 2),
        _HEIGHT // 2: "0",
        _HEIGHT - 1: number(-reach * sketch.scale, 2),
    }
    return [
        f"  {title:<{_WIDTH + 2}}  {other_title}",
        *(
            f"  |{a}|  |{b}| {labels.get(row, '')}".rstrip()
            for row, (a, b) in enumerate(zip(*panels, strict=True))
        ),
        f"  {foot}  {foot}",
    ]


def _panel(x: Floats, z: Floats, ends: tuple[float, float], reach: float) -> list[str]:
    across = (x - ends[0]) / ((ends[1] - ends[0]) or 1) * (_WIDTH - 1)
    down = (1 - np.clip(z / reach, -1, 1)) / 2 * (_HEIGHT - 1)
    cells = np.rint(down).astype(np.intp) * _WIDTH + np.rint(across).astype(np.intp)
    counts = np.bincount(cells, minlength=_WIDTH * _HEIGHT).reshape(_HEIGHT, _WIDTH)
    shade = np.searchsorted(np.array([0, 1, 2, 4]) * max(len(x) / 300, 1), counts)
    lines = ["".join(_INK[s] for s in row) for row in shade]
    lines[_HEIGHT // 2] = lines[_HEIGHT // 2].replace(" ", "-")
    return lines
