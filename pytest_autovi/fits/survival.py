"""Times to an event, some of them censored: martingale residuals, and Schoenfeld's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints, Mask, centred
from pytest_autovi.data.columns import Variable
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.errors import RATE_MARGIN, of_any_shape, refitted
from pytest_autovi.fits.fit import Constancy, Fit, Residuals
from pytest_autovi.nulls.design import Design
from pytest_autovi.patterns import DISPERSION, NON_PROPORTIONAL_HAZARDS, OUTLIERS, SPREAD_AND_SHAPE
from pytest_autovi.views.arrangement import codes_of
from pytest_autovi.views.bins import kernel_smoothed
from pytest_autovi.views.view import View
from pytest_autovi.wording import number

_PERIODS, _NEWTON_STEPS, _FEWEST_EVENTS = 3, 8, 8
_MOST_TIED = 0.25  # past this, the bias of a partial likelihood shows as a curve


class RiskSets:
    """For each event, the rows of its stratum that could have had it. Ties are Efron's."""

    def __init__(self, time: Floats, event: Mask, entry: Any = None, strata: Any = None) -> None:
        if (count := np.count_nonzero(event)) < _FEWEST_EVENTS:
            raise CannotCheck(
                f"Too few events: there are {count}, and this needs {_FEWEST_EVENTS}."
            )
        n = len(time)
        stamps = codes_of(np.r_[time, np.full(n, -np.inf) if entry is None else entry])
        stamps += (stamps.max() + 1) * np.tile(
            codes_of(np.zeros(n) if strata is None else strata), 2
        )
        moments = np.unique(stamps[:n][event])
        self.time, self.event, self.events = time, event, np.flatnonzero(event)
        # A row is at risk at the moments from its first up to, but without, its last.
        self._last = np.searchsorted(moments, stamps[:n], "right")
        self._first = np.minimum(np.searchsorted(moments, stamps[n:], "right"), self._last - event)
        self._moment, self._count = self._last[event] - 1, len(moments)
        order, ties = np.argsort(self._moment, kind="stable"), np.bincount(self._moment)
        place = np.empty(len(order))
        place[order] = np.arange(len(order)) - np.repeat(np.cumsum(ties) - ties, ties)
        self._ties = ties[self._moment]
        self._gone = place / self._ties  # the share of those that tie who have left

    def sums(self, values: Floats) -> Floats:
        """Over each event's risk set."""
        ends, starts = (
            np.bincount(at, values, self._count + 1) for at in (self._last, self._first)
        )
        at_risk = np.cumsum((ends - starts)[::-1])[::-1][1:]
        tied = np.bincount(self._moment, values[self.event], self._count)
        return np.asarray(at_risk[self._moment] - self._gone * tied[self._moment])

    def tied_share(self) -> float:
        """Of those at risk of an event, the mean share that have theirs at the same time."""
        at_risk = self.sums(np.ones(len(self.time))) + self._gone * self._ties
        return float(np.mean((self._ties - 1) / at_risk))

    def expected(self, risk: Floats) -> Floats:
        """Each row's events by its own time, with the baseline hazard that fits best."""
        steps = 1 / self.sums(risk)
        hazard = np.r_[0, np.cumsum(np.bincount(self._moment, steps, self._count))]
        own = hazard[self._last] - hazard[self._first]
        own[self.event] -= np.bincount(self._moment, self._gone * steps)[self._moment]
        return np.asarray(risk * own)

    def schoenfeld(self, x: Floats, risk: Floats) -> tuple[Floats, Floats]:
        """Each event's x less its risk set's mean, and the variance of x there."""
        total = self.sums(risk)
        mean = self.sums(risk * x) / total
        deviations = np.bincount(self._moment, mean) / np.bincount(self._moment)
        return x[self.event] - deviations[self._moment], self.sums(risk * x * x) / total - mean**2


def cox_fit(sets: RiskSets, design: Design, linear: Floats, **fields: Any) -> Fit:
    if (tied := sets.tied_share()) > _MOST_TIED:
        raise CannotCheck(
            f"Times are so coarse that a typical event ties with {tied:.0%} of the rows at risk, "
            "which biases a Cox model. Fit one row for each subject and interval, as a binomial "
            "GLM with the CLogLog link and a term for the interval."
        )
    risk = np.exp(centred(linear))
    constancy = _constancy(sets, design, risk, is_cox=True)
    return _fit(sets.event, sets.expected(risk), design, linear, constancy, fields)


