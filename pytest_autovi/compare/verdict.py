"""A comparison's departures -> its result."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pytest_autovi.facts import Fact, Picture
from pytest_autovi.findings import Finding, PlotData
from pytest_autovi.lineup.severity import rank, severity_past
from pytest_autovi.options import Options
from pytest_autovi.result import Result

_PICTURES = 3
_FEW_ROWS = 50


@dataclass(frozen=True, eq=False)
class Departure:
    """One way in which today differs from the baseline."""

    pattern: str
    view: str
    p_value: float | None  # over its share of alpha; None for a plain fact, such as a passed limit
    size: float
    margin: float  # the size past which it matters
    effect: Fact
    picture: Callable[[], Picture] | None = None
    rows: tuple[int, ...] = ()
    remedy: Fact | None = None

    @classmethod
    def certain(cls, pattern: str, view: str, effect: Fact, **more: Any) -> "Departure":
        return cls(pattern, view, None, math.inf, 1.0, effect, **more)

    @property
    def severity(self) -> str:
        return severity_past(self.size, self.margin)

    def is_clear(self, options: Options) -> bool:
        return self.size > 0 and (self.p_value is None or self.p_value <= options.alpha)

    def fails(self, options: Options) -> bool:
        return self.is_clear(options) and rank(self.severity) >= rank(options.min_severity)


def conclude(
    departures: Sequence[Departure],
    options: Options,
    notes: Sequence[Fact],
    remedy: Fact,
    pictures: Sequence[Callable[[], Picture]],
    **fields: Any,
) -> Result:
    """`pictures` are drawn whatever the findings, and the first is the result's own plot."""

    def finding(d: Departure) -> Finding:
        return Finding(d.pattern, d.view, d.severity, d.rows, d.effect, d.remedy or remedy)

    clear = [departure for departure in departures if departure.is_clear(options)]
    failed = [departure for departure in clear if departure.fails(options)]
    notes = list(notes)
    if clear and not failed:
        notes.append(Fact("too_small_to_fail", finding=finding(clear[0])))
    if fields.get("metrics") and fields["n"] < _FEW_ROWS:
        notes.append(Fact("few_rows", count=fields["n"]))
    p_values = [departure.p_value for departure in departures if departure.p_value is not None]
    drawers = [*(d.picture or pictures[0] for d in failed[:_PICTURES]), *pictures]
    drawn = {draw: draw() for draw in dict.fromkeys(drawers)}
    return Result(
        passed=not failed,
        alpha=options.alpha,
        p_value=max(min(*p_values, 1.0), 1e-300) if p_values else None,
        view=failed[0].view if failed else drawn[pictures[0]].name,
        severity=max((departure.severity for departure in clear), key=rank, default=None),
        findings=tuple(map(finding, failed)),
        remarks=tuple(notes),
        plot_data=PlotData(plot=drawn[pictures[0]], pictures=tuple(drawn.values())),
        **fields,
    )
