"""Predictions of several columns, which get one verdict."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.wording import listed


@dataclass(frozen=True, eq=False, repr=False)
class Several:
    """Outputs, quantiles or classes. A residual check takes each column's `Fit`."""

    name: str
    parts: Callable[[], dict[str, Fit]]
    compared: Callable[[], dict[str, Fit]]  # what a baseline keeps apart
    joint: Fit | None = None  # all columns as one, if they predict one outcome

    def __repr__(self) -> str:
        return f"<Fit: {self.name}>"


class SeveralOutputs(CannotCheck):
    """Raised where one output was expected."""

    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__(
            f"Today's predictions have {len(names)} parts, and the baseline has one. Make both "
            "in the same way."
        )
        self.names = names

    def __reduce__(self) -> tuple[type, tuple[tuple[str, ...]]]:
        return type(self), (self.names,)


def one_of(fit: Fit | Several, output: str | None, outputs: tuple[str, ...]) -> Fit:
    """What a comparison takes. `output` is one of the baseline's `outputs`, if it has several."""
    parts = fit.compared() if isinstance(fit, Several) else {fit.name: fit}
    if any(part.is_censored for part in parts.values()):
        raise CannotCheck(
            "A survival model has no errors to hold to a baseline. Compare its predicted chances "
            "of an event by a set time, on rows that were followed that long."
        )
    if output is None:
        if len(parts) > 1:
            raise SeveralOutputs(tuple(parts))
        return next(iter(parts.values()))
    if parts.keys() == set(outputs):
        return parts[output]
    # A night without labels may know its outputs only by their places.
    if len(parts) == len(outputs) and parts.keys().isdisjoint(outputs):
        return list(parts.values())[outputs.index(output)]
    raise CannotCheck(
        f"The baseline is of {listed(outputs)}, and today's data is of {listed([*parts])}. Make "
        "both in the same way, or make a new baseline."
    )
