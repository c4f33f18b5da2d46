"""The two outcomes other than a pass, and help with wording them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pytest_autovi.wording import counted, inert

if TYPE_CHECKING:
    from pytest_autovi.result import Result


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
    return f"Choose from {listed}{', ...' if len(by_lower) > most else ''}."


def too_few_rows(n: int, dropped: int, least: int) -> CannotCheck:
    missing = f", after {dropped:,} with missing values were left out" if dropped else ""
    return CannotCheck(
        f"Too few rows: there {'is' if n == 1 else 'are'} {counted(n, 'row')}{missing}, and this "
        f"needs at least {least}."
    )


def exact_fit() -> CannotCheck:
    return CannotCheck(
        "The fit is exact: its residuals are only rounding error, so there is nothing to judge. "
        "Check that the outcome isn't constant or among the predictors, that there are more rows "
        "than coefficients, and that predictions are for held-out rows."
    )
