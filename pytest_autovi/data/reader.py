"""Open a table by its format, and read it whole or in batches."""

import gzip
import io
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from pytest_autovi.data.columns import MAX_ROWS
from pytest_autovi.data.dialect import Dialect
from pytest_autovi.data.layout import simplified
from pytest_autovi.data.query import Query
from pytest_autovi.errors import CannotCheck, choices

_PARQUET = re.compile(r"\.(parquet|parq|pq)(\.(gzip|gz|snappy|zstd?|brotli|lz4))?$", re.IGNORECASE)
_FORMATS = {
    "workbook": "xlsx xlsm xlsb xls ods",
    "Feather": "feather arrow ipc",
    "JSON Lines": "jsonl ndjson",
    "Stata": "dta",
    # The rest are refused.
    "an SPSS file": "sav zsav por",
    "a SAS file": "sas7bdat xpt",
    "an R file": "rds rda rdata",
    "a pickle, which could run code": "pkl pickle joblib",
    "JSON (JSON Lines must end in .jsonl)": "json",
    "a database, which takes a URL and a query": "db sqlite sqlite3 duckdb mdb accdb",
    "an archive": "zip tar tgz 7z rar bz2 xz zst",
    "a file of arrays": "npy npz h5 hdf5 mat nc",
    "an ORC or Avro file": "orc avro",
    "a picture": "png jpg jpeg gif svg webp tif tiff bmp heic",
    "a document": "pdf doc docx odt html htm xml numbers",
}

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


def open_table(
    data: Path | Upload | Query, wanted: Collection[str], dialect: Dialect
) -> "DataFile":
    """`wanted` names columns that are expected, to find a text file's header by."""
    from pytest_autovi.data import arrow, database, text

    if isinstance(data, Query):
        return database.QueryResult(data, dialect)
    if re.search(r"\w\w:/", str(data)):  # which may hold a password, so isn't repeated
        raise CannotCheck(
            f"That is an address, not a file. A database's goes in {dialect.option('database')}."
        )
    many = isinstance(data, Path) and (data.is_dir() or (not data.exists() and "*" in str(data)))
    if many or is_parquet(data.name):
        from pytest_autovi.data.parquet import ParquetFiles

        return ParquetFiles(data, dialect)
    suffix = Path(data.name.lower().removesuffix(".gz")).suffix[1:]
    format = next((name for name, suffixes in _FORMATS.items() if suffix in suffixes.split()), "")
    if format in ("Feather", "JSON Lines", "Stata"):
        return arrow.TypedFile(data, dialect, format)
    if format in ("", "workbook"):
        return (text.Workbook if format else text.TextFile)(data, wanted, dialect)
    raise CannotCheck(f"{data} can't be read: it is {format}. Export its table as CSV or Parquet.")


@contextmanager
def opened(data: Any) -> Iterator[Any]:
    """A path or an upload, as bytes."""
    with data.open("rb") if isinstance(data, Path) else io.BytesIO(data.content) as file:
        yield gzip.open(file) if data.name.lower().endswith(".gz") else file  # noqa: SIM115


class DataFile:
    names: list[str]
    remark = ""  # on why a column may be missing

    def __init__(self, data: Path | Upload | Query, dialect: Dialect) -> None:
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
                    f"{self.data} has no column {name!r}. {choices(name, self.names)}{self.remark}"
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

    def read(
        self,
        kinds: Kinds,
        most: int = MAX_ROWS,
        progress: Callable[[int], None] = lambda rows: None,
    ) -> pd.DataFrame:
        parts, rows = [], 0
        for batch in self.batches(kinds):
            parts.append(batch)
            progress(len(batch))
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
        except MemoryError:
            raise
        except UnicodeError:
            raise CannotCheck(
                f"{self.data} can't be read: it isn't "
                f"{self.dialect.encoding or 'UTF-8'} text. If it is text, name "
                f"its encoding, such as cp1252 or utf-16, in {self.dialect.option('encoding')}."
            ) from None
        except Exception as error:  # each format's library has errors of its own
            cause = str(getattr(error, "strerror", None) or error).strip().rstrip(".")
            raise CannotCheck(f"{self.data} can't be read: {cause}.") from None
