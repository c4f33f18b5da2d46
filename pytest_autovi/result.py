"""The outcome of a check."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact, Region
from pytest_autovi.patterns import EVERYWHERE, OVER_LIMIT, PREPOSITIONS
from pytest_autovi.wording import printable

POINTS = 1000  # the most rows that a result keeps for its figures
_SEGMENTS_IN_JSON = 50
_nothing = partial(np.empty, (0, 0))


@dataclass(frozen=True, repr=False)
class Finding:
    """One reason that a check failed.

    Attributes
    ----------
    pattern : the kind of fault, such as "non-linearity" or "outliers"
    view : the column that it shows against, or "fitted"
    severity : "weak", "moderate" or "strong"
    rows : positions, in the data as given, of the rows that it is about; at most 20
    description, advice : what is wrong and what to try, in words
    effect, remedy : the same, as codes with data
    output : for predictions of several columns, the output, bound, quantile or class
    """

    pattern: str
    view: str
    severity: str
    rows: tuple[int, ...]
    effect: Fact
    remedy: Fact
    output: str | None = None

    @property
    def title(self) -> str:
        """Its pattern, and its view if that tells where to look."""
        is_a_columns_limit = self.pattern == OVER_LIMIT and self.view != "fitted"
        output = f" ({printable(self.output, 40)})" if self.output else ""
        if self.pattern in EVERYWHERE and not is_a_columns_limit:
            return self.pattern + output
        preposition = PREPOSITIONS.get(self.pattern, "against")
        return f"{self.pattern} {preposition} {printable(self.view, 40)}{output}"

    @property
    def description(self) -> str:
        return _say(self.effect)

    @property
    def advice(self) -> str:
        return _say(self.remedy)

    def to_dict(self) -> dict[str, Any]:
        names = ("pattern", "view", "severity", "description", "advice", "output")
        return {**{name: getattr(self, name) for name in names}, "rows": list(self.rows)}

    def __repr__(self) -> str:
        return f"<Finding: {self.severity} {self.title}: {self.description}>"


@dataclass(frozen=True)
class Segment:
    """Some rows' metric, before and after. The baseline's is rounded, to `within` that much."""

    region: Region
    rows: int
    metric: str
    old: float
    new: float
    within: float
    passed: bool

    @property
    def verdict(self) -> str:
        return "passed" if self.passed else "failed"

    @property
    def where(self) -> str:
        from pytest_autovi.reports.words import where

        return where(self.region)

    def to_dict(self) -> dict[str, Any]:
        names = ("where", "rows", "metric", "old", "new", "within", "verdict")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Period:
    """One period of a batch of several."""

    label: str
    rows: int
    metrics: dict[str, float] | None = field(hash=False)
    verdict: str  # "passed", "failed" or "could not check"
    finding: str = ""  # the title of its first

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"


@dataclass(frozen=True)
class Change:
    """How a metric moved from the baseline's. `low` and `high` bound the relative change."""

    metric: str
    old: float
    new: float
    low: float
    high: float
    margin: float
    paired: bool
    worst: Segment | None
    capped: bool = False  # whether both figures are of capped losses, as the baseline had wild rows

    @property
    def share(self) -> float:
        return self.new / self.old - 1 if self.old else 0.0


@dataclass(frozen=True)
class Decisive:
    """The statistic that made a check significant, where the network's score didn't."""

    name: str
    scores: tuple[float, ...]  # about -log p: the real plot's, then the nulls'
    to_beat: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Sketch:
    """What a result keeps for its figures: under 100 kB, whatever the number of rows."""

    plot: Fact  # the view that stands out most
    pictures: tuple[Fact, ...] = ()  # one for each finding
    # The rest is of a residual check's lineup.
    x: Floats = field(default_factory=_nothing)  # of the lineup's points
    lineup: Floats = field(default_factory=_nothing)  # (plots, points), the real one first
    lineup_vss: tuple[float, ...] = ()
    raster: Floats = field(default_factory=_nothing)  # what the network saw
    totals: Floats = field(default_factory=_nothing)  # the rows in each of its bins
    features: Floats = field(default_factory=_nothing)  # of the real plot, then of the first nulls
    boot_features: Floats | None = None
    vss_model: str | None = None
    decisive: Decisive | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """A check's verdict and its grounds.

    It is immutable. ``bool(result)`` is `passed`, ``print(result)`` gives a summary, `to_dict`
    gives plain JSON, and a notebook shows the summary with its figure.

    Attributes
    ----------
    passed, alpha, p_value : the verdict, its level, and one p-value for the whole check; None
        if only inputs were judged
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
    trend: Fact | None = field(default=None, compare=False)  # the history, if one is kept
    fix: Any = field(default=None, compare=False)  # a `Fix`, where a fixture or command found one
    sketch: Sketch = field(compare=False)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(map(_say, self.remarks))

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Every field but the plot data, as plain JSON values."""
        left_out = ("remarks", "trend", "sketch")
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in left_out}
        plain |= {"findings": [f.to_dict() for f in self.findings], "notes": self.notes}
        plain["fix"] = self.fix and {"code": self.fix.code, "steps": list(self.fix.steps)}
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
        from pytest_autovi.reports.text import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from pytest_autovi.reports.page import fragment

        return fragment(self)


def _say(fact: Fact) -> str:
    from pytest_autovi.reports.words import say

    return say(fact)
