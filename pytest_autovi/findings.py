"""The parts of a result: its findings, segments and periods, and the data of its figures."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact, Picture, Region
from pytest_autovi.patterns import EVERYWHERE, OVER_LIMIT, PREPOSITIONS
from pytest_autovi.wording import printable
from pytest_autovi.words.sentences import say, where

POINTS = 1000  # the most rows that a result keeps for its figures
_nothing = partial(np.empty, (0, 0))


class Cost(Fact):
    """Its `code` says which data it has: such as "mean" or "standard_error"."""

    def __str__(self) -> str:
        return say(self)

    def to_dict(self) -> dict[str, Any]:
        plain = {k: v for k, v in self.data.items() if not isinstance(v, Region)}
        return {"code": self.code, "sentence": str(self), **plain}


@dataclass(frozen=True, repr=False)
class Finding:
    """One reason that a check failed.

    Attributes
    ----------
    pattern : the kind of fault, such as "non-linearity" or "outliers"
    view : the column that it shows against, or "fitted"
    severity : "weak", "moderate" or "strong"
    rows : positions, in the data as given, of the rows that it is about; at most 20
    description, advice : what is wrong and what to try, in words
    effect, remedy : the same, as codes with data
    cost : what the fault does to the model's use, as data; `str` gives its sentence. None for a
        comparison with a baseline.
    output : for predictions of several columns, the output, bound, quantile or class
    """

    pattern: str
    view: str
    severity: str
    rows: tuple[int, ...]
    effect: Fact
    remedy: Fact
    output: str | None = None
    cost: "Cost | None" = None

    @property
    def title(self) -> str:
        """Its pattern, and its view if that tells where to look."""
        is_a_columns_limit = self.pattern == OVER_LIMIT and self.view != "fitted"
        output = f" ({printable(self.output, 40)})" if self.output else ""
        if self.pattern in EVERYWHERE and not is_a_columns_limit:
            return self.pattern + output
        preposition = PREPOSITIONS.get(self.pattern, "against")
        return f"{self.pattern} {preposition} {printable(self.view, 40)}{output}"

    @property
    def description(self) -> str:
        return say(self.effect)

    @property
    def advice(self) -> str:
        return say(self.remedy)

    def to_dict(self) -> dict[str, Any]:
        names = ("pattern", "view", "severity", "description", "advice", "output")
        plain = {name: getattr(self, name) for name in names}
        return {**plain, "rows": list(self.rows), "cost": self.cost and self.cost.to_dict()}

    def __repr__(self) -> str:
        return f"<Finding: {self.severity} {self.title}: {self.description}>"


@dataclass(frozen=True)
class Segment:
    """Some rows' metric, before and after. The baseline's is rounded, to `within` that much."""

    region: Region
    rows: int
    metric: str
    old: float
    new: float
    within: float
    passed: bool

    @property
    def verdict(self) -> str:
        return "passed" if self.passed else "failed"

    @property
    def where(self) -> str:
        return where(self.region)

    def to_dict(self) -> dict[str, Any]:
        names = ("where", "rows", "metric", "old", "new", "within", "verdict")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Period:
    """One period of a batch of several."""

    label: str
    rows: int
    metrics: dict[str, float] | None = field(hash=False)
    verdict: str  # "passed", "failed" or "could not check"
    finding: str = ""  # the title of its first

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"


@dataclass(frozen=True)
class Change:
    """How a metric moved from the baseline's. `low` and `high` bound the relative change."""

    metric: str
    old: float
    new: float
    low: float
    high: float
    margin: float
    paired: bool
    worst: Segment | None
    capped: bool = False  # whether both figures are of capped losses, as the baseline had wild rows

    @property
    def share(self) -> float:
        return self.new / self.old - 1 if self.old else 0.0


@dataclass(frozen=True)
class Decisive:
    """The statistic that made a check significant, where the network's score didn't."""

    name: str
    scores: tuple[float, ...]  # about -log p: the real plot's, then the nulls'
    to_beat: float


@dataclass(frozen=True, kw_only=True, eq=False)
class PlotData:
    """What a result keeps for its figures: under 100 kB, whatever the number of rows."""

    plot: Picture  # the view that stands out most
    pictures: tuple[Picture, ...] = ()  # one for each finding
    # The rest is of a residual check's lineup.
    x: Floats = field(default_factory=_nothing)  # of the lineup's points
    lineup: Floats = field(default_factory=_nothing)  # (plots, points), the real one first
    lineup_vss: tuple[float, ...] = ()
    raster: Floats = field(default_factory=_nothing)  # what the network saw
    totals: Floats = field(default_factory=_nothing)  # the rows in each of its bins
    features: Floats = field(default_factory=_nothing)  # of the real plot, then of the first nulls
    boot_features: Floats | None = None
    vss_model: str | None = None
    decisive: Decisive | None = None
