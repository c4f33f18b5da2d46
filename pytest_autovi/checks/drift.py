"""`check_drift`: does a frozen model still err as it did, on inputs that are still sound?"""

import operator
import os
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace as changed

from pytest_autovi.checks.batch import judge_batch
from pytest_autovi.checks.night import UNCHECKED, Watch
from pytest_autovi.checks.outputs import check_each
from pytest_autovi.compare import history as histories
from pytest_autovi.compare.baseline import Baseline
from pytest_autovi.compare.history import Entry
from pytest_autovi.compare.scored import PERIOD
from pytest_autovi.compare.today import Reader
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.partitions import Batches
from pytest_autovi.keywords import Nightly
from pytest_autovi.options import DRIFT_OPTIONS, Options
from pytest_autovi.result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

MARGIN = 0.1


def check_drift(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    baseline: Baseline | str | os.PathLike[str],
    history: str | os.PathLike[str] | None = None,
    period: Any = None,
    metric: Any = None,
    margin: float = MARGIN,
    limits: Any = None,
    **options: "Unpack[Nightly]",
) -> Result:
    """Test whether tonight's errors are unusually bad, and whether its inputs are broken.

    Parameters
    ----------
    model, X, y : as for `check`, or batches, or Dask columns. With no `y`, only the features and
        the predictions are judged.
    baseline : a path, or a `Baseline`. If it has periods, tonight is judged among them.
    history : a file to which each night is added. Its recent nights show a loss that lasts, and an
        input that creeps, unless ``remember=False``.
    period : which night each row is from, in a batch of several; by default, the baseline's column
    metric, margin : as for `check_no_worse`; by default the RMSE, or a quantile's pinball loss
    limits : ceilings of your own, such as ``{"rmse": 12, "min_rows": 500, "income.missing": 0.02}``
    label : the name of tonight's entry in the history; by default, its date
    exempt : columns whose inputs aren't judged
    late_labels : whether rows may well have no labels yet
    max_input_shift : the population stability index over which an input fails
    options : also `alpha`, `allow`, `against`, `family` and `min_severity`, as for `check`
    """
    given = {**options, "history": history, "metric": metric, "margin": margin, "limits": limits}
    settings = Options.of(given, DRIFT_OPTIONS)
    settings = replace(settings, margin=MARGIN if settings.margin is None else settings.margin)
    path = None if settings.history is None else Path(settings.history)
    blank = _blank_entry(baseline, path, settings)
    try:
        outputs = Baseline.at(baseline).outputs
        batches = Batches(model, X, y, settings.family).of_outputs(tuple(outputs))
    except CannotCheck as error:
        if path:
            with suppress(CannotCheck):  # the first cause says more
                histories.add([blank.refused(error)], path)
        raise
    checks = {
        name: partial(_check_one, batches[name], own, period, changed(blank, output=name or ""))
        for name, own in outputs.items()
    }
    return check_each(checks, settings)


def _check_one(
    batches: Batches, baseline: Baseline, period: Any, blank: Entry, settings: Options
) -> Result:
    path = None if settings.history is None else Path(settings.history)
    past, notes = _earlier(path)
    try:
        reference = baseline.reference(settings.metric)
        blank, periods = changed(blank, fingerprint=reference.fingerprint), reference.stored.periods
        column = period if period is None or isinstance(period, str) else PERIOD
        if column == PERIOD and not batches.is_one:
            raise CannotCheck(
                "For batches or Dask columns, period must be the name of a column of X."
            )
        plan = replace(reference.plan, period=column or (periods.column if periods else None))
        watch = Watch(reference, settings, blank, past if settings.remember else [], column)
        reader = Reader(reference.stored, plan, period, keeps_sample=True)
        # The verdict is reached where the rows are, so that none has to leave a cluster.
        outcome, entries = batches.fold(
            reader, operator.add, partial(judge_batch, watch, batches.is_local)
        )
    except CannotCheck as error:
        outcome, entries = error, [blank.refused(error)]
    trend = None
    if path and not any(note.code == "history_unwritten" for note in notes):
        try:
            trend = histories.trend(histories.add(entries, path))
        except CannotCheck as error:
            notes = [Fact("history_unwritten", cause=str(error))]
    if isinstance(outcome, CannotCheck):
        raise outcome
    return replace(outcome, trend=trend, remarks=(*outcome.remarks, *notes)) if path else outcome  # type: ignore[no-any-return]


def _earlier(path: Path | None) -> tuple[list[Entry], list[Fact]]:
    """The history's entries, and a note if there are none to be had."""
    if path is None:
        return [], []
    if not path.exists():
        return [], [Fact("history_missing", path=str(path))]
    try:
        return histories.read(path), []
    except CannotCheck as error:
        return [], [Fact("history_unwritten", cause=str(error))]


def _blank_entry(baseline: Any, history: Path | None, options: Options) -> Entry:
    label = options.label or datetime.now(timezone.utc).date().isoformat()
    entry = Entry(label=label, baseline="", verdict=UNCHECKED)
    if history is None or not isinstance(baseline, str | os.PathLike):
        return entry
    path = Path(baseline).absolute()
    pairs = zip(path.parent.parts, history.absolute().parent.parts, strict=False)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    return changed(entry, baseline=path.name, folder="/".join(path.parent.parts[shared:]))
