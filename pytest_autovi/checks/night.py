"""One night's inputs and errors -> its result, and its entry in the history."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace as changed

from pytest_autovi.compare import history
from pytest_autovi.compare.axes import LEAST_ROWS
from pytest_autovi.compare.comparison import Comparison
from pytest_autovi.compare.history import Entry
from pytest_autovi.compare.inputs import SCALE, STATISTICS
from pytest_autovi.compare.limits import past_limits
from pytest_autovi.compare.metrics import Metric
from pytest_autovi.compare.night_errors import NightOfErrors, excused_growth
from pytest_autovi.compare.night_inputs import SHIFT, NightOfInputs
from pytest_autovi.compare.periods import LEAST_PERIODS, Label
from pytest_autovi.compare.reference import Reference
from pytest_autovi.compare.scored import Scored
from pytest_autovi.compare.summary import means_of
from pytest_autovi.compare.table import LABELLED, Tally
from pytest_autovi.compare.today import MIN_ROWS, CurrentSums, require_errors
from pytest_autovi.compare.verdict import Departure, conclude
from pytest_autovi.data.columns import FITTED, OF_PREDICTIONS
from pytest_autovi.errors import CannotCheck, choices, too_few_rows
from pytest_autovi.facts import Fact
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.options import ROW_LIMITS, Options
from pytest_autovi.patterns import BROKEN_INPUT
from pytest_autovi.result import Result

UNCHECKED = "could not check"
_LEAST_LABELLED = 0.1  # of the rows; with fewer, the label feed is taken to be broken or late
_RECENT = 28  # nights of the history that bear on a verdict
_MANY_OUTSIDE = 0.2
_TOO_GOOD = 0.1  # of the baseline's metric; an easy night seldom comes near


@dataclass(frozen=True)
class Watch:
    """What a drift check was asked for."""

    reference: Reference
    options: Options
    blank: Entry  # with the baseline's names, and the label to use if the rows give none
    entries: list[Entry]
    period: str | None  # its column, if the user gave one


@dataclass(frozen=True, eq=False)
class Night:
    """One period, or with `blocks` the errors of several together."""

    watch: Watch
    today: CurrentSums
    tally: Tally
    rows: Scored
    blank: Entry
    entries: list[Entry]
    blocks: list[list[Label]] | None = None

    def judged(self) -> tuple[Result | CannotCheck, Entry]:
        try:
            result = self._result()
        except CannotCheck as error:
            return error, self.blank.refused(error)
        return result, self._entry(result) if self.watch.options.history or len(
            self.tally.periods
        ) < len(self.today.tally.periods) else self.blank

    @cached_property
    def _past(self) -> list[Entry]:
        return self.entries if self.blocks else history.before(self.blank, self.entries, _RECENT)

    @cached_property
    def _has_labels(self) -> bool:
        labelled, rows = int(self.tally.overall.column(LABELLED)), self.tally.rows
        if not self.today.has_outcome or self.watch.options.late_labels:
            return labelled >= min(LEAST_ROWS, rows)
        if labelled < _LEAST_LABELLED * rows:
            raise CannotCheck(
                f"Only {labelled:,} of today's {rows:,} rows came with a label, so the label "
                "feed may be broken. If labels come late, say so with late_labels, and the inputs "
                "are judged until they do."
            )
        return True

    @cached_property
    def _gated(self) -> list[str]:
        options = self.watch.options
        names = [] if BROKEN_INPUT in options.allow or self.blocks else self._inputs.names
        return [name for name in names if name not in options.exempt]

    @cached_property
    def _inputs(self) -> NightOfInputs:
        reference, options, today = self.watch.reference, self.watch.options, self.today
        stored, names = reference.stored, reference.views(options.against)
        for name in options.exempt:
            if name not in (*stored.view_names, *stored.left_out, *today.columns):
                raise CannotCheck(
                    f"There is no column {name!r} to exempt. {choices(name, stored.view_names)}"
                )
        known = (
            [f"{name}.{k}" for name in names for k in (*STATISTICS, SHIFT) if k != SCALE]
            if options.limits
            else []
        )
        for name in options.limits:
            if "." in name and name not in known:
                raise CannotCheck(f"There is no {name!r} to limit. {choices(name, known)}")
        if names[1:] and today.columns.isdisjoint(stored.view_names[1:]):
            raise CannotCheck(
                f"The baseline has features that today's data lacks: {', '.join(names[1:21])}. "
                "Give them in X, or name the views in against=."
            )
        if self.tally.rows < MIN_ROWS:
            raise too_few_rows(self.tally.rows, 0, MIN_ROWS)
        growth = 1.0
        if self._has_labels and stored.errors and self.tally.overall.rows:
            growth = excused_growth(reference.overall, self.tally.overall, self._past)
        return NightOfInputs(reference, today, self.tally, self.rows, names, self._past, growth)

    def _errors(self) -> NightOfErrors:
        reference, options = self.watch.reference, self.watch.options
        inputs, tally = self._inputs, self.tally
        require_errors(reference, tally)
        metric = Metric.chosen(reference.stored, options.metric, reference.losses.nightly_metric)
        comparison = Comparison(
            reference,
            tally,
            metric,
            options.margin or 0.0,
            options,
            self.today.shown,
            reference.nights.usual_overall if reference.nights else None,
        )
        lines = tally.overall[None]
        if self.blocks:
            lines = lines.like(
                np.array([tally.within(block).overall.values for block in self.blocks])
            )
        expected = inputs.feeds[FITTED].expected_growth() or 1.0
        return NightOfErrors(
            comparison,
            lines[lines.rows > 0],
            [name for name in inputs.feeds if name not in OF_PREDICTIONS],
            self.blank.label,
            self._past,
            inputs.growth,
            expected,
        )

    def _result(self) -> Result:
        reference, options = self.watch.reference, self.watch.options
        inputs, tally = self._inputs, self.tally
        stored, feeds = reference.stored, inputs.feeds
        broken = inputs.breakages(self._gated, options.alpha, options.limits)
        errors = None
        if self._has_labels:
            try:
                errors = self._errors()
            except CannotCheck:
                if not broken:
                    raise  # or else the breakage says more than the refusal that it causes
        elif not (
            self._gated or self.blocks or options.limits or options.max_input_shift is not None
        ):
            raise CannotCheck(
                "There is nothing to check: there are no labels, and all inputs are exempt."
            )
        metrics = errors.comparison.metrics if errors else None
        departures = [
            *broken,
            *(errors.departures if errors else ()),
            *past_limits(options.limits, tally.rows, metrics),
        ]
        departures += (
            []
            if self.blocks
            else inputs.shifts(options.max_input_shift, options.limits, options.exempt)
        )

        outside = max(feeds.values(), key=lambda feed: feed.outside)
        factor = feeds[FITTED].expected_growth() if outside.outside < _MANY_OUTSIDE else None
        expected = (
            None if factor is None else math.sqrt(float(reference.overall.mean(SQUARED)) * factor)
        )
        notes = [*self.today.notes(stored), *self._notes(errors, departures, expected)]
        if outside.outside >= 0.01:
            is_many = outside.outside >= _MANY_OUTSIDE
            notes.append(
                Fact(
                    "outside_range",
                    share=outside.outside,
                    name=outside.column.name,
                    is_many=is_many,
                )
            )
        moved = max(feeds.values(), key=lambda feed: (not feed.is_nightly, feed.shift))
        rows = int(tally.overall.rows) if errors else tally.rows
        fields: dict[str, Any] = {}
        if errors:
            ranking = errors.segments.ranking
            fields = {
                "change": errors.comparison.change(errors.half_width, ranking),
                "segments": ranking,
            }
        return conclude(
            departures,
            options,
            notes,
            Fact("look_upstream"),
            errors.segments.pictures() if errors else [moved.picture],
            n=rows,
            n_dropped=tally.rows - rows,
            model=self.today.name,
            views=tuple(inputs.names),
            kind="drift",
            metrics=metrics,
            baseline_metrics=dict(stored.metrics) or None,
            input_shift={name: feed.shift for name, feed in feeds.items()},
            outside_share=outside.outside,
            expected_rmse=expected,
            **fields,
        )

    def _notes(
        self, errors: NightOfErrors | None, departures: list[Departure], expected: float | None
    ) -> list[Fact]:
        reference, options, tally = self.watch.reference, self.watch.options, self.tally
        periods, notes = reference.stored.periods, []
        failed = [departure for departure in departures if departure.fails(options)]
        if errors and errors.nights:
            low, high = errors.nights.rmse_range
            notes.append(Fact("periods", count=len(errors.nights.lines.rows), low=low, high=high))
        count = periods.count if periods else 0
        if count < LEAST_PERIODS and any(map(_may_be_ordinary, failed)):
            notes.append(Fact("no_periods", count=count, least=LEAST_PERIODS))
        if errors and errors.growth > 1 + errors.comparison.margin:
            notes.append(Fact("volume", growth=errors.growth))
        if errors and errors.comparison.growth < _TOO_GOOD:
            comparison = errors.comparison
            notes.insert(
                0, Fact("too_good", metric=comparison.metric_name, share=comparison.growth - 1)
            )
        unused = [name for name in options.limits if "." not in name and name not in ROW_LIMITS]
        if unused and not errors:
            notes.append(Fact("limits_unused", names=unused))
        labelled = int(tally.overall.column(LABELLED))
        if self.today.has_outcome and labelled < tally.rows and options.late_labels:
            notes.append(Fact("labels_late", count=labelled, total=tally.rows, judged=bool(errors)))
        elif errors and tally.overall.rows < tally.rows:
            notes.append(Fact("unlabelled", count=tally.rows - int(tally.overall.rows)))
        if not any(departure.pattern == BROKEN_INPUT for departure in failed):
            notes += [Fact("expected_error", rmse=expected)] if expected and not errors else []
            notes += [*self._inputs.series_gone(), self._inputs.movement()]
        return notes

    def _entry(self, result: Result) -> Entry:
        reference, overall = self.watch.reference, self.tally.overall
        has_figures = result.metrics is not None and overall.rows >= LEAST_ROWS
        unsound = {finding.view for finding in result.findings if finding.pattern == BROKEN_INPUT}
        feeds = self._inputs.feeds.items()
        return changed(
            self.blank,
            verdict="passed" if result else "failed",
            rows=result.n,
            metrics={
                k: float(f"{v:.6g}") for k, v in (result.metrics or {}).items() if has_figures
            },
            metric=reference.losses.nightly_metric,
            band=_band(reference, int(overall.rows) or self.tally.rows),
            finding="".join(finding.title for finding in result.findings[:1]),
            labelled=round(float(overall.rows) / self.tally.rows, 3) if result.metrics else 0.0,
            columns=len(self._gated),
            errors=means_of(overall[None], reference.losses, exact=True) if has_figures else None,
            inputs={name: feed.crept for name, feed in feeds if feed.crept and name not in unsound},
        )


def _may_be_ordinary(departure: Departure) -> bool:
    """Whether periods could have shown it to be how nights usually differ."""
    inner = departure.effect.data.get("effect")
    return departure.p_value is not None or (
        inner is not None and inner.code not in ("missing", "recased")
    )


def _band(reference: Reference, rows: int) -> tuple[float, float, float] | None:
    """Where 95% of ordinary nights' metrics lie, with the baseline's own between."""
    errors = reference.stored.errors
    if errors is None or errors.refusal:
        return None
    metric = Metric.named(reference.losses.nightly_metric)
    centre = usual = math.log(float(reference.overall.mean(metric.loss)))
    variance = errors.noise[metric.loss] * (1 / rows + 1 / reference.stored.rows)
    if reference.nights:
        centre, variance = reference.nights.centre_and_variance(metric.loss)
    reach = min(2 * math.sqrt(variance), 18)
    low, middle, high = (
        float(f"{math.exp(v * metric.power):.4g}") for v in (centre - reach, usual, centre + reach)
    )
    return low, middle, high
