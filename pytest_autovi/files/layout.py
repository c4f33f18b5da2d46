"""How a text table was saved: its separator, its header's line and its decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from pytest_autovi.errors import CannotCheck

HEAD_LINES = 500

# A comma comes last: it also turns up in numbers, whatever the separator.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}


@dataclass(frozen=True)
class Layout:
    separator: str
    header_line: int  # counted from 1
    names: list[str]
    decimal: str | None  # None where commas could be decimal marks or group thousands


def simplified(name: str) -> str:
    """A column's name without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def layout_of(lines: list[str], wanted: Collection[str]) -> Layout:
    """`lines` is the top of the file, and `wanted` helps to tell its header from a title."""
    tables = {separator: _rows(lines, separator) for separator in _SEPARATORS}
    if not tables[","]:
        raise CannotCheck("it is empty")

    def regularity(separator: str) -> tuple[bool, float]:
        widths = Counter(len(cells) for _, cells in tables[separator] if len(cells) > 1)
        share = max(widths.values(), default=0) / max(len(tables[separator]), 1)
        return share > 0.5, share * (share <= 0.5)

    separator = max(_SEPARATORS, key=regularity)
    rows = tables[separator]
    filled = [sum(map(bool, cells)) for _, cells in rows]
    usual = Counter(filled).most_common(1)[0][0]
    keys = {simplified(name) for name in wanted}
    matches = [len(keys & {*map(simplified, cells)}) for _, cells in rows[:50]]
    if max(matches):
        header = matches.index(max(matches))
    else:
        header = next(k for k, count in enumerate(filled) if count >= max(usual - 1, min(usual, 2)))
    line, names = rows[header]
    if not max(matches) and all(_NUMBER.fullmatch(name) for name in names if name):
        raise CannotCheck("it has no header. Add a first line that names the columns")
    cells = {cell for _, row in rows[header + 1 :] for cell in row if _NUMBER.fullmatch(cell)}
    return Layout(separator, line, names, _decimal_mark(cells, separator))


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def _decimal_mark(numbers: set[str], separator: str) -> str | None:
    """A mark is surely decimal where it comes last, once, and can't be grouping thousands."""
    votes = {
        mark: sum(
            cell.count(mark) == 1
            and cell.rfind(mark) > cell.rfind(other)
            and not _GROUPED[mark].fullmatch(cell)
            for cell in numbers
        )
        for mark, other in (".,", ",.")
    }
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    return None if separator != "," and any(map(_GROUPED[","].fullmatch, numbers)) else "."
