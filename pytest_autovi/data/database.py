"""A query's rows, streamed in batches. Nothing is committed."""

import re
from collections.abc import Generator, Iterator, Sequence
from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa

from pytest_autovi.data.arrow import typed
from pytest_autovi.data.dialect import Dialect
from pytest_autovi.data.query import Query
from pytest_autovi.data.reader import DataFile
from pytest_autovi.errors import CannotCheck

_BATCH_ROWS = 50_000


class QueryResult(DataFile):
    def __init__(self, query: Query, dialect: Dialect) -> None:
        super().__init__(query, dialect)
        if not find_spec("sqlalchemy"):
            raise CannotCheck(
                "A query needs SQLAlchemy. Install the sql extra, pytest-autovi[sql]."
            )
        self._stream = _streamed(query)
        with self.reading():
            self.names = next(self._stream)

    def _frames(
        self, places: dict[str, int], kinds: dict[str, str | None]
    ) -> Iterator[pd.DataFrame]:
        rows = 0
        try:
            for batch in self._stream:
                cells, lines = list(zip(*batch, strict=True)), rows + 1
                yield pd.DataFrame(
                    {
                        name: typed(name, _array(cells[place]), kinds[name], self.dialect, lines)
                        for name, place in places.items()
                    },
                    copy=False,
                )
                rows += len(batch)
        finally:
            self._stream.close()
        if not rows:
            raise CannotCheck("it has no rows")


def _array(cells: Sequence[Any]) -> Any:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):  # SQLite lets a column hold anything
        return pa.array([None if cell is None else str(cell) for cell in cells])


def _streamed(query: Query) -> Generator[Any, None, None]:
    """The columns' names, and then each batch of rows."""
    import sqlalchemy

    try:
        url = sqlalchemy.make_url(query.url)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise CannotCheck(
            "database isn't a SQLAlchemy URL, such as postgresql+psycopg://user@host/name"
        ) from None
    is_sqlite, parameters = url.get_backend_name() == "sqlite", query.parameters
    if is_sqlite and url.database and not url.query:
        if not (path := query.folder / url.database).is_file():  # or connecting would make one
            raise CannotCheck(f"there is no file {path}")
        url = url.set(database=str(path))
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            if is_sqlite:  # which commits some statements by itself, and ranks text above numbers
                connection.exec_driver_sql("pragma query_only = on")
                parameters = {name: _number_or_text(text) for name, text in parameters.items()}
            streaming = connection.execution_options(yield_per=_BATCH_ROWS)
            with streaming.execute(sqlalchemy.text(query.sql), parameters) as result:
                yield list(map(str, result.keys()))
                yield from result.partitions(_BATCH_ROWS)
    except Exception as error:  # each driver has errors of its own
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
        cause += ". Write postgresql+psycopg://" if url.drivername == "postgres" else ""
        problem = CannotCheck(_without_secrets(cause, query.url))
    else:
        return
    raise problem  # out here, so that the driver's own error isn't chained to it


def _number_or_text(text: str) -> Any:
    if not re.fullmatch(r"-?(0|[1-9]\d{0,17})(\.\d+)?", text):
        return text
    return float(text) if "." in text else int(text)


def _without_secrets(text: str, url: str) -> str:
    """A driver may quote any part of its address, and a password with an @ is read as two."""
    login = url.partition("://")[2].rpartition("@")[0]
    settings = re.findall(r"[?&][^=]+=([^&]+)", url)
    secrets = {login.partition(":")[2], *settings}
    secrets |= {part for secret in secrets for part in re.split(r"[@:/;=?]", unquote(secret))}
    secrets |= {spelled for secret in secrets for spelled in (secret, unquote(secret))}
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text
