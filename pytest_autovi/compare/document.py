"""What a baseline holds, in format 3. docs/baselines.md describes it for users."""

from typing import Annotated

from msgspec import Meta, Struct

from pytest_autovi.compare.axes import Axis
from pytest_autovi.data.columns import FITTED
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import SQUARED, OwnLoss

FORMAT_VERSION = 3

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
    interval: float | None = None  # its coverage
    classes: int = 0  # how many, if over two

    @classmethod
    def of(cls, fit: Fit) -> "MadeFrom":
        joint = fit.joint
        return cls(
            in_sample=not fit.held_out,
            family=fit.family.name if fit.family else None,
            target=fit.target,
            weighted=fit.weights is not None,
            quantile=fit.quantile,
            interval=joint.coverage if joint else None,
            classes=len(joint.classes) if joint else 0,
        )

    def require_like(self, other: "MadeFrom", this: str, that: str) -> None:
        for mine, theirs in zip(self._words(other), other._words(self), strict=True):
            if mine != theirs:
                raise CannotCheck(
                    f"Unlike things can't be compared: {this} {mine}, but {that} {theirs}. Make "
                    "both in the same way, or make a new baseline."
                )

    @property
    def _predicted(self) -> str:
        if self.interval:
            return f"an interval of {100 * self.interval:g}%"
        if self.classes:
            return f"{self.classes} classes"
        return f"the {self.quantile:g} quantile" if self.quantile else "the mean"

    def _words(self, other: "MadeFrom") -> tuple[str, ...]:
        return (
            "is in sample" if self.in_sample else "is held out",
            f"is of {self._predicted}",
            f"has the family {self.family!r}" if self.family else "has no family",
            f"has the target {self.target!r}" if self.target and other.target else "",
            "has weights" if self.weighted else "has no weights",
        )


class Means(Part, frozen=True, kw_only=True):
    """A table with a line for each bin or period. A figure that would tell a row is None."""

    rows: list[Count]
    bias: list[Number | None]  # the mean error; for a quantile, the excess share of rows above it
    losses: dict[str, list[Size | None]]
    volume: list[Number | None] = []  # the mean prediction
    weight: list[Size | None] = []  # the mean weight, if rows have them

    def __post_init__(self) -> None:
        columns = [self.bias, *self.losses.values(), *filter(None, [self.volume, self.weight])]
        if SQUARED not in self.losses or any(len(column) != len(self.rows) for column in columns):
            raise ValueError("a table doesn't add up")


class Inputs(Part, frozen=True, kw_only=True):
    """What one column's values are like, on all rows, labelled or not."""

    rows: list[Count]  # by bin
    usual: dict[str, Size]  # for each statistic that is judged, what few periods exceed
    range: tuple[Number, Number] | None = None
    magnitude: Number | None = None  # the mean of log |x|
    spread: Number | None = None  # the log of the distance between its outer deciles
    more_levels: tuple[str, ...] = ()  # known, but with no bin of their own
    broken_levels: tuple[str, ...] = ()  # with a bin, but seen only in a broken period
    sketch: bytes = b""  # a Bloom filter of the levels that are too rare to name
    moves: bool = False  # it follows the calendar, so it takes new values
    roster: bool = False  # each level has one row in every period


class Column(Part, frozen=True, kw_only=True):
    name: str
    axis: Axis
    inputs: Inputs
    errors: Means | None = None
    ordinary: Means | None = None  # the same without any wild periods, for nights
    noise: dict[str, Size] = {}  # of each loss within a bin: its variance over its squared mean
    # Variances between periods: of a bin's mean error over its mean square, and of its log loss.
    between: tuple[Size, Size] = (0.0, 0.0)

    def __post_init__(self) -> None:
        if any(
            len(t.rows) != self.axis.size for t in (self.inputs, self.errors, self.ordinary) if t
        ):
            raise ValueError(f"the table of {self.name!r} doesn't add up")


class Tail(Part, frozen=True, kw_only=True):
    """A Pareto tail: this share of errors are over `start`."""

    start: Size
    share: Size
    index: Size


class Errors(Part, frozen=True, kw_only=True):
    own_loss: OwnLoss | None = None
    metric: str | None = None  # the one that it was made with
    probe: Number | None = None  # what a user's own metric gives on fixed rows, to know it by
    caps: dict[str, Size]  # on each row's loss; that of the absolute loss is the error's own
    capped: Count = 0  # how many rows were past them
    tail: Tail
    overall: Means
    noise: dict[str, Size]
    weighs: bool = True  # whether the rows' weights count
    refusal: str = ""  # why nothing can be compared with these errors

    def __post_init__(self) -> None:
        if not self.overall.losses.keys() == self.noise.keys() <= self.caps.keys():
            raise ValueError("its losses don't add up")


class Periods(Part, frozen=True, kw_only=True):
    column: str
    count: Count
    rows: Count = 0  # in a usual one
    errors: Means | None = None
    # The centre and SD of the periods' worst segments, in standard errors: by loss, by bias, and
    # by loss among any series.
    worst: tuple[tuple[Number, Size], ...] = ()


class Pairing(Part, frozen=True, kw_only=True):
    """Sums of each loss over groups of rows, which a hash of each row picks."""

    key: tuple[str, ...]  # the columns that tell rows apart, beside the outcome
    digest: str  # of all rows' keys
    starts: list[Count]  # each group's first cell
    rows: list[Count] = []  # without these, only the very same rows pair
    sums: dict[str, list[Size]]

    def __post_init__(self) -> None:
        sizes = {len(self.rows or self.starts), *map(len, self.sums.values())}
        if sizes != {len(self.starts)}:
            raise ValueError("a pairing doesn't add up")


class Predictions(Part, frozen=True, kw_only=True):
    """A sample of the old model's predictions, under salted hashes of their rows' ids."""

    salt: Count
    ids: bytes  # little-endian uint64, rising
    values: bytes  # little-endian float64; each row's columns together

    def __post_init__(self) -> None:
        if not self.ids or len(self.values) % len(self.ids) or len(self.ids) % 8:
            raise ValueError("its predictions don't add up")


class Document(Part, frozen=True, kw_only=True):
    format_version: int
    output: str | None = None  # a file has a document for each of several
    rows: Annotated[int, Meta(gt=0)]
    metrics: dict[str, Number]
    made_from: MadeFrom
    rows_without_prediction: Count
    left_out: dict[str, str] = {}  # column: reason
    notes: list[str] = []
    view_names: list[str]
    errors: Errors | None = None
    periods: Periods | None = None
    pairings: list[Pairing] = []
    predictions: Predictions | None = None
    views: list[Column]

    def __post_init__(self) -> None:
        if [view.name for view in self.views] != self.view_names or self.view_names[:1] != [FITTED]:
            raise ValueError("some of its views are missing")
        losses = self.errors.overall.losses.keys() if self.errors else None
        if any(
            (view.errors.losses.keys() if view.errors else None) != losses for view in self.views
        ):
            raise ValueError("its losses don't add up")
        if self.errors and not (self.metrics.get("rmse", 0) > 0 and "mae" in self.metrics):
            raise ValueError("its RMSE must be above 0")
