"""GitHub Actions: the job summary, and annotations. Neither needs a token, so forks get both."""

import re
from pathlib import Path

from pytest_autovi.reports.records import (
    COLUMNS,
    PASSED,
    WARNED,
    Record,
    label,
    row,
    tally,
    worst_first,
)

# GitHub's limits for one step.
SUMMARY_BYTES = 1024 * 1024
_ANNOTATIONS = 10
_ANNOTATION_CHARACTERS = 4096

_SPARE_BYTES = 2000


def summary(records: list[Record], room: int = SUMMARY_BYTES) -> str:
    """A table of all checks, then each failure, for as long as there is room."""
    records = worst_first(records)
    parts = [f"## autovi: {tally(records)}\n\n", _line(COLUMNS), "|---" * len(COLUMNS) + "|\n"]
    parts += [_line(row(record)) for record in records]
    for record in records:
        if record["verdict"] != PASSED:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", record["message"]))])
            parts.append(
                f"\n### {_text(label(record))}\n\n{fence}text\n{record['message']}\n{fence}\n"
            )
    room -= _SPARE_BYTES
    for k, part in enumerate(parts):
        room -= len(part.encode(errors="replace"))
        if room < 0:
            return (
                "".join(parts[:k]) + "\nThe rest doesn't fit here: see the log, or results.json.\n"
            )
    return "".join(parts) + "\n"


def annotations(records: list[Record], workspace: Path) -> list[str]:
    """One workflow command for each test that a check failed or warned in."""
    by_test: dict[str, str] = {}
    for record in worst_first(records):
        if not record["broke_test"] and record["verdict"] != WARNED:
            continue
        file = Path(record["file"])
        file = file.relative_to(workspace) if file.is_relative_to(workspace) else file
        where = f"file={_property(file.as_posix())},line={record['line']}"
        title = _property(f"autovi: {label(record)}")
        level = "error" if record["broke_test"] else "warning"
        # Annotations are set in a proportional font, so the text plot is left to the summary.
        blocks = (b for b in record["message"].split("\n\n") if not b.startswith("  observed, "))
        text = _data("\n\n".join(blocks)[: _ANNOTATION_CHARACTERS // 2])
        by_test.setdefault(record["test"], f"::{level} {where},title={title}::{text}")
    return list(by_test.values())[:_ANNOTATIONS]


def _line(cells: tuple[str, ...]) -> str:
    return "| " + " | ".join(map(_text, cells)) + " |\n"


def _text(text: str) -> str:
    """Markdown's and HTML's marks as character references, which are only ever text."""
    return re.sub(
        r"[\\`*\[\]<>|&~#!$@]|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.",
        lambda m: f"&#{ord(m[0])};",
        text,
    )


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
