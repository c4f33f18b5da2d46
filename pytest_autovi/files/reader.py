"""Read CSV, TSV (gzipped or not) and Parquet files, whole or in batches."""

import csv
import gzip
import warnings
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.files.cells import CATEGORIES, NUMBERS, converted
from pytest_autovi.files.layout import HEAD_LINES, layout_of, simplified
from pytest_autovi.fits.variables import MAX_ROWS

_BATCH_ROWS = 500_000
_BATCH_CELLS = 5_000_000
_MAX_LINE = 1_000_000


class DataFile:
    """`wanted` names columns that are expected, to find the header by; `label` is for messages."""

    def __init__(self, path: Path, wanted: Collection[str] = (), label: str | None = None) -> None:
        self.path, self.label = path, label or str(path)
        self._is_parquet = path.suffix.lower() in (".parquet", ".pq")
        self.decimal: str | None = "."
        with self._reading():
            if path.suffix.lower() in (".xls", ".xlsx", ".pkl", ".pickle", ".json", ".zip"):
                raise CannotCheck(
                    "only CSV, TSV and Parquet files are read. Export it as one of them"
                )
            if self._is_parquet:
                with self._parquet() as file:
                    self.names = list(file.schema_arrow.names)
            else:
                with self._text() as text:
                    head = list(islice(iter(lambda: text.readline(_MAX_LINE), ""), HEAD_LINES))
                if any("\0" in line for line in head[:3]):
                    raise CannotCheck("it isn't UTF-8 text. Save it as CSV UTF-8")
                self._layout = layout_of(head, wanted)
                self.names, self.decimal = self._layout.names, self._layout.decimal

    def find(self, name: str) -> int | None:
        """A column's place: by its exact name, or else whatever its letter case and spacing."""
        found = [k for k, own in enumerate(self.names) if own == name]
        found = found or [
            k for k, own in enumerate(self.names) if simplified(own) == simplified(name)
        ]
        if len(found) > 1:
            raise CannotCheck(
                f"{self.label} has {len(found)} columns called {name!r}. Rename all but one."
            )
        return found[0] if found else None

    def batches(self, kinds: Mapping[str, str | None]) -> Iterator[pd.DataFrame]:
        """The columns that `kinds` names. A kind of None is settled by the first batch."""
        places = {}
        for name in kinds:
            if (place := self.find(name)) is None:
                raise CannotCheck(
                    f"{self.label} has no column {name!r}. {choices(name, self.names)}"
                )
            places[name] = place
        kinds = dict(kinds)
        decimal, unit = self.decimal, "row" if self._is_parquet else "line"
        raw = (
            self._parquet_batches(places) if self._is_parquet else self._text_batches(places, kinds)
        )
        while True:
            with self._reading():
                batch = next(raw, None)
                if batch is None:
                    return
                columns = {}
                for name, column in batch.items():
                    columns[name], kinds[name] = _typed(
                        column, kinds[name], decimal, lambda k: f"on {unit} {k:,}"
                    )
            yield pd.DataFrame(columns, copy=False)

    def read(self, kinds: Mapping[str, str | None], most: int = MAX_ROWS) -> pd.DataFrame:
        parts, rows = [], 0
        for batch in self.batches(kinds):
            parts.append(batch)
            if (rows := rows + len(batch)) > most:
                raise CannotCheck(f"{self.label} has over {most:,} rows, the limit. Sample them.")
        if not rows:
            raise CannotCheck(f"{self.label} has a header but no rows.")
        return pd.concat(parts)

    def _text_batches(
        self, places: dict[str, int], kinds: dict[str, str | None]
    ) -> Iterator[dict[str, Any]]:
        layout = self._layout
        with self._text() as text:
            for _ in range(layout.header_line):
                text.readline()
            # One column more than the header, to catch a row that has too many.
            width = len(self.names) + 1
            chunks = pd.read_csv(
                text,
                sep=layout.separator,
                decimal=layout.decimal or ".",
                header=None,
                names=range(width),
                index_col=False,
                dtype={places[name]: object for name, kind in kinds.items() if kind == CATEGORIES},
                keep_default_na=False,
                na_values=[""],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=max(min(_BATCH_ROWS, _BATCH_CELLS // width), 1),
            )
            for chunk in chunks:
                chunk.index += layout.header_line + 1
                if (spilled := chunk[width - 1].first_valid_index()) is not None:
                    raise CannotCheck(
                        f"line {spilled!s} has more cells than the header. Put quotes around cells "
                        f"that hold a {layout.separator!r}"
                    )
                chunk = chunk.dropna(how="all")
                last = chunk[0].tail(1).astype(str).str.fullmatch(r"(?i)(grand )?totals?:? *")
                if last.any() and (chunk[0] == chunk[0].iloc[-1]).sum() == 1:
                    raise CannotCheck(f"line {last.index[0]} is a total, not a row. Delete it")
                yield {name: chunk[place].rename(name) for name, place in places.items()}

    def _parquet_batches(self, places: dict[str, int]) -> Iterator[dict[str, Any]]:
        start, own = 1, {name: self.names[place] for name, place in places.items()}
        with self._parquet() as file:
            for batch in file.iter_batches(
                _BATCH_ROWS, columns=[*{*own.values()}], use_threads=False
            ):
                index = pd.RangeIndex(start, start := start + len(batch))
                yield {
                    name: batch.column(column)
                    .to_pandas(strings_to_categorical=True, date_as_object=False)
                    .set_axis(index)
                    .rename(name)
                    for name, column in own.items()
                }

    def _text(self) -> TextIO:
        if self.path.suffix.lower() == ".gz":
            return gzip.open(self.path, "rt", encoding="utf-8-sig")
        return self.path.open(encoding="utf-8-sig")

    def _parquet(self) -> Any:
        from pyarrow.parquet import ParquetFile

        # Read as it is needed, so that one huge row group takes no more memory than small ones.
        return ParquetFile(self.path, pre_buffer=False, buffer_size=1 << 20)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", pd.errors.ParserWarning)
                yield
        except FileNotFoundError:
            raise CannotCheck(f"There is no file {self.label}.") from None
        except UnicodeError:
            raise CannotCheck(
                f"{self.label} can't be read: it isn't UTF-8 text. Save it as CSV UTF-8."
            ) from None
        except (
            OSError,
            ValueError,
            EOFError,
            csv.Error,
            zlib.error,
            pd.errors.ParserWarning,
        ) as error:
            cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
            raise CannotCheck(f"{self.label} can't be read: {cause}.") from None


def _typed(
    column: "pd.Series[Any]", kind: str | None, decimal: str | None, place: Callable[[int], str]
) -> tuple["pd.Series[Any]", str | None]:
    if column.dtype.kind == "b":
        return column.astype(float) if kind == NUMBERS else column, kind
    if column.dtype.kind in "fiu" and kind in (None, NUMBERS):
        return column, NUMBERS if kind or column.notna().any() else None
    if column.dtype.kind in "Mm" and kind is None:
        return column, kind
    return converted(column, kind, decimal, place)