def parametric_fit(
    event: Mask, hazards: Floats, design: Design, axis: Floats, **fields: Any
) -> Fit:
    """`hazards` (2, rows) are cumulative, by each row's entry and by its own time.

    If the model is right, then on that clock all rows have the same hazard (Cox and Snell, 1968).
    """
    sets = RiskSets(hazards[1], event, hazards[0] if hazards[0].any() else None)
    constancy = _constancy(sets, design, np.ones(len(event)), is_cox=False)
    return _fit(event, hazards[1] - hazards[0], design, axis, constancy, fields)


def _fit(
    event: Mask, expected: Floats, design: Design, axis: Floats, constancy: Any, fields: Any
) -> Fit:
    fields["notes"] = (*fields.get("notes", ()), Fact("hazards"))
    matrix = np.column_stack([design.matrix, np.ones(len(event))])
    return Fit(
        fitted=expected,
        resid=event - expected,
        y=event * 1.0,
        design=Design(matrix, None, design.absorbed, design.coefficients),
        axis=axis,
        errors=_Martingale(),
        constancy=constancy,
        is_censored=True,
        unit="martingale residual",
        **fields,
    )


@dataclass(frozen=True)
class _Martingale:
    """They average zero wherever the model is right, with the chance of an event as variance."""

    def residuals(self, fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
        assert fit.axis is not None
        assert fit.design is not None
        risk, mean = View.of("", Variable(fit.axis)), fit.outcome.mean()
        events = kernel_smoothed(risk.sums(fit.outcome + fit.fitted) / 2, risk.totals)
        sd = np.sqrt((events + mean) / (risk.totals + 1))[risk.bins]
        design = fit.design.scaled(sd)
        return of_any_shape(
            refitted(fit.resid / sd, design),
            allowed | SPREAD_AND_SHAPE | {DISPERSION, OUTLIERS},
            design=design,
            unit="scaled martingale residual",
            rate_margin=RATE_MARGIN,
        )


def _constancy(sets: RiskSets, design: Design, risk: Floats, *, is_cox: bool) -> Constancy | None:
    """The test of Grambsch and Therneau (1994), against the rank of each event's time."""
    if not design.coefficients:
        return None
    columns, times = centred(design.matrix.T), sets.time[sets.event]
    own = np.column_stack([sets.schoenfeld(x, risk)[0] for x in columns])
    ordered = np.sort(times)
    ranks = centred(
        1.0 * np.searchsorted(ordered, times) + np.searchsorted(ordered, times, "right")
    )
    scores = np.zeros((len(risk), len(columns), 1))
    scores[sets.events, :, 0] = Design(own).projection().residuals(ranks * own.T).T
    values = design.coefficients if is_cox else dict.fromkeys(design.coefficients, 0.0)

    def by_part(k: int) -> dict[str, tuple[float, float]]:
        """With the other coefficients held as they are."""
        cuts = np.quantile(times, np.arange(_PERIODS + 1) / _PERIODS, method="lower")
        period, found = np.searchsorted(cuts[1:-1], times), {}
        for part in np.unique(period).tolist():
            change, x, inside = 0.0, columns[k], period == part
            for _ in range(_NEWTON_STEPS):
                left, variance = sets.schoenfeld(x, risk * np.exp(change * x))
                information = variance[inside].sum() + 1e-9 * x.var()
                change += np.clip(left[inside].sum() / information, -1 / x.std(), 1 / x.std())
            span = f"at times {number(times[inside].min())} to {number(times[inside].max())}"
            label = span if is_cox else ("early on", "midway", "late")[part]
            found[label] = (float([*values.values()][k] + change), float(information**-0.5))
        return found

    what = "log hazard ratio" if is_cox else "unexplained log hazard ratio"
    remedy = "strata of {name:name}, or its product with time"
    remedy = remedy if is_cox else "a shape that depends on {name:name} (ancillary=)"
    return Constancy(NON_PROPORTIONAL_HAZARDS, values, scores, by_part, what, remedy)
