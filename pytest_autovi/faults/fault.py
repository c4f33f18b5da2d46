"""What a fault's module is given, and what it gives."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.detectors.detector import Detector
from pytest_autovi.facts import Fact, Picture
from pytest_autovi.faults.lineup_rows import LineupRows
from pytest_autovi.faults.prepared import PreparedFit
from pytest_autovi.findings import Cost
from pytest_autovi.lineup.lineup import Lineup
from pytest_autovi.lineup.severity import rank, severity_of_divergence
from pytest_autovi.nulls.design import EXACT, Projection
from pytest_autovi.nulls.sample import NullModel
from pytest_autovi.patterns import DEPENDENCE, WEAK
from pytest_autovi.views.order import even_sample
from pytest_autovi.views.view import View

CLEAR = 4.0  # the evidence at which a fault stands on its own


@dataclass(frozen=True, eq=False)
class Symptom:
    """A measured fault, which becomes a finding if the check fails."""

    pattern: str
    divergence: float  # its KL, summed over rows
    effect: Fact
    remedy: Fact
    view: str | None = None  # None for one that shows in every view
    severity: str = WEAK  # `Leftover.after` raises it to that of the divergence
    rows: tuple[int, ...] = ()  # positions in the data as given
    picture: Picture | None = None  # what to draw, if not the residuals against the view
    # What `costs.py` needs to say what the fault costs, unless `cost` says so already.
    cost: Cost | None = None
    searched: Ints | None = None  # the rows on which it was found
    lacks: Floats | None = None  # on those rows, the columns that would mend the mean
    about: Ints | tuple[()] = ()  # all the rows to blame, among the fit's own
    inside: Mask | None = None  # the rows where it is at its worst

    @property
    def views(self) -> tuple[str | None, ...]:
        """Its view; or, for an interaction, both."""
        return tuple({self.effect.data.get(key, self.view): 0 for key in ("first", "second")})


@dataclass(frozen=True, eq=False)
class Leftover:
    """The residuals of some rows, less the faults that have been found so far."""

    prepared: PreparedFit
    rows: Ints
    views: Sequence[View]  # on those rows, as is all below
    projection: Projection  # of the model, and of any terms that it was found to lack
    errors: Floats  # which show the mean
    values: Floats  # which show the spread and the shape
    sds: Floats | float  # the unequal spread that has been divided out of `values`
    allowed: frozenset[str]  # by the model, or as the echoes of a fault that has been found
    found: tuple[Symptom, ...] = ()
    # What a fault needs, so that a hopeless one can give up early.
    least_evidence: float = -math.inf

    @classmethod
    def of(cls, prepared: PreparedFit, most_rows: int) -> "Leftover":
        residuals = prepared.residuals
        order = prepared.order[prepared.kept[prepared.order]]
        most_rows = max(most_rows, residuals.design.least_rows if residuals.design else 0)
        if prepared.arrangement and DEPENDENCE not in residuals.allowed:
            rows = prepared.arrangement.neighbours_sample(order, most_rows)
        else:
            rows = even_sample(order, most_rows)
        projection = Projection.of(residuals.design, rows)
        if len(kept := np.flatnonzero(projection.leverage < EXACT)) < len(rows):
            rows, projection = rows[kept], projection.without_exact_rows(kept)
        errors = projection.residuals(prepared.errors[rows])
        values = errors if residuals.errors is None else residuals.values[rows]
        views = [view.take(rows) for view in prepared.views]
        return cls(prepared, rows, views, projection, errors, values, 1.0, residuals.allowed)

    def without(self, rows: Ints | tuple[()]) -> "Leftover":
        """As if the model had been fitted without those rows."""
        kept = np.flatnonzero(~np.isin(self.rows, rows))
        projection = self.projection.take(kept)
        return replace(
            self,
            rows=self.rows[kept],
            views=[view.take(kept) for view in self.views],
            projection=projection,
            errors=projection.residuals(self.errors[kept]),
            values=projection.residuals(self.values[kept]),
            sds=np.broadcast_to(self.sds, self.rows.shape)[kept],
        )

    def after(
        self, symptom: Symptom | None, echoes: Iterable[str] = (), **changes: Any
    ) -> "Leftover":
        """With one more fault found. `echoes` are the patterns that it may bring with it."""
        found, n = self.found, self.prepared.fit.n
        if symptom and all((s.pattern, s.view) != (symptom.pattern, symptom.view) for s in found):
            divergence = symptom.divergence * n / len(self.rows)
            severity = max(symptom.severity, severity_of_divergence(divergence, n), key=rank)
            if len(self.prepared.aside) and not symptom.rows:
                said = symptom.effect
                effect = Fact(said.code, f"{said.template}, without the outliers", **said.data)
                symptom = replace(symptom, effect=effect)
            found += (
                replace(symptom, divergence=divergence, severity=severity, searched=self.rows),
            )
        return replace(self, found=found, allowed=self.allowed.union(echoes), **changes)


@dataclass(frozen=True)
class Explanation:
    """A fault's best account of what is left of the residuals."""

    evidence: float  # -log p, after allowing for the search that found it
    gain: float  # in log likelihood, less BIC's penalty
    taken_out: Callable[[], Leftover]  # measures the symptom, which only the winner needs
    rows: Ints | tuple[()] = ()  # that it sets aside


class Fault(Protocol):
    def tests(self, lineup: LineupRows, null: NullModel) -> Iterable[Detector | Lineup]:
        """Its statistics: detectors of the residual plots, or lineups of its own."""

    def explain(self, left: Leftover) -> Explanation | None:
        """None where it is allowed, or doesn't apply."""
