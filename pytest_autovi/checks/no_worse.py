"""`check_no_worse`: has a change made the model worse?"""

import operator
import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pytest_autovi.checks.outputs import check_each
from pytest_autovi.compare import renames, row_ids
from pytest_autovi.compare.baseline import Baseline, summed
from pytest_autovi.compare.change import PullRequest
from pytest_autovi.compare.comparison import Comparison
from pytest_autovi.compare.document import Document
from pytest_autovi.compare.limits import past_limits
from pytest_autovi.compare.metrics import Losses, Metric
from pytest_autovi.compare.pairing import Overlap
from pytest_autovi.compare.reference import Reference
from pytest_autovi.compare.scored import Scored
from pytest_autovi.compare.summary import document_of
from pytest_autovi.compare.survey import MIN_ROWS, Survey
from pytest_autovi.compare.table import LABELLED, Tally
from pytest_autovi.compare.today import CurrentSums, Reader, require_errors, with_rows
from pytest_autovi.compare.verdict import Departure, conclude
from pytest_autovi.data.columns import OF_PREDICTIONS
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.partitions import Batches
from pytest_autovi.keywords import Shared
from pytest_autovi.options import NO_WORSE_OPTIONS, Options
from pytest_autovi.result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack

MARGIN = 0.02
_TOO_GOOD = 0.5  # a metric that falls below this share of itself more likely leaked than improved
_AS_STORED = 1.001


def check_no_worse(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    baseline: Any,
    metric: Any = None,
    margin: float = MARGIN,
    row_id: Any = None,
    limits: Any = None,
    **options: "Unpack[Shared]",
) -> Result:
    """Test whether a model's loss has grown since its baseline, overall or in one segment.

    Parameters
    ----------
    model, X, y : as for `check`, or batches, or Dask columns. The rows must be held out, since
        training rows reward overfitting.
    baseline : a path, a `Baseline`, or the old model or its `from_predictions` on the same rows
    metric : "rmse", "mae", "wape", "mape", "deviance", "log_loss", "brier" or "pinball"; or a
        function of `(y_true, y_pred)` that gives each row's loss. By default, the one that the
        baseline was made with, or the model's own loss, or else "rmse".
    margin : the share by which the metric may grow
    row_id : a key for each row, as the baseline was given. Any overlap with its rows then pairs.
    limits : ceilings that hold whatever the baseline says, such as ``{"rmse": 12}``
    options : `alpha`, `against`, `family` and `min_severity`, as for `check`
    """
    given = {**options, "metric": metric, "margin": margin, "limits": limits}
    settings = Options.of(given, NO_WORSE_OPTIONS)
    batches, olds = Batches(model, X, y, settings.family), {}
    if isinstance(baseline, Baseline | str | os.PathLike | None):
        outputs = Baseline.at(baseline).outputs
        references = {name: own.reference(settings.metric) for name, own in outputs.items()}
    else:
        rows = (
            (X, y)
            if hasattr(baseline, "predict") and not isinstance(baseline, Fit)
            else (None, None)
        )
        old = Batches(baseline, rows[0], rows[1], settings.family, reread=True)
        documents = summed(old, settings.metric, None, None, is_stored=False)
        references = {document.output: _unstored(document, settings) for document in documents}
        olds = old.of_outputs(tuple(references))
    parts = {
        name: partial(_check_one, own, references[name], olds.get(name), row_id)
        for name, own in batches.of_outputs(tuple(references)).items()
    }
    return check_each(parts, settings)


def _check_one(
    batches: Batches, reference: Reference, old: Batches | None, row_id: Any, settings: Options
) -> Result:
    today, renamed = _read(batches, reference, row_id)
    if not today.tally.overall.column(LABELLED):
        raise CannotCheck("None of today's rows has a label, so there are no errors to compare.")
    # Rows that only the old model predicts would count against it alone, unless ids leave them out.
    is_by_id = today.overlap is not None and len(today.overlap) == today.tally.overall.rows
    require_errors(reference, today.tally, **({} if is_by_id else {"margin": 0.0}))

    both = None
    if old and old.is_one and batches.is_one:
        both = (
            old.fold(Scored.of, operator.add),
            batches.fold(Scored.of, operator.add).renamed(renamed),
        )
    whole = _pull_request(reference, today.tally, today.shown, both, settings)
    asked = (name for name in reference.views(settings.against) if name not in OF_PREDICTIONS)
    whole = replace(whole, views=[*filter(today.is_there, asked)])
    overlap = _of_overlap(reference, today, settings)
    notes = [
        *today.notes(reference.stored),
        *(Fact("renamed", old=v, new=k) for k, v in renamed.items()),
    ]
    return _result(whole, overlap, today, settings, notes)


