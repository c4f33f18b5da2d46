"""A stored baseline as arrays, made once for all the checks against it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import msgspec

from pytest_autovi.compare.document import Document, Errors
from pytest_autovi.compare.metrics import Losses
from pytest_autovi.compare.predictive import Nights
from pytest_autovi.compare.scan import Segments
from pytest_autovi.compare.table import Plan, Sums
from pytest_autovi.errors import CannotCheck, choices


@dataclass(frozen=True, eq=False)
class Reference:
    stored: Document
    losses: Losses
    is_rounded: bool = True  # as every stored one is

    @property
    def errors(self) -> Errors:
        errors = self.stored.errors
        if errors is None:
            raise CannotCheck(
                "The baseline was made without labels, so it has no errors to compare."
            )
        if errors.refusal:
            raise CannotCheck(errors.refusal)
        return errors

    @cached_property
    def plan(self) -> Plan:
        return Plan({view.name: view.axis for view in self.stored.views}, self.losses)

    @cached_property
    def overall(self) -> Sums:
        return Sums.of_means([self.errors.overall], self.losses.names)[0]

    @cached_property
    def segments(self) -> Segments:
        return Segments.of_columns(self.stored.views, self.losses, is_rounded=self.is_rounded)

    @cached_property
    def ordinary_segments(self) -> Segments:
        """Without any wild periods."""
        if not self.stored.views[0].ordinary:
            return self.segments
        views = [msgspec.structs.replace(view, errors=view.ordinary) for view in self.stored.views]
        return Segments.of_columns(views, self.losses, is_rounded=True)

    @cached_property
    def nights(self) -> Nights | None:
        periods = self.stored.periods
        if not (periods and periods.errors and sum(map(bool, periods.errors.rows)) > 2):
            return None
        return Nights(periods, self.errors, self.losses)

    @cached_property
    def fingerprint(self) -> str:
        stored = self.stored
        figures = stored.rows, stored.metrics, stored.views[0].axis, stored.views[0].inputs.rows
        return hashlib.sha256(msgspec.json.encode(figures)).hexdigest()[:12]

    def views(self, against: tuple[str, ...] | None) -> list[str]:
        """Those that were asked for, and always the predictions'."""
        names = self.stored.view_names
        for name in against or ():
            if name not in names:
                raise CannotCheck(f"The baseline has no view {name!r}. {choices(name, names)}")
        return [names[0], *(name for name in names[1:] if name in (against or [name]))]
