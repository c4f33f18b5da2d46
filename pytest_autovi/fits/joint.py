"""Several columns that predict one outcome together: quantiles, or classes' probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import LIKELIEST, MISSING_LEVEL, WIDTH, Variable

INTERVAL_SCORE = "interval_score"
_EDGE = 1e-15


@dataclass(frozen=True, eq=False)
class Joint:
    """It also stands as one outcome and one prediction, for whatever takes only those."""

    outcome: Floats  # for classes, the column of the true one
    predictions: Floats  # (rows, columns)
    quantiles: tuple[float, ...] = ()  # rising; none for classes
    is_interval: bool = False
    classes: tuple[str, ...] = ()

    @property
    def loss_name(self) -> str:
        return INTERVAL_SCORE if self.is_interval else "pinball" if self.quantiles else "log_loss"

    @property
    def coverage(self) -> float | None:
        """What the outer quantiles should hold between them."""
        return round(self.quantiles[-1] - self.quantiles[0], 9) if self.quantiles else None

    @cached_property
    def mu(self) -> Floats:
        """The quantiles' mean, or the likeliest class's probability."""
        columns = self.predictions
        return np.asarray(columns.mean(axis=1) if self.quantiles else columns.max(axis=1))

    @cached_property
    def y(self) -> Floats:
        """The outcome, or whether the likeliest class was right."""
        if self.quantiles:
            return self.outcome
        return np.where(np.isnan(self.outcome), np.nan, self.predictions.argmax(1) == self.outcome)

    @property
    def crossed(self) -> Ints:
        """The rows in which a quantile lies above a higher one."""
        is_crossed = (np.diff(self.predictions, axis=1) < 0).any(axis=1)
        return np.flatnonzero(is_crossed & bool(self.quantiles))

    @property
    def views(self) -> dict[str, Variable]:
        """What its one prediction doesn't show."""
        if self.quantiles:
            width = self.predictions[:, -1] - self.predictions[:, 0]
            return {WIDTH: Variable(width.astype(np.float32).astype(np.float64))}
        codes = np.where(np.isnan(self.mu), len(self.classes), self.predictions.argmax(axis=1))
        return {LIKELIEST: Variable(codes, (*self.classes, MISSING_LEVEL))}

    def losses(self) -> Floats:
        """Of complete rows. An interval's score is Gneiting and Raftery's (2007), and for several
        intervals it is their weighted mean."""
        if not self.quantiles:
            own = self.predictions[np.arange(len(self.outcome)), self.outcome.astype(np.intp)]
            return np.asarray(-np.log(own.clip(_EDGE, 1)))
        levels, errors = np.array(self.quantiles), self.outcome[:, None] - self.predictions
        total = (errors * (levels - (errors < 0))).sum(axis=1)
        return np.asarray(total / (levels[levels < 0.5].sum() if self.is_interval else len(levels)))

    def misses(self) -> Floats:
        """Whether each outcome is outside the outer quantiles."""
        y = self.outcome
        return np.asarray(((y < self.predictions[:, 0]) | (y > self.predictions[:, -1])) * 1.0)

    def take(self, rows: Ints | slice) -> "Joint":
        return replace(self, outcome=self.outcome[rows], predictions=self.predictions[rows])

    def __add__(self, other: "Joint") -> "Joint":
        predictions = np.vstack([self.predictions, other.predictions])
        return replace(self, outcome=np.r_[self.outcome, other.outcome], predictions=predictions)
