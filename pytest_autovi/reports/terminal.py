"""The table that closes a pytest run."""

from pytest_autovi.reports.records import FAILED, PASSED, WARNED, Record, table_of, worst_first
from pytest_autovi.wording import number

_PLAIN_PASSES = 30  # more than this many are counted, not listed, unless pytest is verbose
_MANY = 5  # checks, before chance failures are worth a word


def table(records: list[Record], *, verbose: bool) -> list[str]:
    shown = worst_first(records)
    noted = [r for r in shown if r.verdict != PASSED or r.cells[1] or r.cells[-1]]
    hidden = len(shown) - len(noted)
    if verbose or hidden <= _PLAIN_PASSES:
        noted, hidden = shown, 0
    rows = table_of(noted)
    widths = [min(max(map(len, column)), 70) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return (
        [*lines, f"{hidden} checks passed with nothing to note (-v lists them)."]
        if hidden
        else lines
    )


def warned(records: list[Record]) -> list[str]:
    """The failures that warn-only mode let through, which no traceback shows."""
    return [
        f"Warn-only, would have failed: {record.label}\n{record.message}\n"
        for record in worst_first(records)
        if record.verdict == WARNED
    ]


def chance_note(records: list[Record]) -> list[str]:
    """When a failure among many checks could be chance, say how many such to expect."""
    results = [r.result for r in records if r.result]
    failed = [
        r.result
        for r in records
        if r.result and (r.verdict == WARNED or (r.verdict == FAILED and r.broke_test))
    ]
    # A plot that beat every null by far has a p that is limited only by the number of draws.
    if len(results) < _MANY or not any(
        r["alpha"] / len(results) < (r["p_value"] or 0) <= r["alpha"]
        and (r["vss"] is None or r["vss"] < r["threshold"] + 1)
        for r in failed
    ):
        return []
    expected = sum(result["alpha"] for result in results)
    return [
        f"A failure is borderline. Of {len(results)} checks of correct models, up to "
        f"{number(expected, 2)} would fail by chance. To hold the whole run to alpha, set "
        f"autovi_suite_size = {len(records)}."
    ]
