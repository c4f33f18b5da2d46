"""Read a CSV or TSV file, gzipped or not, or Parquet files, whole or in batches."""

import csv
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from pytest_autovi.data.cells import converted
from pytest_autovi.data.columns import MAX_ROWS
from pytest_autovi.data.dialect import CATEGORIES, LABELS, NUMBERS, Dialect
from pytest_autovi.data.layout import HEAD_LINES, layout_of, simplified
from pytest_autovi.errors import CannotCheck, choices

_BATCH_ROWS, _BATCH_CELLS = 500_000, 5_000_000
_MAX_LINE = 1_000_000
_PARQUET = re.compile(r"\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd?|brotli|lz4))?$", re.IGNORECASE)
_OTHER_FORMATS = (".xls", ".xlsx", ".pkl", ".pickle", ".json", ".zip")

Kinds = Mapping[str, str | None]  # of each wanted column; None is settled by the first batch


@dataclass(frozen=True)
class Upload:
    """A file that is in memory."""

    name: str
    content: bytes = field(repr=False)

    def __str__(self) -> str:
        return self.name


def is_parquet(name: str) -> bool:
    """Writers put the codec on either side, as in x.snappy.parquet and x.parquet.gzip."""
    return bool(_PARQUET.search(name))


def open_table(data: Path | Upload, wanted: Collection[str], dialect: Dialect) -> "DataFile":
    """`wanted` names columns that are expected, to find a text file's header by."""
    suffix = Path(data.name).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise CannotCheck(
            f"{data} can't be read: only CSV, TSV and Parquet files are. Export it as one."
        )
    many = isinstance(data, Path) and (data.is_dir() or (not data.exists() and "*" in str(data)))
    if many or is_parquet(data.name):
        from pytest_autovi.data.parquet import ParquetFiles

        return ParquetFiles(data, dialect)
    return TextFile(data, wanted, dialect)


class DataFile:
    names: list[str]

    def __init__(self, data: Path | Upload, dialect: Dialect) -> None:
        self.data, self.dialect = data, dialect

    def find(self, name: str) -> int | None:
        """A column's place: by its exact name, or else whatever its letter case and spacing."""
        found = [k for k, own in enumerate(self.names) if own == name]
        found = found or [
            k for k, own in enumerate(self.names) if simplified(own) == simplified(name)
        ]
        if len(found) > 1:
            raise CannotCheck(
                f"{self.data} has {len(found)} columns called {name!r}. Rename all but one."
            )
        return found[0] if found else None

    def places(self, kinds: Kinds) -> dict[str, int]:
        for name in kinds:
            if self.find(name) is None:
                raise CannotCheck(
                    f"{self.data} has no column {name!r}. {choices(name, self.names)}"
                )
        return {name: self.find(name) or 0 for name in kinds}

    def batches(self, kinds: Kinds) -> Iterator[pd.DataFrame]:
        frames = self._frames(self.places(kinds), dict(kinds))
        while True:
            with self.reading():
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    def read(self, kinds: Kinds, most: int = MAX_ROWS) -> pd.DataFrame:
        parts, rows = [], 0
        for batch in self.batches(kinds):
            parts.append(batch)
            if (rows := rows + len(batch)) > most:
                raise CannotCheck(f"{self.data} has over {most:,} rows, the limit. Sample them.")
        if not rows:
            raise CannotCheck(f"{self.data} has a header but no rows.")
        return pd.concat(parts, ignore_index=True)

    def _frames(
        self, places: dict[str, int], kinds: dict[str, str | None]
    ) -> Iterator[pd.DataFrame]:
        raise NotImplementedError

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)
                yield
        except FileNotFoundError:
            raise CannotCheck(f"There is no file {self.data}.") from None
        except UnicodeError:
            raise CannotCheck(
                f"{self.data} can't be read: it isn't "
                f"{self.dialect.encoding or 'UTF-8'} text. Name "
                f"its encoding, such as cp1252 or utf-16, in {self.dialect.option('encoding')}."
            ) from None
        except (
            OSError,
            ValueError,
            LookupError,
            EOFError,
            csv.Error,
            zlib.error,
            Warning,
        ) as error:
            cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
            raise CannotCheck(f"{self.data} can't be read: {cause}.") from None


class TextFile(DataFile):
    def __init__(self, data: Path | Upload, wanted: Collection[str], dialect: Dialect) -> None:
        super().__init__(data, dialect)
        with self.reading(), self._text() as text:
            head = list(islice(iter(lambda: text.readline(_MAX_LINE), ""), HEAD_LINES))
            if any("\0" in line for line in head[:3]):
                raise UnicodeError
            self._layout = layout_of(head, wanted, dialect)
        self.names = self._layout.names

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        data = self.data
        with data.open("rb") if isinstance(data, Path) else io.BytesIO(data.content) as file:
            binary: Any = gzip.open(file) if data.name.lower().endswith(".gz") else file  # noqa: SIM115
            yield io.TextIOWrapper(binary, self.dialect.encoding or "utf-8-sig")

    def _frames(
        self, places: dict[str, int], kinds: dict[str, str | None]
    ) -> Iterator[pd.DataFrame]:
        layout, width = (
            self._layout,
            len(self.names) + 1,
        )  # one more, to catch a row that is too long
        as_text = [
            k for k, kind in kinds.items() if kind in (CATEGORIES, LABELS) or not layout.decimal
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
            for chunk in chunks:
                chunk.index += layout.header_line + 1
                chunk = chunk.dropna(how="all")
                self._require_whole_rows(chunk)
                columns = {}
                for name, place in places.items():
                    columns[name], kinds[name] = self._typed(chunk[place].rename(name), kinds[name])
                yield pd.DataFrame(columns, copy=False)

    def _typed(self, column: Any, kind: str | None) -> tuple[Any, str | None]:
        if column.dtype.kind == "b":
            return column.astype(float) if kind == NUMBERS else column, kind
        if column.dtype.kind in "fiu" and kind in (None, NUMBERS):
            if self.dialect.missing:  # such as -999
                marks = pd.to_numeric(pd.Series(self.dialect.missing), errors="coerce")
                column = column.mask(column.isin(marks))
            return column, NUMBERS if kind or column.notna().any() else None
        return converted(column, kind, self._layout.decimal, self.dialect)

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
