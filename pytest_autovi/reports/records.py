"""A check as the run's reports see it. Only builtin types, so that it can cross from a worker."""

from typing import Any, TypedDict

from pytest_autovi.wording import number, printable

PASSED, FAILED, WARNED, UNCHECKED = "passed", "failed", "warned", "could not check"
COLUMNS = ("verdict", "check", "p", "VSS", "finding")


class Record(TypedDict):
    test: str
    name: str | None
    verdict: str
    broke_test: bool  # False where a test expects the failure
    outside_test: bool  # it failed where no test could be failed for it, as in a late thread
    message: str
    file: str
    line: int
    plot: str | None
    plot_error: str | None
    result: dict[str, Any] | None
    baseline: dict[str, str] | None  # its path and use; for an update, its new text and summaries


def label(record: Record) -> str:
    return printable(record["test"] + (f" [{record['name']}]" if record["name"] else ""), 200)


def row(record: Record) -> tuple[str, ...]:
    """One line of a table with COLUMNS."""
    result, verdict = record["result"], record["verdict"]
    if verdict in (FAILED, UNCHECKED) and not record["broke_test"]:
        verdict += " (expected)"
    if result is None:
        return verdict, label(record), "", "", printable(record["message"].split(". ")[0], 80)
    finding = f"significant but {result['severity']}" if result["severity"] else ""
    for first in result["findings"][:1]:
        finding = f"{first['severity']} {first['pattern']} against {printable(first['view'], 30)}"
    for start, words in (
        ("Close to", "close to the line"),
        ("Better than", "baseline can be tightened"),
    ):
        if any(note.startswith(start) for note in result["notes"]):
            finding = f"{finding}; {words}" if finding else words
    return verdict, label(record), number(result["p_value"], 2), f"{result['vss']:.2f}", finding


def worst_first(records: list[Record]) -> list[Record]:
    """In an order that doesn't depend on which worker ran what."""
    return sorted(records, key=lambda r: (not r["broke_test"], r["verdict"] == PASSED, r["test"]))


def tally(records: list[Record]) -> str:
    verdicts = [row(record)[0] for record in worst_first(records)]
    return ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts))
