"""The outcome of a check."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from pytest_autovi.lineup.sketch import Sketch


@dataclass(frozen=True)
class Finding:
    """One reason that a check failed."""

    pattern: str
    view: str
    severity: str
    description: str
    advice: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """`bool(result)` is `passed`, and `print(result)` gives a summary. See docs/reference.md."""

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
    notes: tuple[str, ...]
    n: int
    n_dropped: int
    model: str
    views: tuple[str, ...]
    kind: str = "residuals"  # or "drift", or "no-worse"
    boot_vss: tuple[float, ...] = ()
    boot_p_value: float | None = None
    boot_fail_share: float | None = None
    likelihood_ratio: float | None = None
    input_shift: dict[str, float] | None = field(default=None, hash=False)
    outside_share: float | None = None
    sketch: Sketch = field(compare=False)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Every field but the plot data, as plain JSON values."""
        plain = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "sketch"}
        plain["findings"] = [asdict(finding) for finding in self.findings]
        plain["input_shift"] = self.input_shift and dict(self.input_shift)
        return {name: list(v) if isinstance(v, tuple) else v for name, v in plain.items()}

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
