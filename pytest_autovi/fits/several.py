"""Predictions of several columns, which get one verdict."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit


@dataclass(frozen=True, eq=False, repr=False)
class Several:
    """Outputs, quantiles or classes. A residual check takes each column's `Fit`."""

    name: str
    parts: Callable[[], dict[str, Fit]]
    joint: Fit | None = None  # all columns as one, if they predict one outcome

    def __repr__(self) -> str:
        return f"<Fit: {self.name}>"


class SeveralOutputs(CannotCheck):
    """Raised where one output was expected."""

    def __init__(self, names: tuple[str, ...]) -> None:
        super().__init__(
            f"Today's predictions have {len(names)} outputs, and the baseline has one. Make both "
            "in the same way."
        )
        self.names = names

    def __reduce__(self) -> tuple[type, tuple[tuple[str, ...]]]:
        return type(self), (self.names,)


def one_of(fit: Fit | Several, output: str | None, outputs: tuple[str, ...]) -> Fit:
    """What a comparison takes. `output` is one of the baseline's `outputs`, if it has several."""
    if isinstance(fit, Several) and fit.joint is None:
        parts = fit.parts()
        if output is None:
            raise SeveralOutputs(tuple(parts))
        if parts.keys() == set(outputs):
            return parts[output]
        # A night without labels may know its outputs only by their places.
        if len(parts) == len(outputs) and parts.keys().isdisjoint(outputs):
            return list(parts.values())[outputs.index(output)]
    elif output is None:
        return fit if isinstance(fit, Fit) else fit.joint  # type: ignore[return-value]
    raise CannotCheck(
        f"The baseline has the outputs {', '.join(map(repr, outputs))}, and today's predictions "
        "don't. Make both in the same way, or make a new baseline."
    )
