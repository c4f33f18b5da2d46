"""Errors counted into tables. Tables add up, so any number of rows takes the same memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines.axes import Axis
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import as_fit
from pytest_autovi.fits.variables import FITTED, Variable

# Part of the file format: a table's bands of error, in units of the baseline's own spread at the
# same prediction. The first and last bands are open-ended.
_ABOVE = np.array([0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5, 2, 2.5, 3, 4, 6])
BAND_EDGES = np.r_[-8, -_ABOVE[::-1], 0, _ABOVE, 8]
BAND_CENTRES = (BAND_EDGES[:-1] + BAND_EDGES[1:]) / 2
BANDS = len(BAND_CENTRES)

# Every edge is a multiple of a twentieth, so a band is found by look-up.
_BAND_OF_STEP = np.searchsorted(BAND_EDGES[1:-1], (np.arange(-140, 141) + 0.5) / 20)

_ROWS_AT_ONCE = 65_536


@dataclass(frozen=True)
class MadeFrom:
    in_sample: bool
    family: str | None
    target: str | None
    weighted: bool

    @classmethod
    def of(cls, fit: Fit) -> "MadeFrom":
        origin = fit.origin
        return cls(origin.in_sample, origin.family, origin.target, origin.weights is not None)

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
            f"has the family {self.family!r}" if self.family else "has no family",
            f"has the target {self.target!r}" if self.target and other.target else "",
            "has weights" if self.weighted else "has no weights",
        )


@dataclass(frozen=True)
class Scale:
    """The baseline's typical error and spread at some predictions; straight lines join them."""

    prediction: tuple[float, ...]
    centre: tuple[float, ...]
    spread: tuple[float, ...]

    def bands(self, prediction: Floats, error: Floats) -> Ints:
        z = error - np.interp(prediction, self.prediction, self.centre)
        z /= np.interp(prediction, self.prediction, self.spread)
        return np.asarray(_BAND_OF_STEP[(z.clip(-7, 7) * 20 + 140).astype(np.intp)])


@dataclass(eq=False)
class Table:
    """One view's errors, by bin."""

    counts: Ints  # (bins, BANDS)
    sums: Floats  # (3, bins): of errors, squared errors and outcomes

    @property
    def rows(self) -> Ints:
        return np.asarray(self.counts.sum(axis=1))

    @property
    def means(self) -> Floats:
        return np.asarray(self.sums / np.maximum(self.rows, 1))

    @property
    def error(self) -> Floats:
        return np.asarray(self.means[0])

    @property
    def variance(self) -> Floats:
        """Of the errors within each bin."""
        rows = self.rows
        return np.asarray((self.means[1] - self.error**2).clip(0) * rows / np.maximum(rows - 1, 1))


@dataclass(eq=False)
class Tally:
    """Rows outside an axis's range count in its end bins with `clamp`, or else are set aside."""

    axes: dict[str, Axis]
    scale: Scale
    clamp: bool
    rows: int = 0
    dropped: int = 0
    unpredicted: int = 0
    moments: Floats = field(default_factory=lambda: np.zeros(4))  # sums of y, e, e^2 and e^4
    lowest: float = np.inf  # of outcomes and predictions
    binary: bool = True
    rows_outside: int = 0  # in any view
    stray_bands: Ints = field(
        default_factory=lambda: np.zeros(BANDS, np.int64)
    )  # of set-aside rows

    def __post_init__(self) -> None:
        self.tables = {
            name: Table(np.zeros((axis.size, BANDS), np.int64), np.zeros((3, axis.size)))
            for name, axis in self.axes.items()
        }
        self.inputs = {name: np.zeros(axis.size, np.int64) for name, axis in self.axes.items()}
        self.outside = dict.fromkeys(self.axes, 0)

    def add(self, fit: Fit, unseen: Iterable[str] = ()) -> None:
        """In the `unseen` factors, any level that isn't named is outside the range."""
        self.rows += fit.n
        self.dropped += fit.rows.dropped
        self.unpredicted += fit.rows.unpredicted
        y, weights = fit.y, fit.origin.weights
        variables = {FITTED: Variable(fit.fitted), **fit.X}
        for start in range(0, fit.n, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            chunk = {name: variables[name].take(part) for name in self.axes}
            self._add(y[part], chunk, None if weights is None else weights[part], set(unseen))

    def _add(
        self, y: Floats, variables: dict[str, Variable], weights: Floats | None, unseen: set[str]
    ) -> None:
        prediction = variables[FITTED].values
        error = y - prediction
        squares = error * error
        self.moments += y.sum(), error.sum(), squares.sum(), squares @ squares
        self.lowest = min(self.lowest, float(y.min()), float(prediction.min()))
        self.binary = self.binary and bool(((y == 0) | (y == 1)).all())
        bands = self.scale.bands(prediction, error if weights is None else error * np.sqrt(weights))

        anywhere = stray = np.zeros(len(y), bool)
        for name, axis in self.axes.items():
            small, outside = axis.bins(variables[name], name)
            bins, size = small.astype(np.intp), axis.size
            if name in unseen:
                outside = bins == size - 1
            self.inputs[name] += np.bincount(bins, minlength=size)
            self.outside[name] += int(outside.sum())
            anywhere = anywhere | outside
            if not self.clamp:
                if name == FITTED:
                    stray = outside
                    self.stray_bands += np.bincount(bands[stray], minlength=BANDS)
                bins[outside | stray] = size
            table = self.tables[name]
            cells = np.bincount(bins * BANDS + bands, minlength=(size + 1) * BANDS)
            table.counts += cells.reshape(-1, BANDS)[:size]
            table.sums += [np.bincount(bins, v, size + 1)[:size] for v in (error, squares, y)]
        self.rows_outside += int(anywhere.sum())

    @property
    def rmse(self) -> float:
        return float(np.sqrt(self.moments[2] / self.rows))

    @property
    def kurtosis(self) -> float:
        return float(self.moments[3] * self.rows / (self.moments[2] ** 2 + 1e-300))


def is_batches(model: Any) -> bool:
    return isinstance(model, Iterable) and not any(
        hasattr(model, name) for name in ("predict", "shape", "keys", "lower")
    )


def batches(model: Any, X: Any, y: Any, family: str | None) -> Iterator[Fit]:
    """One model's fit, or each fit of an iterable of batches."""
    if not is_batches(model):
        yield as_fit(model, X, y, family)
        return
    first = None
    for batch in model:
        if not isinstance(batch, Fit):
            raise CannotCheck(
                f"Each batch must come from from_predictions, not be a {type(batch).__name__}."
            )
        first = first or MadeFrom.of(batch)
        first.require_like(MadeFrom.of(batch), "the first batch", "a later one")
        yield as_fit(batch, X, y, family)


def rereadable(model: Any, X: Any, y: Any, family: str | None) -> Iterable[Fit]:
    """Batches that can be read twice. Only a one-shot iterator's are all held in memory."""
    if is_batches(model) and not isinstance(model, Iterator) and X is None and y is None:
        return model  # type: ignore[no-any-return]
    return list(batches(model, X, y, family))
