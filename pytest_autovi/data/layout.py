"""A text table's separator, header and decimal mark, where the user hasn't given them."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Any

from pytest_autovi.data.dialect import Dialect
from pytest_autovi.errors import CannotCheck

HEAD_LINES = 500

# A comma comes last: it also turns up in numbers, whatever the separator.
_SEPARATORS = "\t;|,"
_NUMBER = re.compile(r"[-+\u2212]?(\d{1,3}[\s'\u2019])*[\d.,]*\d([eE][-+]?\d+)?")
_VALUE = re.compile(r"[-+\u2212(]?[$€£]?\.?\d[\d\W]*([eE][-+]?\d+)?|N/?A|NaN|null", re.IGNORECASE)
_CODE = re.compile(r"0\d")
CURRENCIES = "$€£¥₹"
_AROUND = f"{CURRENCIES}() \xa0"  # of an amount
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}


@dataclass(frozen=True)
class Layout:
    separator: str
    header_line: int  # counted from 1
    names: list[str]
    decimal: str | None  # None where a mark could be decimal or group thousands
    doubtful: list[int]  # the columns where it could, whatever it is in the others


def simplified(name: str) -> str:
    """A column's name without its letter case and spacing."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def layout_of(lines: list[str], wanted: Collection[str], dialect: Dialect) -> Layout:
    """`lines` is the top of the file, and `wanted` helps to tell its header from a title."""
    given = {"tab": "\t", "\\t": "\t"}.get(dialect.separator or "", dialect.separator)
    if (given and len(given) != 1) or dialect.decimal not in (None, ".", ","):
        raise CannotCheck("a separator is one character or 'tab', and a decimal mark is '.' or ','")
    keys, readings = {simplified(name) for name in wanted}, []
    for separator in given or _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        if not (rows := [row for row in rows if any(row[1])]):
            raise CannotCheck("it is empty")
        at = _header(rows, keys, dialect.header_row)
        names = rows[at][1] if at is not None else []
        fitting = sum(len(cells) == len(names) > 1 for _, cells in rows[at or 0 :]) / len(rows)
        readings.append(
            ((len(keys & {*map(simplified, names)}), round(fitting, 1)), separator, at, rows)
        )
    _, separator, at, rows = max(readings, key=lambda reading: reading[0])
    if at is None:
        raise CannotCheck(
            "it has no header. Add a line that names the columns, or give "
            f"{dialect.option('header_row')}"
        )
    columns = [
        {cell.strip(_AROUND) for cell in cells}
        for cells in zip_longest(*(cells for _, cells in rows[at + 1 :]), fillvalue="")
    ]
    # A leading zero makes a column one of codes, such as the months 01.2026 and 11.2026.
    numbers = [
        set() if any(map(_CODE.match, cells)) else set(filter(_NUMBER.fullmatch, cells))
        for cells in columns
    ]
    decimal = dialect.decimal or _decimal_mark(set().union(*numbers), separator)
    is_guessed = decimal and not dialect.decimal and (separator, decimal) != (",", ".")
    doubtful = [k for k, own in enumerate(numbers) if is_guessed and _may_be_grouped(own, decimal)]
    return Layout(separator, *rows[at], decimal, doubtful)


def _may_be_grouped(numbers: set[str], mark: Any) -> bool:
    """As with 586 beside 1.559: some lack the mark, and the rest have three digits after it."""
    marked = {cell for cell in numbers if mark in cell}
    return 0 < len(marked) < len(numbers) and all(map(GROUPED[mark].fullmatch, marked))


def _header(rows: list[tuple[int, list[str]]], keys: set[str], line: int | None) -> int | None:
    """Of the rows above the data: that with most of the wanted names, or the last full one."""
    if line is not None:
        return next((k for k, row in enumerate(rows) if row[0] == line), None)
    is_data = [any(map(_VALUE.fullmatch, cells)) for _, cells in rows] + [True]
    start = next((k for k, both in enumerate(pairwise(is_data)) if all(both)), 1)
    matches = [len(keys & {*map(simplified, cells)}) for _, cells in rows]
    if max(matches) > max(1, *matches[: start + 1]):  # a title block can look like data
        return matches.index(max(matches))
    matches = matches[: start + 1]
    if max(matches[:-1] or matches):
        return max(range(len(matches)), key=lambda k: (matches[k], k < start, k))
    usual = Counter(sum(map(bool, cells)) for _, cells in rows).most_common(1)[0][0]
    full = [k for k in range(start) if sum(map(bool, rows[k][1])) >= max(usual - 1, min(usual, 2))]
    if full:
        return full[-1]
    # Columns may be named by numbers, such as years, but not all of them.
    named = (
        matches[-1]
        or sum(not _VALUE.fullmatch(cell) for cell in rows[start][1] if cell) > usual / 2
    )
    return start if named else None


def _decimal_mark(numbers: set[str], separator: str) -> str | None:
    """A mark is surely decimal where it comes last, once, and can't be grouping thousands."""
    votes: Counter[str] = Counter()
    for cell in numbers:
        for mark, other in (".,", ",."):
            last_and_once = cell.count(mark) == 1 and cell.rfind(mark) > cell.rfind(other)
            if (last_and_once and not GROUPED[mark].fullmatch(cell)) or (
                cell.count(other) > 1 and GROUPED[other].fullmatch(cell)
            ):
                votes[mark] += 1
    if votes:
        return votes.most_common(1)[0][0]
    doubtful = any(grouped.fullmatch(cell) for cell in numbers for grouped in GROUPED.values())
    return None if doubtful and separator != "," else "."
