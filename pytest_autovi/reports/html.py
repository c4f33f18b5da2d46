"""The HTML templates. Jinja escapes every value, so users' text stays text."""

import base64
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment


def part(name: str, *arguments: Any) -> str:
    """One of the macros of parts.html."""
    return str(getattr(_parts(), name)(*arguments))


def style() -> str:
    return _read("report.css")


def encoded(picture: bytes) -> str:
    return base64.b64encode(picture).decode()


@cache
def _parts() -> Any:
    return Environment(autoescape=True).from_string(_read("parts.html")).module


def _read(name: str) -> str:
    return (files("pytest_autovi.reports") / "templates" / name).read_text("utf-8")
