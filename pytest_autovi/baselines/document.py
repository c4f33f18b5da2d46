"""What a baseline file holds, in format 2. docs/baselines.md describes it for users."""

from typing import Annotated

from msgspec import Meta, Struct

from pytest_autovi.baselines.axes import Axis
from pytest_autovi.data.columns import FITTED
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED, OwnLoss

FORMAT_VERSION = 2

Count = Annotated[int, Meta(ge=0)]
Size = Annotated[float, Meta(ge=0, le=1e300)]
Number = Annotated[float, Meta(ge=-1e300, le=1e300)]


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class MadeFrom(Part, frozen=True, kw_only=True):
    in_sample: bool
    family: str | None
    target: str | None
    weighted: bool
    quantile: float | None = None

    @classmethod
    def of(cls, fit: Fit) -> "MadeFrom":
        return cls(
            in_sample=not fit.held_out,
            family=fit.family.name if fit.family else None,
            target=fit.target,
            weighted=fit.weights is not None,
            quantile=fit.quantile,
        )

    def require_like(self, other: "MadeFrom", this: str, that: str) -> None:
        for mine, theirs in zip(self._words(other), other._words(self), strict=True):
            if mine != theirs:
                raise CannotCheck(
                    f"Unlike things can't be compared: {this} {mine}, but {that} {theirs}. Make "
                    "both in the same way, or make a new baseline."
                )

    def _words(self, other: "MadeFrom") -> tuple[str, ...]:
        return (
            "is in sample" if self.in_sample else "is held out",
            f"is of the {self.quantile:g} quantile" if self.quantile else "is of the mean",
            f"has the family {self.family!r}" if self.family else "has no family",
            f"has the target {self.target!r}" if self.target and other.target else "",
            "has weights" if self.weighted else "has no weights",
        )


class Table(Part, frozen=True, kw_only=True):
    """Errors by bin or by period, each capped. A bin of too few rows is all zeros."""

    rows: list[Count]
    bias: list[Number]
    losses: dict[str, list[Size]]  # means
    cvs: dict[str, list[Size]]  # each loss's coefficient of variation

    def __post_init__(self) -> None:
        columns = [self.bias, *self.losses.values(), *self.cvs.values()]
        whole = SQUARED in self.losses and self.losses.keys() == self.cvs.keys()
        if not whole or any(len(column) != len(self.rows) for column in columns):
            raise ValueError("a table doesn't add up")


class Inputs(Part, frozen=True, kw_only=True):
    """One column's values, on all rows. Each share is the largest in any period."""

    rows: list[Count]  # by bin
    missing: Size
    commonest: Size
    strange: Size  # unnamed levels, or numbers far out of range
    magnitude: tuple[Number, Size] | None = None  # of log |x|: its mean, and SD between periods
    spread: Number | None = None  # log SD, within a period
    by_period: bool = False  # it is constant within a period, as a calendar column is
    cycles: bool = False  # its values came round again and again, so all of them have been seen


class View(Part, frozen=True, kw_only=True):
    name: str
    axis: Axis
    inputs: Inputs
    errors: Table | None = None
    # Variances between periods: of a bin's mean error over its mean square, and of its log loss.
    between: tuple[Size, Size] = (0.0, 0.0)

    def __post_init__(self) -> None:
        if any(len(t.rows) != self.axis.size for t in (self.inputs, self.errors) if t):
            raise ValueError(f"the table of {self.name!r} doesn't add up")


class Tail(Part, frozen=True, kw_only=True):
    """A Pareto tail: this share of errors are over `start`."""

    start: Size
    share: Size
    index: Size


class Errors(Part, frozen=True, kw_only=True):
    own_loss: OwnLoss | None = None
    caps: dict[str, Size]  # for each loss; that of the absolute loss is the error's own
    tail: Tail
    overall: Table

    def __post_init__(self) -> None:
        named = {SQUARED, *([self.own_loss.name] if self.own_loss else [])}
        if not named <= self.overall.losses.keys() <= self.caps.keys() or ABSOLUTE not in self.caps:
            raise ValueError("its losses don't add up")


class Periods(Part, frozen=True, kw_only=True):
    column: str
    count: Count
    errors: Table | None = None


class Pairing(Part, frozen=True, kw_only=True):
    """Sums of each loss over pseudo-random groups of rows."""

    key: str  # what tells rows apart, beside the outcome
    digest: str  # of all keys, to tell whether later rows are the same
    starts: list[Count]  # each group's first cell
    sums: dict[str, list[Size]]

    def __post_init__(self) -> None:
        if any(len(sums) != len(self.starts) for sums in self.sums.values()):
            raise ValueError("a pairing doesn't add up")


class Document(Part, frozen=True, kw_only=True):
    format_version: int
    rows: Annotated[int, Meta(gt=0)]
    metrics: dict[str, Number]
    made_from: MadeFrom
    rows_without_prediction: Count
    left_out: dict[str, str] = {}  # column: reason
    view_names: list[str]
    errors: Errors | None = None
    periods: Periods | None = None
    pairings: list[Pairing] = []
    views: list[View]
    notes: list[str] = []  # only format 1 has these

    def __post_init__(self) -> None:
        if [view.name for view in self.views] != self.view_names or self.view_names[:1] != [FITTED]:
            raise ValueError("some of its views are missing")
        tables = [view.errors for view in self.views]
        losses = self.errors.overall.losses.keys() if self.errors else None
        if any((table.losses.keys() if table else None) != losses for table in tables):
            raise ValueError("its losses don't add up")
        if self.errors and not (self.metrics.get("rmse", 0) > 0 and "mae" in self.metrics):
            raise ValueError("its RMSE must be above 0")
