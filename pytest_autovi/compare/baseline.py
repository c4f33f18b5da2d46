"""A model's errors and inputs at one time, kept to compare later ones with."""

import operator
import os
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from pytest_autovi.compare import storage
from pytest_autovi.compare.document import Document
from pytest_autovi.compare.metrics import Losses, Metric
from pytest_autovi.compare.reference import Reference
from pytest_autovi.compare.scored import PERIOD, Scored
from pytest_autovi.compare.summary import document_of
from pytest_autovi.compare.survey import MIN_ROWS, Outline, Survey
from pytest_autovi.compare.table import LABELLED, Plan, Tally
from pytest_autovi.errors import CannotCheck, too_few_rows
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.partitions import Batches
from pytest_autovi.fits.several import SeveralOutputs
from pytest_autovi.options import Options
from pytest_autovi.wording import counted, listed, number, printable

_MOST_UNPREDICTED = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """A model's errors and inputs in sum: overall, by prediction, by feature and by period.

    Examples
    --------
    >>> import numpy as np
    >>> from pytest_autovi import from_predictions
    >>> rng = np.random.default_rng(0)
    >>> predicted = rng.normal(size=500)
    >>> Baseline.of(from_predictions(predicted + rng.normal(size=500), predicted)).n
    500
    """

    documents: tuple[Document, ...]  # one for each output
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
        row_id: Any = None,
        metric: Any = None,
    ) -> "Baseline":
        """Sum up a model's errors and inputs.

        Parameters
        ----------
        model, X, y, family : as for `check`; or an iterable of `from_predictions` batches, or
            `from_predictions` of Dask columns. Batches are read twice, so a generator's are held
            in memory.
        period : which night each row is from: one label a row, or the name of a column of X. By
            default it is a date column, or a datetime index.
        row_id : a key for each row, or the names of its columns in X. The file then keeps the
            predictions of up to 20,000 rows, which anyone who can guess an id can read.
        metric : what later checks compare by default. "mape" or a function must be given here.
        """
        options = Options.of({"family": family, "metric": metric})
        batches = Batches(model, X, y, options.family, reread=True)
        return cls(summed(batches, options.metric, period, row_id, is_stored=True))

    @property
    def document(self) -> Document:
        return self.documents[0]

    @cached_property
    def outputs(self) -> "dict[str | None, Baseline]":
        """Each output's own baseline. The only one has no name."""
        if not self.documents[1:]:
            return {None: self}
        return {document.output: Baseline((document,)) for document in self.documents}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Baseline":
        return _loaded(storage.text_at(Path(path)), Path(path))

    @classmethod
    def at(cls, baseline: Any) -> "Baseline":
        if not isinstance(baseline, Baseline | str | os.PathLike):
            raise CannotCheck(
                f"baseline must be a Baseline or a path, not a {type(baseline).__name__}."
            )
        return baseline if isinstance(baseline, Baseline) else cls.load(baseline)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file atomically. A file that isn't a readable baseline is never replaced."""
        storage.write(self.text, Path(path))

    @cached_property
    def text(self) -> str:
        return self._text or storage.text_of(self.documents)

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
        own = (printable(note, 300) for document in self.documents for note in document.notes)
        return (*notes, *dict.fromkeys(own))

    def reference(self, metric: Any) -> Reference:
        if callable(metric):
            return Reference(self.document, Losses.like(self.document, metric))
        return self._reference

    @cached_property
    def _reference(self) -> Reference:
        return Reference(self.document, Losses.like(self.document, None))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Baseline) and self.documents == other.documents

    def __hash__(self) -> int:
        return hash(self.n)

    def __str__(self) -> str:
        errors, periods = self.document.errors, self.document.periods
        rows = counted(self.n, "row") + (
            f" in {counted(periods.count, 'period')}" if periods else ""
        )
        if self.documents[1:]:
            return f"{rows}, of the outputs {listed([str(name) for name in self.outputs])}"
        if not errors:
            return f"{rows}, without labels"
        if errors.own_loss and errors.own_loss.is_joint:
            name = errors.own_loss.name
            return f"{rows}, {name.replace('_', ' ')} {number(self.document.metrics[name], 4)}"
        if errors.capped:
            rmse = (errors.overall.losses["squared"][0] or 0) ** 0.5
            return f"{rows}, RMSE {number(rmse, 4)} with wild rows capped"
        metrics = self.document.metrics
        return f"{rows}, RMSE {number(metrics['rmse'], 4)}, mean error {number(metrics['bias'])}"

    def __repr__(self) -> str:
        return f"<Baseline: {self}>"


def summed(
    batches: Batches, metric: Any, period: Any, row_id: Any, *, is_stored: bool
) -> tuple[Document, ...]:
    """A document for each output."""
    try:
        return (_summed(batches, metric, period, row_id, is_stored),)
    except SeveralOutputs as several:
        return tuple(
            replace(_summed(own, metric, period, row_id, is_stored), output=output)
            for output, own in batches.of_outputs(several.names).items()
        )


def _summed(batches: Batches, metric: Any, period: Any, row_id: Any, is_stored: bool) -> Document:
    """In two passes: one to settle the bins, and one to fill them."""
    column = period if period is None or isinstance(period, str) else PERIOD
    if column == PERIOD and not batches.is_one:
        raise CannotCheck("For batches or Dask columns, period must be the name of a column of X.")
    outline = batches.fold(
        partial(_survey, period=period, row_id=row_id),
        operator.add,
        partial(_outline, period=column, metric=metric, is_stored=is_stored),
    )
    tally = batches.fold(partial(_tally, outline.plan, period=period, row_id=row_id), operator.add)
    if tally is None or not tally.rows:
        raise CannotCheck("The batches ran out when read a second time. Pass them as a list.")
    labelled, complete = int(tally.overall.column(LABELLED)), int(tally.overall.rows)
    if complete < (1 - _MOST_UNPREDICTED) * labelled:
        raise CannotCheck(
            f"Only {complete:,} of the {labelled:,} labelled rows have a prediction. Mend what "
            "makes the others missing, or leave those rows out yourself."
        )
    document = document_of(outline, tally, is_stored=is_stored)
    if metric is not None and document.errors:
        Metric.chosen(document, metric, "rmse")  # refuses one that these rows can't have
    return document


@lru_cache(maxsize=8)
def _loaded(text: str, path: Path) -> Baseline:
    return Baseline(storage.parsed(text, path), text)


def _survey(fit: Fit, period: Any, row_id: Any) -> Survey:
    return Survey.of(fit, Scored.of(fit, period, row_id))


def _outline(survey: Survey | None, period: str | None, metric: Any, is_stored: bool) -> Outline:
    if survey is None or not survey.rows:
        raise too_few_rows(0, 0, MIN_ROWS)
    return survey.outline(period, metric, is_stored=is_stored)


def _tally(plan: Plan, fit: Fit, period: Any, row_id: Any) -> Tally:
    return Tally.of(plan, Scored.of(fit, period, row_id))
