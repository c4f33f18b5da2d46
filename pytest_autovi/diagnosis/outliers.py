"""A few rows that the rest contradict, even where they mask each other or pull the fit to them."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.detectors.outliers import largest_first, wild_rows
from pytest_autovi.diagnosis.case import MOST_ROWS_NAMED, Case
from pytest_autovi.facts import Fact, Symptom
from pytest_autovi.findings import POINTS
from pytest_autovi.fits.errors import is_amount
from pytest_autovi.fits.fit import Fit
from pytest_autovi.nulls.amounts import Ratios
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import MODERATE, OUTLIERS, WEAK
from pytest_autovi.views.order import even_sample

# Least trimmed squares keeps this share of the rows, whose mean square is this share of a normal's.
_KEPT, _KEPT_VARIANCE = 0.8, 0.438
_STEPS = 4
_FITTED_ROWS = 4000  # the trimmed fit needs no more
_MOST_WORK = 5e8  # rows times coefficients squared; past that, the model's own fit must do

_CHANCE = 0.03  # of any row of normal noise being set aside
_CLEARLY_BETTER = 0.6
_MOST_SHARE = 0.15  # of rows that can be called outliers

# A row that is this many standard errors from the others' fit is measured by its whole distance.
_CONTRADICTED = 4.0

# Outliers matter if they hold this share of the squared error, however few they are.
_GROSS_SHARE = 0.01
_MANY_EVENTS = 5


@dataclass(frozen=True, eq=False)
class Trimmed:
    """Every row's residual from a fit to the rows that agree with each other."""

    resid: Floats
    t: Floats
    leverage: Floats
    sd: float
    far: Ints  # the rows that normal noise wouldn't give, the farthest first

    @classmethod
    def of(cls, values: Floats, design: Design | None, order: Ints) -> "Trimmed":
        n = len(values)
        if design is None or not 0 < n * design.matrix.shape[1] ** 2 <= _MOST_WORK:
            basis = np.full((n, 1), n**-0.5)
        else:
            basis = design.projection().basis
        leverage = np.einsum("ij,ij->i", basis, basis)
        rows = even_sample(order, _FITTED_ROWS)
        kept = np.abs(values - basis @ _least_trimmed(basis[rows], values[rows]))
        spare = max(int(_KEPT * len(rows)) - basis.shape[1], 1)
        smallest = np.sort(kept[rows])[: int(_KEPT * len(rows))]
        inside = kept <= 3 * math.sqrt(smallest @ smallest / spare / _KEPT_VARIANCE)
        for _ in range(_STEPS):
            resid, t, sd, limit = _studentised(basis, values, inside)
            before, inside = inside, np.abs(t) <= limit
            if (before == inside).all():
                break
        far = np.flatnonzero(~inside)
        far = far[np.argsort(-np.abs(t[far]))] if len(far) <= max(3, _MOST_SHARE * n) else far[:0]
        return cls(resid, t, leverage, sd, far)

    @property
    def sizes(self) -> Floats:
        return np.where(
            np.abs(self.t) > _CONTRADICTED, np.abs(self.resid) / self.sd, np.abs(self.t)
        )


def could_be_gross(values: Floats) -> bool:
    """Whether the few largest hold enough of the squared error to matter by themselves."""
    squares = values * values
    largest = np.partition(squares, -MOST_ROWS_NAMED)[-MOST_ROWS_NAMED:]
    return bool(largest.sum() - MOST_ROWS_NAMED * largest.min() >= _GROSS_SHARE * squares.sum())


def suspects(fit: Fit) -> Ints:
    """The rows that can be outliers. Among many zeros, an amount is judged by the other amounts."""
    amounts = np.flatnonzero(fit.outcome)
    return amounts if len(amounts) < 0.7 * fit.n else np.arange(fit.n)


def wild(fit: Fit, sizes: Floats) -> tuple[Ints, float]:
    """The rows that no tail through the others would reach, and -log p of that."""
    among = suspects(fit)
    count, evidence = wild_rows(largest_first(sizes[among]))
    rows = among[np.argsort(-np.abs(sizes[among]))[:count]] if count else among[:0]
    if not count:
        return rows, evidence
    is_one_way = np.ptp(np.sign(fit.resid[rows])) == 0
    # Rare, large events that bring the errors' total to zero are what the model predicted.
    is_balanced = abs(fit.resid.sum()) < abs(fit.resid[rows].sum()) / 2
    if fit.held_out and count >= _MANY_EVENTS and is_one_way and is_balanced:
        return rows[:0], 0.0
    y = fit.outcome
    are_large_amounts = (
        fit.y is not None and is_amount(y) and min(y[rows].min(), fit.resid[rows].min()) > 0
    )
    if are_large_amounts and (ratios := Ratios.of(y, fit.fitted)):
        # A skewed amount must stand out in logs too.
        in_logs = max(ratios.evidence(y[row], fit.fitted[row], fit.n) for row in rows)
        evidence = min(evidence, in_logs + 1)
    return rows, evidence


