"""The outcome of a check."""

from dataclasses import dataclass, field, fields
from typing import Any

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact, Region
from pytest_autovi.patterns import BROKEN_INPUT, DEPENDENCE, EVERYWHERE, INPUT_SHIFT
from pytest_autovi.wording import printable

POINTS = 1000  # the most rows that a result keeps for its figures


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
    """

    pattern: str
    view: str
    severity: str
    rows: tuple[int, ...]
    effect: Fact
    remedy: Fact

    @property
    def title(self) -> str:
        """Its pattern, and its view if that tells where to look."""
        where = {BROKEN_INPUT: "in", INPUT_SHIFT: "in", DEPENDENCE: "by"}.get(
            self.pattern, "against"
        )
        return self.pattern + (
            "" if self.pattern in EVERYWHERE else f" {where} {printable(self.view, 40)}"
        )

    @property
    def description(self) -> str:
        return _say(self.effect)

    @property
    def advice(self) -> str:
        return _say(self.remedy)

    def to_dict(self) -> dict[str, Any]:
        names = ("pattern", "view", "severity", "description", "advice")
        return {**{name: getattr(self, name) for name in names}, "rows": list(self.rows)}

    def __repr__(self) -> str:
        return (
            f"<Finding: {self.severity} {self.pattern} against {self.view!r}: {self.description}>"
        )


@dataclass(frozen=True)
class Segment:
    region: Region
    old: float
    new: float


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

    @property
    def share(self) -> float:
        return self.new / self.old - 1 if self.old else 0.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Sketch:
    """What a result keeps for its figures: under 100 kB, whatever the number of rows."""

    plot: Fact  # the view that stands out most
    pictures: tuple[Fact, ...] = ()  # one for each finding
    x: Floats  # of the lineup's points
    lineup: Floats  # (plots, points): the real plot first, on the scale of `plot`'s SD
    lineup_vss: tuple[float, ...] = ()
    raster: Floats  # what the network saw
    totals: Floats  # the rows in each of its bins
    features: Floats  # of the real plot, then of the first nulls
    boot_features: Floats | None = None
    vss_model: str | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """A check's verdict and its grounds.

    It is immutable. ``bool(result)`` is `passed`, ``print(result)`` gives a summary, `to_dict`
    gives plain JSON, and a notebook shows the summary with its figure.

    Attributes
    ----------
    passed, alpha, p_value : the verdict, its level, and one p-value for the whole check
    findings : why it failed, the likeliest cause first
    severity : that of the greatest departure; None if nothing was significant
    notes : what else to know
    metrics, baseline_metrics : "rmse", "mae", "bias" and any others that apply; None without
        labels, or without a baseline
    change : for a comparison, how its metric moved, with an interval and the worst segment
    view, vss, null_vss, threshold, mvi : the leading view, its score, its nulls' scores, the score
        to beat, and the model violations index
    n, n_dropped : rows used, and rows left out for missing values
    """

    passed: bool
    alpha: float
    p_value: float
    view: str
    vss: float
    null_vss: tuple[float, ...]
    threshold: float
    mvi: float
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
        from pytest_autovi.reports.words import where

        left_out = ("remarks", "trend", "sketch")
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in left_out}
        plain |= {"findings": [f.to_dict() for f in self.findings], "notes": self.notes}
        plain["fix"] = self.fix and {"code": self.fix.code, "steps": list(self.fix.steps)}
        if change := self.change:
            worst = change.worst and {
                "where": where(change.worst.region),
                "old": change.worst.old,
                "new": change.worst.new,
            }
            plain["change"] = {**vars(change), "share": change.share, "worst": worst}
        copies = {k: dict(v) for k, v in plain.items() if isinstance(v, dict)}
        return {k: list(v) if isinstance(v, tuple) else v for k, v in (plain | copies).items()}

    def __repr__(self) -> str:
        verdict = "passed" if self.passed else "failed"
        why = "".join(f", {f.pattern} against {f.view!r}" for f in self.findings[:1])
        return f"<Result: {verdict}, p = {self.p_value:.3g}{why}>"

    def __str__(self) -> str:
        from pytest_autovi.reports.text import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from pytest_autovi.reports.page import fragment

        return fragment(self)


def _say(fact: Fact) -> str:
    from pytest_autovi.reports.words import say

    return say(fact)
