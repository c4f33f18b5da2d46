"""Findings, advice and notes as codes with data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Fact:
    """Something to say. Its data are also its attributes.

    `words/sentences.py` fills in its template, and has one for each code that comes without.
    """

    def __init__(self, code: str, template: str | None = None, /, **data: Any) -> None:
        self.code, self.template, self.data = code, template, data

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["data"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fact) and (self.code, self.data) == (other.code, other.data)

    def __hash__(self) -> int:
        return hash(self.code)

    def __repr__(self) -> str:
        return f"Fact({self.code!r}, {self.data!r})"


class Picture(Fact):
    """Something to draw, by `panel(axes, picture)`."""

    def __init__(self, panel: Callable[[Any, "Picture"], None], /, **data: Any) -> None:
        super().__init__(panel.__name__, **data)
        self.panel = panel

    def draw(self, axes: Any) -> None:
        self.panel(axes, self)


@dataclass(frozen=True)
class Region:
    """Some rows, picked by one view: a range of it, a level, or those where it is missing."""

    view: str
    low: float | None = None  # None where the range is open
    high: float | None = None
    level: str | None = None
    is_missing: bool = False
    is_rare: bool = False  # a level too rare to be named
    is_date: bool = False
    resolution: float = 0.0  # how finely the ends are worth printing
    within: "Region | None" = None  # of another view, for a crossed slice


@dataclass(frozen=True)
class Gap:
    """The outcomes' mean beside the model's, in a region or, without one, overall."""

    region: Region | None
    observed: float
    predicted: float
    # "error" for plain amounts, "rate" where their ratio matters, "coverage" for the share of rows
    # above a quantile, "events" for censored ones, and "residual" for any other unit.
    measure: str = "error"

    @property
    def size(self) -> float:
        return self.observed - self.predicted


@dataclass(frozen=True, eq=False)
class Rates:
    """Observed beside predicted, with one figure for each bin of a view."""

    what: str  # "rate", "coverage" or "mean"
    x: Any
    observed: Any
    predicted: Any
    sds: Any  # of the observed figures, under a correct model
    lineup: Any  # (plots, bins): those on the lineup's rows, the real plot's first
