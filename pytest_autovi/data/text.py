"""A CSV or TSV file; or a sheet of a workbook, which has the same titles, gaps and totals."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.cells import converted
from pytest_autovi.data.dialect import CATEGORIES, LABELS, NUMBERS, Dialect
from pytest_autovi.data.layout import HEAD_LINES, layout_of
from pytest_autovi.data.reader import DataFile, Upload, opened
from pytest_autovi.errors import CannotCheck, choices

_BATCH_ROWS, _BATCH_CELLS = 500_000, 5_000_000
_MAX_LINE = 1_000_000
_ROUNDING = 1e-3  # by which a total may differ from the sum of its rounded parts


class TextFile(DataFile):
    def __init__(self, data: Path | Upload, wanted: Collection[str], dialect: Dialect) -> None:
        super().__init__(data, dialect)
        with self.reading(), self._text() as text:
            head = list(islice(iter(lambda: text.readline(_MAX_LINE), ""), HEAD_LINES))
            if any("\0" in line for line in head[:3]):
                raise UnicodeError
            self._layout = layout_of(head, wanted, dialect)
        self.names = self._layout.names
        self.remark = f" Line {self._layout.header_line} was taken for the header; "
        self.remark += f"{dialect.option('header_row')} names another."

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        with opened(self.data) as file:
            yield io.TextIOWrapper(file, self.dialect.encoding or "utf-8-sig")

    def _frames(
        self, places: dict[str, int], kinds: dict[str, str | None]
    ) -> Iterator[pd.DataFrame]:
        layout = self._layout
        width = len(self.names) + 1  # one more, to catch a row that is too long
        as_text = [
            k
            for k, kind in kinds.items()
            if kind in (CATEGORIES, LABELS) or not layout.decimal or places[k] in layout.doubtful
        ]
        with self._text() as text:
            for _ in range(layout.header_line):
                text.readline()
            chunks = pd.read_csv(
                text,
                sep=layout.separator,
                decimal=layout.decimal or ".",
                header=None,
                names=range(width),
                index_col=False,
                dtype={places[name]: object for name in as_text},
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=max(min(_BATCH_ROWS, _BATCH_CELLS // width), 1),
            )
            totals = _Totals()
            for chunk in chunks:
                chunk.index += layout.header_line + 1
                chunk = chunk.dropna(how="all")
                self._require_whole_rows(chunk)
                columns = {}
                for name, place in places.items():
                    decimal = None if place in layout.doubtful else layout.decimal
                    columns[name], kinds[name] = self._typed(
                        chunk[place].rename(name), kinds[name], decimal
                    )
                totals.add(frame := pd.DataFrame(columns, copy=False))
                yield frame
            totals.require_none()

    def _typed(self, column: Any, kind: str | None, decimal: str | None) -> tuple[Any, str | None]:
        if column.dtype.kind == "b":
            return column.astype(float) if kind == NUMBERS else column, kind
        if column.dtype.kind in "fiu" and kind in (None, NUMBERS):
            column = self.dialect.without_marks(column)
            return column, NUMBERS if kind or column.notna().any() else None
        return converted(column, kind, decimal, self.dialect)

    def _require_whole_rows(self, chunk: pd.DataFrame) -> None:
        separator, width = self._layout.separator, len(self.names)
        if (line := chunk[width].first_valid_index()) is not None:
            raise CannotCheck(
                f"line {line!s} has more cells than the header. Put quotes around "
                "cells that hold a "
                f"{separator!r}, or give the right {self.dialect.option('separator')}"
            )
        for place in chunk.select_dtypes(exclude=["number", "bool"]):
            cells = chunk[place].dropna().astype(str)
            for line, cell in cells[cells.str.contains("\n", regex=False)].items():
                # The lines inside it have as many separators as rows do.
                if 0 <= cell.count(separator) - cell.count("\n") * (width - 1) < width - 1:
                    raise CannotCheck(
                        f"a stray quote on line {line!s} opens a cell that takes in the next "
                        f"{cell.count(chr(10))} rows. Remove it, or double it and quote the cell"
                    )
        last = chunk[0].tail(1).astype(str).str.fullmatch(r"(?i)(grand )?totals?:? *")
        if last.any() and (chunk[0] == chunk[0].iloc[-1]).sum() == 1:
            raise CannotCheck(f"line {last.index[0]} is a total, not a row. Delete it")


class Workbook(TextFile):
    def __init__(self, data: Path | Upload, wanted: Collection[str], dialect: Dialect) -> None:
        DataFile.__init__(self, data, dialect)
        with self.reading(), opened(data) as file:
            sheets = pd.read_excel(
                file, None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
        names = [name for name, cells in sheets.items() if cells.size]
        if (dialect.sheet not in names) if dialect.sheet else len(names) > 1:
            raise CannotCheck(
                f"{data} has {len(names)} sheets with data. Name one in {dialect.option('sheet')}. "
                f"{choices(dialect.sheet or '', names)}"
            )
        self._csv = (
            sheets[dialect.sheet or names[0]].to_csv(header=False, index=False) if names else ""
        )
        super().__init__(data, wanted, replace(dialect, separator=",", decimal="."))

    @contextmanager
    def _text(self) -> Iterator[Any]:
        yield io.StringIO(self._csv)


class _Totals:
    """To tell whether one of a file's rows is the sum of all the others."""

    def __init__(self) -> None:
        self._sums: dict[Any, float] = {}
        self._largest: dict[Any, list[tuple[float, float, int]]] = {}  # size, value and line

    def add(self, frame: pd.DataFrame) -> None:
        for name, column in frame.select_dtypes("number").items():
            values = np.nan_to_num(column.to_numpy(np.float64))
            top = pd.Series(np.abs(values)).nlargest(2).index
            found = [(abs(values[k]), values[k], frame.index[k]) for k in top]
            self._largest[name] = sorted([*self._largest.get(name, []), *found])[-2:]
            self._sums[name] = self._sums.get(name, 0) + float(values.sum())

    def require_none(self) -> None:
        for name, largest in self._largest.items():
            if len(largest) == 2:
                (second, _, _), (size, value, line) = largest
                if size > 2 * second and abs(self._sums[name] - 2 * value) <= _ROUNDING * size:
                    raise CannotCheck(
                        f"line {line} is a total, not a row: its {name!r} is the sum of all the "
                        "others. Delete it"
                    )