def outlier_symptom(case: Case, trimmed: Trimmed, rows: Ints, evidence: float) -> Symptom:
    fit, resid = case.fit, case.plotted
    rest = np.delete(np.arange(fit.n), rows)
    share = float(resid[rows] @ resid[rows] / (resid @ resid))
    gained = float(case.errors @ case.errors) / (fit.n * trimmed.sd**2)
    divergence = max(fit.n * math.log(max(gained, 1)) / 2, evidence)
    effect = Fact(
        "outliers",
        count=len(rows),
        rows=fit.rows.as_given(rows[:MOST_ROWS_NAMED]),
        largest=float((fit.outcome - fit.fitted)[rows[0]]),
        sds=float(abs(trimmed.resid[rows[0]]) / trimmed.sd),
        share=share,
        moved=_moved_coefficient(fit, rest),
    )
    drawn = np.union1d(even_sample(case.order, POINTS), rows[:POINTS])
    picture = Fact(
        "leverage",
        leverage=None if case.residuals.design is None else trimmed.leverage[drawn],
        fitted=fit.fitted[drawn],
        t=trimmed.t[drawn],
        marked=np.isin(drawn, rows),
        positions=fit.rows.positions_given(drawn),
        n=fit.n,
    )
    severity = MODERATE if max(share, 1 - 1 / max(gained, 1e-9)) >= _GROSS_SHARE else WEAK
    remedy = Fact("look_at_rows")
    return Symptom(
        OUTLIERS, evidence, divergence, effect, remedy, None, severity, effect.rows, picture
    )


def _moved_coefficient(fit: Fit, rest: Ints) -> tuple[str, float, float] | None:
    """The coefficient whose term moves most without the outliers, with both its values."""
    # Whitening mixes the rows, so leaving some out isn't a fit without them.
    if not (fit.refit and fit.design and fit.design.coefficients) or "whitened" in fit.unit:
        return None
    with suppress(ValueError, np.linalg.LinAlgError):
        again = fit.refit(rest).design
        before, after = (np.array([*d.coefficients.values()]) for d in (fit.design, again))
        k = int((np.abs(after - before) * (fit.design.matrix[rest].std(axis=0) + 1e-12)).argmax())
        return [*fit.design.coefficients][k], float(before[k]), float(after[k])
    return None


def _least_trimmed(basis: Floats, values: Floats) -> Floats:
    """Concentration steps (Rousseeuw and Van Driessen, 2006), from two starts: the rows with the
    most usual predictors, and those with the most usual residuals."""
    count = int(_KEPT * len(values))
    fits = []
    distance = np.square(basis - np.median(basis, axis=0)).sum(axis=1)
    for badness in (distance, np.abs(values - np.median(values))):
        for step in range(_STEPS):
            rows = np.argsort(badness, kind="stable")[: count if step else 3 * count // 4]
            coefficients = _inverse(basis[rows]) @ (values[rows] @ basis[rows])
            badness = np.square(values - basis @ coefficients)
        fits.append((np.sort(badness)[:count].sum(), coefficients))
    # A far cluster of bad rows can be fitted at almost no cost, so the first start wins a near tie.
    return np.asarray(fits[int(fits[1][0] < _CLEARLY_BETTER * fits[0][0])][1])


def _studentised(
    basis: Floats, values: Floats, inside: Mask
) -> tuple[Floats, Floats, float, float]:
    """From a fit to the rows inside: residuals, their t as if each were left out, the SD, and the
    limit on t."""
    inverse = _inverse(basis[inside])
    resid = values - basis @ (inverse @ ((values * inside) @ basis))
    leverage = np.einsum("ij,ij->i", basis @ inverse, basis)
    df = max(int(inside.sum()) - basis.shape[1], 2)
    total = float(resid[inside] @ resid[inside]) + 1e-12 * float(np.median(values**2)) + 1e-200
    scaled = resid / np.sqrt(np.where(inside, (1 - leverage).clip(1e-6), 1 + leverage))
    variance = np.where(inside, (total - scaled**2).clip(1e-3 * total) / (df - 1), total / df)
    limit = -float(stdtrit(df, _CHANCE / (2 * len(values))))
    return resid, scaled / np.sqrt(variance), math.sqrt(total / df), limit


def _inverse(basis: Floats) -> Floats:
    """A little ridge gives rows that the others say nothing about a vast standard error."""
    gram = basis.T @ basis
    return np.linalg.inv(gram + 1e-13 * np.eye(len(gram)))
