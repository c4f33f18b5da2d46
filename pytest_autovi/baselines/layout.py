"""What a tally counts: the bins, caps, periods and keys that a sample of the rows suggests."""

from dataclasses import dataclass, field

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.baselines import hashing
from pytest_autovi.baselines.axes import LEAST_ROWS, Axis, is_date, rounded, why_left_out
from pytest_autovi.baselines.document import Document, MadeFrom, Tail
from pytest_autovi.baselines.sample import PERIOD, Sample, Scored
from pytest_autovi.data.columns import FITTED, Variable
from pytest_autovi.detectors.outliers import largest_first, wild_rows
from pytest_autovi.errors import CannotCheck, choices, exact_fit, too_few_rows
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED, OwnLoss
from pytest_autovi.views.view import require_few_views

MIN_ROWS = 30

# Losses are capped at this many times the root mean square of the largest 20, wild rows aside. That
# leaves an honest tail whole, but no one row can outweigh the rest.
_CAP = 4.0
_WILD_EVIDENCE = 4.0

# What tells rows apart, beside their outcome: nothing, their position, all features, or one.
OUTCOME_ONLY, POSITION, ALL_FEATURES = "", "(position)", "(all features)"
_ENOUGH_KEYS, _FEW_KEYS = 50, 8  # in effect, after ties
_FEATURE_KEYS = 3

_MOST_PERIODS, _MOST_PERIOD_VIEWS = 200, 60_000


