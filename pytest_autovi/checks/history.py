"""Add a drift check to its history. Nothing that goes wrong here changes a verdict."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from pytest_autovi.baselines import history
from pytest_autovi.baselines.document import Document
from pytest_autovi.comparison.today import Today
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.losses import SQUARED
from pytest_autovi.options import Options
from pytest_autovi.result import Result


@dataclass
class Night:
    options: Options
    baseline: Any
    today: Today | None = None

    def record(self, result: Result) -> Result:
        if self.options.history is None:
            return result
        finding = "".join(f.title for f in result.findings[:1])
        metrics = {name: float(f"{value:.6g}") for name, value in (result.metrics or {}).items()}
        try:
            entries = self._add(
                "passed" if result else "failed", rows=result.n, metrics=metrics, finding=finding
            )
        except CannotCheck as error:
            return replace(
                result, remarks=(*result.remarks, Fact("history_unwritten", cause=str(error)))
            )
        return replace(result, trend=history.trend(entries))

    def record_refusal(self, error: CannotCheck) -> None:
        if self.options.history is not None:
            with suppress(CannotCheck):
                self._add("could not check", finding=str(error).partition(". ")[0][:200])

    def _add(self, verdict: str, **more: Any) -> list[history.Entry]:
        assert self.options.history is not None
        name = Path(self.baseline).name if isinstance(self.baseline, str | os.PathLike) else ""
        band = _band(self.today.stored, self.today.tally.complete) if self.today else None
        entry = history.Entry(
            label=self._label(), baseline=name, verdict=verdict, band=band, **more
        )
        return history.add(entry, Path(self.options.history))

    def _label(self) -> str:
        """The last date in the period column, or in one that spans a day; else today's."""
        if self.options.label is not None:
            return self.options.label
        if self.today:
            periods, dates = self.today.stored.periods, self.today.tally.dates
            if periods and periods.column in dates:
                return dates[periods.column][1]
            for first, last in dates.values():
                if np.datetime64(last) - np.datetime64(first) <= 1:
                    return last
        return datetime.now(timezone.utc).date().isoformat()


def _band(stored: Document, rows: int) -> tuple[float, float, float] | None:
    """Where 95% of ordinary nights' RMSEs lie, with the baseline's own between."""
    if stored.errors is None:
        return None
    overall, nights = stored.errors.overall, stored.periods.errors if stored.periods else None
    usual = math.sqrt(overall.losses[SQUARED][0])
    centre, sd = (
        math.log(usual),
        overall.cvs[SQUARED][0] / 2 * math.sqrt(1 / max(rows, 1) + 1 / stored.rows),
    )
    if nights:
        logs = np.log([loss for loss in nights.losses[SQUARED] if loss > 0] or [usual**2]) / 2
        centre, sd = float(logs.mean()), float(logs.std())
    low, high = (float(f"{math.exp(centre + side * min(2 * sd, 9)):.4g}") for side in (-1, 1))
    return low, float(f"{usual:.4g}"), high
