"""A drift check's batch -> its result, and an entry of the history for each of its periods."""

import hashlib
from dataclasses import replace

import numpy as np
from msgspec.structs import replace as changed

from pytest_autovi.checks.night import UNCHECKED, Night, Watch
from pytest_autovi.compare import history
from pytest_autovi.compare.axes import LEAST_ROWS
from pytest_autovi.compare.history import Entry
from pytest_autovi.compare.periods import Label, is_date, is_day, joined, period_labels, text_of
from pytest_autovi.compare.scored import PERIOD, Scored
from pytest_autovi.compare.table import GIVEN
from pytest_autovi.compare.today import MIN_ROWS, CurrentSums, with_rows
from pytest_autovi.data import hashing
from pytest_autovi.data.columns import FITTED, Variable
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.facts import Fact
from pytest_autovi.findings import Period
from pytest_autovi.result import Result

_PERIODS_REPORTED = 5
_STRAY = 0.1  # a day with under this share of the fullest one's rows names no night


def judge_batch(
    watch: Watch, is_local: bool, read: CurrentSums | None
) -> tuple[Result | CannotCheck, list[Entry]]:
    today = with_rows(read, is_local=is_local)
    assert today.sample is not None
    tally, rows, options = today.tally, today.sample.rows(), watch.options
    blank = watch.blank if options.label else _dated(watch, today, rows)
    sizes = {label: float(tally.line(sums).column(GIVEN)) for label, sums in tally.periods.items()}
    if watch.period and watch.period not in today.columns:
        features = sorted(today.columns - {FITTED, PERIOD})
        raise CannotCheck(
            f"X has no column {watch.period!r} for period. {choices(watch.period, features)}"
        )
    # Among full periods, a short one may be an outage, so it is judged alone if it can be.
    blocks = joined(sizes, MIN_ROWS if np.median([*sizes.values()]) >= LEAST_ROWS else LEAST_ROWS)
    # A night may run past midnight, so two days are two periods only if the user says so.
    if len(blocks) < (2 if watch.period else 3):
        if watch.period and blocks and not options.label:
            blank = changed(blank, label=_label_of(blocks[0], sizes), batch="")
        outcome, entry = Night(watch, today, tally, rows, blank, watch.entries).judged()
        return outcome, [entry]

    blocks[-1] += [None] if None in sizes else []
    codes, labels = period_labels(rows.columns[str(tally.plan.period)])
    places = {label: k for k, block in enumerate(blocks) for label in block}
    place = np.array([places[label] for label in labels])[codes]
    each = replace(watch, options=replace(options, alpha=options.alpha / (2 * len(blocks))))
    known, nights = watch.entries, []
    for k, block in enumerate(blocks):
        label = _label_of(block, sizes)
        own = rows.take(np.flatnonzero(place == k))
        night = Night(
            each,
            replace(today, shown=own if is_local else None),
            tally.within(block),
            own,
            changed(watch.blank, label=label),
            known,
        )
        outcome, entry = night.judged()
        known = history.added(entry, known) if options.remember else known
        nights.append((outcome, entry))
    halved = replace(watch, options=replace(options, alpha=options.alpha / 2, limits={}))
    outcome, entry = Night(
        halved, today, tally, rows, blank, [e for _, e in nights], blocks
    ).judged()
    outcome = _with_periods(outcome, nights, options.alpha)
    short = [text_of(k) for block in blocks for k in block if k and sizes[k] < MIN_ROWS]
    if short and isinstance(outcome, Result):
        outcome = replace(outcome, remarks=(*outcome.remarks, Fact("periods_joined", names=short)))
    if options.label:
        verdict = (
            UNCHECKED if isinstance(outcome, CannotCheck) else "passed" if outcome else "failed"
        )
        return outcome, [changed(entry, verdict=verdict, errors=None)]
    return outcome, [entry for _, entry in nights]


def _with_periods(
    whole: Result | CannotCheck, nights: list[tuple[Result | CannotCheck, Entry]], alpha: float
) -> Result | CannotCheck:
    """The batch fails if it does as a whole, or if any of its periods does."""
    red = [(night, entry) for night, entry in nights if isinstance(night, Result) and not night]
    refused = [
        CannotCheck(f"In the period {e.label}: {n}")
        for n, e in nights
        if isinstance(n, CannotCheck)
    ]
    if refused and not (red or (isinstance(whole, Result) and not whole)):
        return refused[0]
    if isinstance(whole, CannotCheck):
        if not red:
            return whole
        whole = replace(red[0][0], findings=())
    findings = [
        replace(
            night.findings[0],
            rows=night.findings[0].rows,
            effect=Fact("in_period", label=entry.label, effect=night.findings[0].effect),
        )
        for night, entry in red[:_PERIODS_REPORTED]
    ]
    # Harm in most periods is the whole batch's, and harm in a few is theirs.
    is_everywhere = bool(whole.findings) and (
        len(red) > len(nights) / 2 or len(red) > _PERIODS_REPORTED
    )
    findings = [*whole.findings, *findings] if is_everywhere else [*findings, *whole.findings]
    p_values = [
        2 * len(nights) * n.p_value
        for n, _ in nights
        if isinstance(n, Result) and n.p_value is not None
    ]
    p_values += [] if whole.p_value is None else [2 * whole.p_value]
    leading = whole if is_everywhere or not red else red[0][0]
    note = Fact(
        "periods_judged",
        count=len(nights),
        red=[entry.label for _, entry in red],
        refused=len(refused),
    )
    return replace(
        whole,
        passed=not findings,
        alpha=alpha,
        p_value=min(*p_values, 1.0) if p_values else None,
        view=leading.view,
        severity=leading.severity,
        findings=tuple(findings),
        remarks=(
            note,
            *(r for r in whole.remarks if not findings or r.code != "too_small_to_fail"),
        ),
        plot_data=leading.plot_data,
        periods=tuple(
            Period(
                e.label, e.rows, n.metrics if isinstance(n, Result) else None, e.verdict, e.finding
            )
            for n, e in nights
        ),
    )


def _label_of(block: list[Label], sizes: dict[Label, float]) -> str:
    """That of the last period with more than a few stray rows."""
    least = _STRAY * max(sizes[label] for label in block if label is not None)
    return text_of([label for label in block if label is not None and sizes[label] >= least][-1])


def _span(dates: Variable) -> tuple[str, str] | None:
    """The first and last days, but for stray rows."""
    codes, labels = period_labels(dates)
    sizes = {str(k): size for k, size in zip(labels, np.bincount(codes), strict=True) if is_day(k)}
    least = _STRAY * max(sizes.values(), default=0)
    days = [day for day, size in sizes.items() if size >= least]
    return (min(days), max(days)) if days else None


def _dated(watch: Watch, today: CurrentSums, rows: Scored) -> Entry:
    """Under the last date in the period column, or in one that spans a day. Else under the day of
    the run, and then its predictions tell it from another batch of that day."""
    stored = watch.reference.stored
    days = {name: span for name, v in rows.columns.items() if is_date(v) and (span := _span(v))}
    if today.tally.plan.period in days:
        return changed(watch.blank, label=days[str(today.tally.plan.period)][1])
    lasts = [
        (stored.left_out.get(name) != "one date", last)
        for name, (first, last) in days.items()
        if np.datetime64(last) - np.datetime64(first) <= np.timedelta64(1, "D")
    ]
    if lasts:
        return changed(watch.blank, label=max(lasts)[1])
    if watch.options.history is None:
        return watch.blank
    total = hashing.of_numbers(rows.mu).sum().tobytes()
    return changed(watch.blank, batch=hashlib.sha256(total).hexdigest()[:12])
