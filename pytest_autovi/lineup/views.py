"""Views: the x axes that residuals are plotted against."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.variables import FITTED, Variable
from pytest_autovi.vision.columns import COLUMNS, level_columns, numeric_columns
from pytest_autovi.vision.raster import Canvas
from pytest_autovi.wording import listed, printable

# Each view costs time, and a little power in every other view.
MAX_VIEWS = 256


@dataclass(frozen=True, eq=False)
class View:
    name: str
    variable: Variable
    canvas: Canvas
    x: Floats  # each row's place on the axis; missing values sit left of the rest
    has_missing: bool = False  # they have column 0 to themselves

    @classmethod
    def of(cls, name: str, variable: Variable) -> "View":
        x = variable.values
        if variable.levels is not None:
            return cls(name, variable, Canvas.of(level_columns(x)), x)
        if not np.isnan(x.sum()):
            return cls(name, variable, Canvas.of(numeric_columns(x)), x)
        known = ~np.isnan(x)
        columns, spot = np.zeros(len(x), np.uint8), 0.0
        if known.any():
            columns[known] = (
                2 + numeric_columns(x[known]).astype(np.intp) * (COLUMNS - 2) // COLUMNS
            )
            spot = np.nanmin(x) - (np.ptp(x[known]) / 15 or 1)
        return cls(name, variable, Canvas.of(columns), np.where(known, x, spot), has_missing=True)

    @property
    def is_factor(self) -> bool:
        return self.variable.levels is not None

    @property
    def varies(self) -> bool:
        return bool(self.canvas.totals.max() < self.canvas.n)

    def sums(self, values: Floats) -> Floats:
        return np.bincount(self.canvas.columns, values, COLUMNS)

    def means(self, values: Floats) -> Floats:
        return np.asarray(self.sums(values) / np.maximum(self.canvas.totals, 1))

    @cached_property
    def centres(self) -> Floats:
        """The mean x of each column."""
        return self.means(self.x)

    def canvas_of(self, rows: Ints | None) -> Canvas:
        return self.canvas if rows is None else Canvas.of(self.canvas.columns[rows])

    def where(self, first: int, last: int) -> str:
        """The rows in a run of columns, in words."""
        name = printable(self.name)
        if self.has_missing and last == 0:
            return f"where {name} is missing"
        columns = self.canvas.columns
        x = self.x[(columns >= max(first, self.has_missing)) & (columns <= last)]
        if self.is_factor:
            levels = np.unique(x)
            more = f" or one of {len(levels) - 1} other levels" * (len(levels) > 1)
            return f"where {name} is {self.variable.label(levels[0])}{more}"
        low, high = (self.variable.label(v, np.ptp(self.x) / 100) for v in (x.min(), x.max()))
        return f"where {name} is {low}" + f" to {high}" * (low != high)


def choose_views(
    fit: Fit, extra: Mapping[str, Variable], against: tuple[str, ...] | None
) -> tuple[list[View], tuple[str, ...]]:
    """The views of a check, the one that gets the most weight first; and notes on any left out."""
    fitted = fit.fitted
    # Without a slope, fitted values differ only by rounding, and that has no pattern to show.
    if np.ptp(fitted) < 1e-10 * np.ptp(fit.y):
        fitted = np.full(fit.n, fitted.mean())
    known = {FITTED: Variable(fitted), **fit.X, **extra}
    for name in against or ():
        if name not in known:
            raise CannotCheck(
                f"There is no view {name!r}. {choices(name, known)} "
                "A column that isn't in the model goes in extra=."
            )
    asked = dict.fromkeys([*(against or ()), *extra])
    names = [*asked] if against else [*dict.fromkeys([FITTED, *extra, *known])]
    notes = []
    if unusable := [name for name in names if known[name].is_identifier]:
        if refused := [name for name in unusable if name in asked]:
            raise CannotCheck(
                f"{refused[0]!r} is text that differs in most rows, so it can't be a view. If it "
                "holds dates or numbers, convert it first, as with pandas.to_datetime."
            )
        names = [name for name in names if name not in unusable]
        notes.append(f"Not viewed, as they look like identifiers: {listed(unusable)}.")
    if len(names) > MAX_VIEWS:
        names, left_out = names[:MAX_VIEWS], names[MAX_VIEWS:]
        notes.append(
            f"Only {MAX_VIEWS} views are checked at once. Left out: {listed(left_out)}. "
            "Name them in against= to check them."
        )
    if not against and len(fit.X) == 1 and len(names) > 1:
        [(name, only)] = fit.X.items()
        if name not in extra and only.levels is None and _same_axis(only.values, fitted):
            names = [name, *extra]
    views = [View.of(name, known[name]) for name in names]
    return [view for view in views if view.varies] or views[:1], tuple(notes)


def _same_axis(a: Floats, b: Floats) -> bool:
    a, b = a - a.mean(), b - b.mean()
    return bool(abs(a @ b) > (1 - 1e-7) * np.sqrt(a @ a) * np.sqrt(b @ b))
