"""GitHub Actions: the job summary, and annotations. Neither needs a token, so forks get both."""

import re
from collections.abc import Sequence
from pathlib import Path

from pytest_autovi.reports.records import PASSED, WARNED, Record, table_of, tally, worst_first

# GitHub's limits for one step.
SUMMARY_BYTES = 1024 * 1024
_ANNOTATIONS = 10
_ANNOTATION_CHARACTERS = 4096

_SPARE_BYTES = 2000


def summary(records: list[Record], room: int = SUMMARY_BYTES) -> str:
    """A table of all checks, then each failure, for as long as there is room."""
    records = worst_first(records)
    parts = [
        f"## autovi: {tally(records)}\n\n",
        *table(table_of(records)).splitlines(keepends=True),
    ]
    for record in records:
        shown = [] if record.verdict == PASSED else [record.message]
        if block := "\n\n".join(filter(None, [*shown, "\n".join(record.trend)])):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block))])
            parts.append(f"\n### {text(record.label)}\n\n{fence}text\n{block}\n{fence}\n")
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
        if not record.broke_test and record.verdict != WARNED:
            continue
        file = Path(record.file)
        file = file.relative_to(workspace) if file.is_relative_to(workspace) else file
        where = f"file={_property(file.as_posix())},line={record.line}"
        title = _property(f"autovi: {record.label}")
        level = "error" if record.broke_test else "warning"
        message = _data(record.annotation[: _ANNOTATION_CHARACTERS // 2])
        by_test.setdefault(record.test, f"::{level} {where},title={title}::{message}")
    return list(by_test.values())[:_ANNOTATIONS]


def table(rows: Sequence[tuple[str, ...]]) -> str:
    """In Markdown. The first row is the head."""
    head, *body = ("| " + " | ".join(map(text, cells)) + " |\n" for cells in rows)
    return "".join([head, "|---" * len(rows[0]) + "|\n", *body])


def text(plain: str) -> str:
    """Markdown's and HTML's marks as character references, which are only ever text."""
    return re.sub(
        r"[\\`*\[\]<|&~#!$@]|(?<!-)>|(?<!\w)_|_(?!\w)|:(?=//)|(?<=www)\.",
        lambda m: f"&#{ord(m[0])};",
        plain,
    )


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
