"""The two outcomes other than a pass, and help with wording them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pytest_autovi.wording import inert

if TYPE_CHECKING:
    from pytest_autovi.lineup.result import Result


class CannotCheck(ValueError):
    """No verdict could be reached. The message names the cause and the way out."""

    __module__ = "pytest_autovi"

    def __init__(self, message: str) -> None:
        super().__init__(inert(message))


class ResidualsNotOk(AssertionError):
    """A check failed. `result` holds the details."""

    __module__ = "pytest_autovi"

    def __init__(self, message: str, result: "Result") -> None:
        super().__init__(message, result)
        self.result = result

    def __str__(self) -> str:
        return str(self.args[0])


def choices(name: object, known: Iterable[object], most: int = 12) -> str:
    """The sentence that follows an unknown name: the nearest right one, or what there is."""
    from difflib import get_close_matches

    by_lower = {str(k).lower(): str(k) for k in known}
    if nearest := get_close_matches(str(name).lower(), by_lower, n=1):
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    listed = ", ".join(repr(k) for k in [*by_lower.values()][:most])
    return f"Choose from {listed}{', ...' * (len(by_lower) > most)}."