def _read(
    batches: Batches, reference: Reference, row_id: Any
) -> tuple[CurrentSums, dict[str, str]]:
    """Also gives the columns that were renamed, for which the batches are read again."""
    stored = reference.stored
    plan = replace(reference.plan, keys=tuple(pairing.key for pairing in stored.pairings))
    reader, finish = (
        Reader(stored, plan, row_id=row_id),
        partial(with_rows, is_local=batches.is_local),
    )
    batches.hold_if(
        lambda fit: bool(renames.candidates(stored, frozenset(Scored.of(fit).columns))[0])
    )
    today: CurrentSums = batches.fold(reader, operator.add, finish)
    gone, new = renames.candidates(stored, today.columns)
    if gone and batches.can_be_read_again and (renamed := renames.renamed(batches, gone, new)):
        return batches.fold(replace(reader, renamed=renamed), operator.add, finish), renamed
    return today, {}


def _unstored(document: Document, options: Options) -> Reference:
    return Reference(document, Losses.like(document, options.metric), is_rounded=False)


def _pull_request(
    reference: Reference, tally: Tally, shown: Scored | None, both: Any, options: Options
) -> PullRequest:
    own = reference.errors.own_loss
    metric = Metric.chosen(reference.stored, options.metric, own.name if own else "rmse")
    margin = MARGIN if options.margin is None else options.margin
    comparison = Comparison(reference, tally, metric, margin, options, shown)
    # Two models put different rows in a bin of these, as of their predictions.
    names = [name for name in reference.stored.view_names if name not in OF_PREDICTIONS]
    views = [names[0], *(name for name in names[1:] if name in (options.against or [name]))]
    return PullRequest(comparison, Overlap.of(reference.stored, tally), views, both)


def _of_overlap(reference: Reference, today: CurrentSums, options: Options) -> PullRequest | None:
    """The rows whose old predictions the baseline keeps, as if the old model had been given."""
    new, stored = today.overlap, reference.stored
    if new is None or len(new) < MIN_ROWS or not stored.predictions:
        return None
    old = row_ids.as_before(new, stored.predictions)
    survey = Survey.of_rows(stored.made_from, None, old)
    outline = survey.outline(
        None, reference.losses.chosen, is_stored=False, own=reference.losses.own
    )
    document = document_of(outline, Tally.of(outline.plan, old), is_stored=False)
    settings = replace(options, metric=options.metric or reference.errors.metric)
    shown = new if today.shown else None
    return _pull_request(
        _unstored(document, settings), Tally.of(outline.plan, new), shown, (old, new), settings
    )


def _result(
    whole: PullRequest,
    overlap: PullRequest | None,
    today: CurrentSums,
    options: Options,
    notes: list[Fact],
) -> Result:
    comparison, stored = whole.comparison, whole.comparison.reference.stored
    rows, is_same = int(comparison.new.rows), whole.overlap.is_same
    parts, notes = [whole], [*whole.notes(overlap is not None), *notes]
    if overlap:
        # Ids that now name other rows make the old predictions look worse than they were.
        then, rescored = comparison.figures[0], overlap.comparison.figures[0]
        is_harder = rescored > _AS_STORED * then
        is_enough = overlap.comparison.new.rows == rows and not is_harder
        parts = [overlap] if is_enough else [whole, overlap]
        parts = [
            replace(part, weight=1 / len(parts))
            for part in (
                parts if is_same or rescored > (1 + comparison.margin) * then else parts[::-1]
            )
        ]
        if rescored > then * (_AS_STORED if is_same else 1 + comparison.segment_margin):
            notes.append(Fact("ids_moved", metric=comparison.metric_name, old=then, new=rescored))
    elif stored.predictions:
        notes.append(Fact("ids_unused", given=today.overlap is not None))
    # Where both have a departure of one kind, the first that fails is reported.
    by_pattern: dict[str, Departure] = {}
    for departure in (d for part in parts for d in part.departures):
        if departure.pattern not in by_pattern or (
            departure.fails(options) and not by_pattern[departure.pattern].fails(options)
        ):
            by_pattern[departure.pattern] = departure
    leading = next((p for p in parts if any(d.fails(options) for d in p.departures)), parts[0])
    departures = [
        *whole.levels_gone(),
        *by_pattern.values(),
        *past_limits(options.limits, rows, comparison.metrics),
    ]

    if not whole.overlap.can_tell:
        notes.append(Fact("cannot_pair"))
    elif not is_same:
        paired = int(overlap.comparison.new.rows) if overlap else None
        notes.insert(
            0,
            Fact(
                "rows_changed",
                old=stored.rows,
                new=rows,
                paired=paired,
                mostly=whole.overlap.is_paired,
            ),
        )
    if dropped := today.tally.rows - rows:
        notes.append(Fact("unlabelled", count=dropped))
    change = leading.change
    if not any(departure.fails(options) for departure in departures) and leading.is_better:
        if change.new < _TOO_GOOD * change.old:
            notes.insert(0, Fact("too_good", metric=change.metric, share=change.share))
        elif is_same:
            notes.append(Fact("better", metric=change.metric, old=change.old, new=change.new))
    return conclude(
        departures,
        options,
        notes,
        Fact("undo"),
        leading.segments.pictures(),
        n=rows,
        n_dropped=dropped,
        model=today.name,
        views=tuple(leading.views),
        kind="no-worse",
        metrics=comparison.metrics,
        baseline_metrics=dict(stored.metrics),
        change=change,
        segments=leading.segments.ranking,
    )
