"""A check as the run's reports see it. Only builtin types, so that it can cross from a worker."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pytest_autovi.wording import number, printable

if TYPE_CHECKING:
    from pytest_autovi.result import Result

PASSED, FAILED, WARNED, UNCHECKED = "passed", "failed", "warned", "could not check"
COLUMNS = ("verdict", "check", "metric", "worst segment", "p", "VSS", "finding")

_REMARKS = {"close_to_alpha": "close to the line", "better": "baseline can be tightened"}
_REMARKS |= {
    "too_good": "likely a leak",
    "rows_changed": "held-out rows changed",
    "updated": "updated",
}


@dataclass
class Record:
    """`vars(record)` crosses from a worker, and `Record(**that)` comes back."""

    test: str
    name: str | None
    file: str
    line: int
    verdict: str = UNCHECKED
    broke_test: bool = False  # False where a test expects the failure
    outside_test: bool = (
        False  # it failed where no test could be failed for it, as in a late thread
    )
    message: str = ""
    annotation: str = ""  # the message without its text plot
    cells: list[str] = field(default_factory=list)  # of the table, from "metric" on
    segments: list[list[str]] = field(default_factory=list)  # the worst, under a head
    trend: list[str] = field(default_factory=list)  # lines of text, for a check with a history
    plot: str | None = None
    plot_error: str | None = None
    result: dict[str, Any] | None = None
    baseline: dict[str, str] | None = None  # its path and use; for an update, its new text too

    @property
    def label(self) -> str:
        return printable(self.test + (f" [{self.name}]" if self.name else ""), 200)

    @property
    def shown_verdict(self) -> str:
        expected = self.verdict in (FAILED, UNCHECKED) and not self.broke_test
        return f"{self.verdict} (expected)" if expected else self.verdict

    @property
    def row(self) -> tuple[str, ...]:
        """One line of a table with COLUMNS."""
        return self.shown_verdict, self.label, *self.cells

    def refused(self, message: str) -> None:
        self.message = self.annotation = message
        self.cells = ["", "", "", "", printable(message, 80)]

    def concluded(self, result: "Result", *, warn_only: bool) -> None:
        from pytest_autovi.reports import text

        self.verdict = PASSED if result else WARNED if warn_only else FAILED
        self.result = {
            k: v for k, v in result.to_dict().items() if k not in ("null_vss", "boot_vss")
        }
        self.message = text.message(result)
        self.annotation = self.message if result else text.annotation(result)
        self.segments = [list(row) for row in text.segment_table(result)]
        self.trend = text.trend_lines(result.trend) if result.trend else []
        remarks = [f"{f.severity} {f.title}" for f in result.findings[:1]]
        if result.passed and result.severity:
            remarks.append(f"significant but {result.severity}")
        if result.metrics is None:
            remarks.append("errors weren't checked")
        remarks += [_REMARKS[note.code] for note in result.remarks if note.code in _REMARKS]
        metric = segment = ""
        if result.change:
            metric, segment = (
                text.metric_change(result.change),
                text.worst_segment(result.change) if result.segments else "",
            )
        elif result.metrics:
            metric = text.joint_metric(result) or f"RMSE {number(result.metrics['rmse'], 4)}"
        p_value = text.shown_p_value(result)
        scores = [
            "" if p_value is None else number(p_value, 2),
            "" if result.vss is None else f"{result.vss:.2f}",
        ]
        if result.vss is None and p_value is not None and p_value < 1e-4:
            scores[0] = "<0.0001"
        self.cells = [metric, segment, *scores, "; ".join(remarks)]


def table_of(records: list[Record]) -> list[tuple[str, ...]]:
    """The head and the rows, without any column that is empty throughout."""
    columns = zip(COLUMNS, *(record.row for record in records), strict=True)
    return list(zip(*(column for column in columns if any(column[1:])), strict=True))


def worst_first(records: list[Record]) -> list[Record]:
    """In an order that doesn't depend on which worker ran what."""
    return sorted(records, key=lambda r: (not r.broke_test, r.verdict == PASSED, r.test))


def tally(records: list[Record]) -> str:
    counts = Counter(record.shown_verdict for record in worst_first(records))
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
