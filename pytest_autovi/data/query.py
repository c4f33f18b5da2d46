"""A query of a database, and `${NAME}`s from the environment. Imports nothing heavy."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from pytest_autovi.errors import CannotCheck

_NAME = r"\$(\$?)\{([A-Za-z_]\w*)\}"  # with a doubled $, it stands for itself
# Comments and quoted text come first, so that a name inside one is found with it.
_SQL_PART = re.compile(
    rf"""--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|"[^"]*"|[\w.]*{_NAME}[\w.]*|:""", re.DOTALL
)


@dataclass(frozen=True)
class Query:
    """Its address may hold a password, so nothing prints it."""

    url: str = field(repr=False)
    sql: str
    parameters: dict[str, str] = field(repr=False, hash=False)
    folder: Path = Path()  # which a SQLite file's path is relative to

    @classmethod
    def of(cls, url: str | None, sql: str | None, folder: Path = Path()) -> "Query":
        if not (url and sql):
            raise CannotCheck("Give both database and sql: its URL, and the query.")
        # In a user or password, a value's own marks mustn't be taken for those of the URL.
        login, at, place = url.rpartition("@")
        scheme, marks, login = login.rpartition("://")
        url = expanded(scheme) + marks + expanded(login, in_url=bool(marks)) + at + expanded(place)
        return cls(url, *_bound(sql), folder)

    @property
    def name(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return "The query's result"


def expanded(text: str, *, in_url: bool = False) -> str:
    def value(found: re.Match[str]) -> str:
        if found[1]:
            return found[0][1:]
        return quote(_value(found[2]), safe="") if in_url else _value(found[2])

    return re.sub(_NAME, value, text)


def _value(name: str) -> str:
    if not os.environ.get(name):  # CI services give an unset secret as an empty one
        raise CannotCheck(f"The environment variable {name} is unset or empty.")
    return os.environ[name]


def _bound(sql: str) -> tuple[str, dict[str, str]]:
    """With a parameter for each name, and every other colon escaped for SQLAlchemy."""
    parameters = {}

    def part(found: re.Match[str]) -> str:
        text = found[0]
        names = [name for name in re.finditer(_NAME, text) if not name[1]]
        if text.startswith(("--", "/*")) or not names:
            return text.replace("$${", "${").replace(":", r"\:")
        if text not in (names[0][0], f"'{names[0][0]}'"):
            raise CannotCheck(
                f"In a query, {names[0][0]} is a value of its own, so it can't be part of a name "
                "or of longer text. Join it in SQL, as with ||."
            )
        parameters[names[0][2]] = _value(names[0][2])
        return f":{names[0][2]}"

    return _SQL_PART.sub(part, sql), parameters
