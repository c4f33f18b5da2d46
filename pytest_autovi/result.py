"""The outcome of a check."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from pytest_autovi.facts import Fact, Picture
from pytest_autovi.findings import Change, Finding, Period, PlotData, Segment
from pytest_autovi.reports.text import summary
from pytest_autovi.words.sentences import say

_SEGMENTS_IN_JSON = 50


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """A check's verdict and its grounds.

    It is immutable. ``bool(result)`` is `passed`, ``print(result)`` gives a summary, `to_dict`
    gives plain JSON, and a notebook shows the summary with its figure.

    Attributes
    ----------
    passed, alpha, p_value : the verdict, its level, and one p-value for the whole check; None
        if only inputs were judged
    focus : the terms whose coefficients alone were judged, if any were named
    findings : why it failed, the likeliest cause first
    severity : that of the greatest departure; None if nothing was significant
    notes : what else to know
    metrics, baseline_metrics : "rmse", "mae", "bias" and any others that apply; None without
        labels, or without a baseline
    change : for a comparison, how its metric moved, with an interval and the worst segment
    segments : for a comparison, each segment's rows, old and new metric and verdict, worst first
    periods : for a batch of several, each period's label, metrics and verdict
    outputs, output : where columns are checked one by one, each one's own result; and the name of
        the one that stands out most, whose figures this result has
    view, vss, null_vss, threshold, mvi : the leading view, its score, its nulls' scores, the score
        to beat, and the model violations index. A comparison has only the view.
    n, n_dropped : rows used, and rows left out for missing values
    """

    passed: bool
    alpha: float
    p_value: float | None
    view: str
    vss: float | None = None
    null_vss: tuple[float, ...] = ()
    threshold: float | None = None
    mvi: float | None = None
    severity: str | None
    findings: tuple[Finding, ...]
    remarks: tuple[Fact, ...]  # the notes, as codes with data
    n: int
    n_dropped: int
    model: str
    views: tuple[str, ...]
    focus: tuple[str, ...] = ()
    kind: str = "residuals"  # or "drift", or "no-worse"
    metrics: dict[str, float] | None = field(default=None, hash=False)
    baseline_metrics: dict[str, float] | None = field(default=None, hash=False)
    change: Change | None = None
    segments: Sequence[Segment] = field(default=(), compare=False)
    periods: tuple[Period, ...] = ()
    output: str | None = None
    outputs: "dict[str, Result]" = field(default_factory=dict, hash=False)
    boot_vss: tuple[float, ...] = ()
    boot_p_value: float | None = None
    boot_fail_share: float | None = None
    likelihood_ratio: float | None = None
    input_shift: dict[str, float] | None = field(default=None, hash=False)
    outside_share: float | None = None
    expected_rmse: float | None = None
    trend: Picture | None = field(default=None, compare=False)  # the history, if one is kept
    fix: Any = field(default=None, compare=False)  # a `Fix`, where a fixture or command found one
    plot_data: PlotData = field(compare=False)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(say, self.remarks))

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Every field but the plot data, as plain JSON values."""
        left_out = ("remarks", "trend", "plot_data")
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in left_out}
        plain |= {"findings": [f.to_dict() for f in self.findings], "notes": self.notes}
        plain["fix"] = self.fix and self.fix.to_dict()
        plain["segments"] = [segment.to_dict() for segment in self.segments[:_SEGMENTS_IN_JSON]]
        plain["periods"] = [dict(vars(period)) for period in self.periods]
        plain["outputs"] = {
            name: {"passed": own.passed, "p_value": own.p_value, "metrics": own.metrics}
            for name, own in self.outputs.items()
        }
        if change := self.change:
            worst = change.worst and change.worst.to_dict()
            plain["change"] = {**vars(change), "share": change.share, "worst": worst}
        copies = {k: dict(v) for k, v in plain.items() if isinstance(v, dict)}
        return {k: list(v) if isinstance(v, tuple) else v for k, v in (plain | copies).items()}

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "failed"
        why = "".join(f", {f.title}" for f in self.findings[:1])
        p = "" if self.p_value is None else f", p = {self.p_value:.3g}"
        return f"<Result: {verdict}{p}{why}>"

    def __str__(self) -> str:
        return summary(self)

    def _repr_html_(self) -> str:
        from pytest_autovi.reports.page import fragment

        return fragment(self)