@dataclass(frozen=True)
class PeriodPlan:
    """Neighbouring periods are joined until they have enough rows; many are sampled."""

    column: str
    labels: dict[object, int]  # -1 for a period that is left out
    count: int

    @classmethod
    def of(cls, name: str, variable: Variable, most: int) -> "PeriodPlan":
        codes, labels = _period_labels(variable)
        sizes = np.bincount(codes, minlength=len(labels))
        sizes[[label is None for label in labels]] = 0
        starts = group_starts(sizes, LEAST_ROWS)
        block = np.searchsorted(starts, np.arange(len(labels)), "right") - 1
        step = -(-len(starts) // most)
        index = np.where((block % step == 0) & (sizes > 0), block // step, -1)
        return cls(name, dict(zip(labels, index.tolist(), strict=True)), int(index.max()) + 1)

    @property
    def in_time_order(self) -> bool:
        """Numbers and dates are; other text is only in the alphabet's order."""
        return all(is_iso(label) for label in self.labels if isinstance(label, str))

    def index(self, variable: Variable) -> Ints:
        """Each row's period; `count` for a row in none."""
        codes, labels = _period_labels(variable)
        found = np.array([self.labels.get(label, -1) for label in labels], np.intp)
        return np.asarray(np.where(found < 0, self.count, found)[codes])


@dataclass(frozen=True)
class Layout:
    made_from: MadeFrom
    axes: dict[str, Axis]
    caps: dict[str, float]  # empty where no errors are counted
    own_loss: OwnLoss | None = None
    keys: tuple[str, ...] = ()
    periods: PeriodPlan | None = None
    tail: Tail | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    weighted: bool = True  # format 1 took no account of weights

    @classmethod
    def of_sample(cls, sample: Sample | None, period: str | None) -> "Layout":
        rows = sample.expanded() if sample else None
        labelled = rows is not None and bool((~np.isnan(rows.y)).any())
        usable = rows and rows.take(
            np.flatnonzero(rows.complete if labelled else ~np.isnan(rows.mu))
        )
        if not (sample and rows and usable) or len(usable.y) < MIN_ROWS:
            n = len(usable.y) if usable else 0
            raise too_few_rows(n, (len(rows.y) if rows else 0) - n, MIN_ROWS)
        period = _period_column(rows.columns, period)
        axes, left_out = {}, {}
        for name, variable in usable.columns.items():
            reason = "periods" if name == period else why_left_out(name, variable)
            if name == FITTED or not reason:
                axes[name] = Axis.of(variable)
            elif name != PERIOD:
                left_out[name] = reason
        require_few_views(len(axes))
        most = min(_MOST_PERIODS, _MOST_PERIOD_VIEWS // len(axes))
        plan = PeriodPlan.of(period, usable.columns[period], most) if period else None
        if not labelled:
            return cls(sample.made_from, axes, {}, periods=plan, left_out=left_out)
        own_loss, caps, tail = _error_limits(sample, usable)
        return cls(
            sample.made_from, axes, caps, own_loss, _keys(usable, axes), plan, tail, left_out
        )

    @classmethod
    def like(cls, stored: Document, keys: tuple[str, ...] = ()) -> "Layout":
        errors, axes = stored.errors, {view.name: view.axis for view in stored.views}
        caps, own_loss = (errors.caps, errors.own_loss) if errors else ({}, None)
        return cls(stored.made_from, axes, caps, own_loss, keys, weighted=stored.format_version > 1)

    def losses(self, y: Floats, mu: Floats) -> dict[str, Floats]:
        error = y - mu
        found = {SQUARED: error * error, ABSOLUTE: np.abs(error)}
        return found | ({self.own_loss.name: self.own_loss(y, mu)} if self.own_loss else {})


def group_starts(sizes: Ints, least: float) -> list[int]:
    """Where to cut a row of cells, so that each run holds at least `least`."""
    starts, held, left = [0], 0, int(sizes.sum())
    for k, size in enumerate(sizes.tolist()):
        if held >= least and left >= least:
            starts.append(k)
            held = 0
        held, left = held + size, left - size
    return starts


def key_hashes(rows: Scored, key: str, outcome: Ints) -> Ints:
    """`outcome` is the outcome's own hashes."""
    if key in (OUTCOME_ONLY, POSITION):
        return outcome
    names = [k for k in rows.columns if k not in (FITTED, PERIOD)] if key == ALL_FEATURES else [key]
    return hashing.combined(outcome, (hashing.of_variable(rows.columns[name]) for name in names))


def _keys(rows: Scored, axes: dict[str, Axis]) -> tuple[str, ...]:
    """Several, where the outcome alone isn't enough, so that one survives a change of features."""
    outcome = hashing.of_numbers(rows.y)

    def distinct(key: str) -> float:
        counts = np.unique(key_hashes(rows, key, outcome), return_counts=True)[1]
        return float(counts.sum() ** 2 / (counts @ counts))

    if distinct(OUTCOME_ONLY) >= min(_ENOUGH_KEYS, 0.8 * len(rows.y)):
        return (OUTCOME_ONLY,)
    ranked = sorted(((distinct(name), name) for name in [*axes][1:50]), reverse=True)
    candidates = [*(name for _, name in ranked[:_FEATURE_KEYS]), ALL_FEATURES, OUTCOME_ONLY]
    return (*(key for key in candidates if distinct(key) >= _FEW_KEYS), POSITION)


def _error_limits(sample: Sample, rows: Scored) -> tuple[OwnLoss | None, dict[str, float], Tail]:
    error = rows.y - rows.mu
    if np.abs(error).max() <= max(1e-10 * np.ptp(rows.y), 1e-14 * np.abs(rows.y).max(), 1e-50):
        raise exact_fit()
    made = sample.made_from
    weights = rows.weights if made.weighted else None
    fit = Fit(
        fitted=rows.mu,
        resid=error,
        y=rows.y,
        weights=weights,
        family=sample.family,
        quantile=made.quantile,
    )
    own_loss = OwnLoss.of(fit)
    amounts = rows.y != 0  # among many zeros, an amount is judged by the other amounts
    sizes = largest_first(error[amounts] if amounts.mean() < 0.7 else error)
    count, evidence = wild_rows(sizes)
    tame = np.abs(error) < (sizes[count - 1] if evidence > _WILD_EVIDENCE else np.inf)

    def cap(values: Floats) -> float:
        top = largest_first(values[tame])[:LEAST_ROWS]
        # Rare events may be all there is to the tail, and the next may be as large as the last.
        size = max(_CAP * float(np.sqrt(np.mean(top**2))), 1e-50)
        return rounded(size, size / 3, 1)

    caps = {ABSOLUTE: cap(error)}
    caps[SQUARED] = caps[ABSOLUTE] ** 2
    if own_loss:
        caps[own_loss.name] = _CAP * cap(own_loss(rows.y, rows.mu))
    top = largest_first(error[tame]).clip(1e-50)[: LEAST_ROWS + 1]
    index = float(np.log(top[:-1] / top[-1]).mean())  # Hill's estimator
    tail = Tail(
        start=float(f"{top[-1]:.2g}"),
        share=float(f"{LEAST_ROWS / len(error):.3g}"),
        index=float(f"{index:.2g}"),
    )
    return own_loss, caps, tail


def _period_column(columns: dict[str, Variable], given: str | None) -> str | None:
    """By default, the date column with the fewest days: a night's rows share one."""
    if given is not None:
        if given not in columns:
            raise CannotCheck(
                f"X has no column {given!r} for period. {choices(given, [*columns][1:])}"
            )
        return given
    days = {name: len(_period_labels(v)[1]) for name, v in columns.items() if is_date(v)}
    return min((name for name in days if days[name] > 1), key=days.__getitem__, default=None)


def _period_labels(variable: Variable) -> tuple[Ints, list[object]]:
    """Each row's code, and the labels in their order: None for missing, and days for times."""
    if variable.levels is None:
        values = np.floor(variable.values) if variable.is_date else variable.values
        labels, codes = np.unique(values, return_inverse=True)
        return codes, [None if np.isnan(label) else label for label in labels.tolist()]
    texts = [level[:10] if is_iso(level) else level for level in variable.levels]
    labels, codes = np.unique(texts, return_inverse=True)
    missing = set(labels[codes[variable.values[variable.missing]]].tolist())
    return codes[variable.values], [
        None if label in missing else label for label in labels.tolist()
    ]


def is_iso(text: str) -> bool:
    return len(text) >= 10 and text[4] == text[7] == "-" and text[:4].isdecimal()
