"""A model's errors and inputs at one time, kept to compare later ones with."""

import operator
import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from pytest_autovi.baselines import storage
from pytest_autovi.baselines.document import Document
from pytest_autovi.baselines.layout import POSITION, Layout
from pytest_autovi.baselines.sample import PERIOD, Sample, Scored
from pytest_autovi.baselines.summary import document_of
from pytest_autovi.baselines.tally import Tally
from pytest_autovi.data.columns import variable
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.partitions import Batches
from pytest_autovi.options import Options
from pytest_autovi.wording import counted, number, printable

_MOST_UNPREDICTED = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """A model's errors and inputs in sum: overall, by prediction, by feature and by period.

    It holds no rows.

    Examples
    --------
    >>> import numpy as np
    >>> from pytest_autovi import from_predictions
    >>> rng = np.random.default_rng(0)
    >>> predicted = rng.normal(size=500)
    >>> Baseline.of(from_predictions(predicted + rng.normal(size=500), predicted)).n
    500
    """

    document: Document
    _text: str | None = None  # of the file that it came from

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        family: str | None = None,
        period: Any = None,
    ) -> "Baseline":
        """`model` is anything that `check` takes, an iterable of `from_predictions` batches, or
        `from_predictions` of Dask columns. Batches are read twice, so a generator's are held in
        memory.

        `period` says which night each row is from: one label a row, or the name of a column of X.
        By default it is a date column, or a datetime index.
        """
        return cls(document_of(_tally(model, X, y, family, period)))

    @classmethod
    def of_old_model(cls, model: Any, X: Any, y: Any, family: str | None) -> "Baseline":
        """For a comparison on the spot. Nothing is stored, so rows may be paired one by one."""
        return cls(document_of(_tally(model, X, y, family, None, by_position=True), least_rows=1))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Baseline":
        return cls(*storage.read(Path(path)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file atomically. A file that isn't a readable baseline is never replaced."""
        storage.write(self.text, Path(path))

    @cached_property
    def text(self) -> str:
        return self._text or storage.text_of(self.document)

    @property
    def n(self) -> int:
        return self.document.rows

    @property
    def metrics(self) -> dict[str, float] | None:
        return dict(self.document.metrics) or None

    @property
    def notes(self) -> tuple[str, ...]:
        left_out = self.document.left_out.items()
        notes = [
            f"Left out of the baseline: {printable(k)} ({why})."
            for k, why in left_out
            if why != "periods"
        ]
        return (*notes, *(printable(note, 300) for note in self.document.notes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Baseline) and self.document == other.document

    def __hash__(self) -> int:
        return hash(self.n)

    def __str__(self) -> str:
        metrics, periods = self.document.metrics, self.document.periods
        rows = counted(self.n, "row") + (
            f" in {counted(periods.count, 'period')}" if periods else ""
        )
        if not metrics:
            return f"{rows}, without labels"
        return f"{rows}, RMSE {number(metrics['rmse'], 4)}, mean error {number(metrics['bias'])}"

    def __repr__(self) -> str:
        return f"<Baseline: {self}>"


def tally_of(layout: Layout, fit: Fit, period: Any = None) -> Tally:
    return Tally.of(layout, scored(fit, period), fit)


def scored(fit: Fit, period: Any = None) -> Scored:
    """With any labels of periods, or else a datetime index, as one more column."""
    found, rows = Scored.of(fit), fit.given.rows if fit.given else fit.rows
    if period is not None and not isinstance(period, str):
        return replace(found, columns={**found.columns, PERIOD: rows.column(period, "period")})
    if period is None and isinstance(rows.labels, pd.DatetimeIndex | pd.PeriodIndex):
        return replace(found, columns={**found.columns, PERIOD: variable(rows.labels, PERIOD)})
    return found


def _sample_of(fit: Fit, period: Any) -> Sample:
    return Sample.of(fit, scored(fit, period))


def _tally(
    model: Any, X: Any, y: Any, family: str | None, period: Any, *, by_position: bool = False
) -> Tally:
    batches = Batches(model, X, y, Options.of({"family": family}).family, reread=True)
    column = period if period is None or isinstance(period, str) else PERIOD
    if column == PERIOD and not batches.is_one:
        raise CannotCheck("For batches or Dask columns, period must be the name of a column of X.")
    layout = batches.fold(
        partial(_sample_of, period=period), operator.add, partial(Layout.of_sample, period=column)
    )
    if by_position and layout.caps:
        layout = replace(layout, keys=tuple(dict.fromkeys([POSITION, *layout.keys])), periods=None)
    tally: Tally | None = batches.fold(partial(tally_of, layout, period=period), operator.add)
    if tally is None or not tally.rows:
        raise CannotCheck("The batches ran out when read a second time. Pass them as a list.")
    labelled = int(tally.total("labelled"))
    if tally.complete < (1 - _MOST_UNPREDICTED) * labelled:
        raise CannotCheck(
            f"Only {tally.complete:,} of the {labelled:,} labelled rows have a "
            "prediction. Mend what "
            "makes the others missing, or leave those rows out yourself."
        )
    return tally
