"""A data file, and what to make of its columns. Imports nothing heavy."""

from dataclasses import dataclass, replace
from pathlib import Path

from pytest_autovi.errors import CannotCheck


@dataclass(frozen=True)
class Source:
    """A formula to fit; or outcomes and predictions; or, with neither, `.fitted` and `.resid`."""

    data: Path
    formula: str | None = None
    y: str | None = None
    prediction: str | None = None
    features: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()  # columns that hold categories, though they look like numbers
    weights: str | None = None
    offset: str | None = None
    family: str | None = None

    def __post_init__(self) -> None:
        if self.formula:
            if self.y or self.prediction:
                raise CannotCheck("Give a formula, or y and prediction, but not both.")
            if self.features:
                raise CannotCheck("A formula's own columns are its features. Name more in extra.")
            if "~" not in self.formula:
                raise CannotCheck(f"The formula {self.formula!r} needs a ~, as in 'y ~ x'.")
        elif bool(self.y) != bool(self.prediction):
            raise CannotCheck(
                "Give both y and prediction: the outcome's column, and its prediction's."
            )
        elif self.offset:
            raise CannotCheck("An offset goes with a formula. Predictions must already include it.")
        elif not self.y and (self.weights or self.family not in (None, "normal")):
            raise CannotCheck("A family or weights go with a formula, or with y and prediction.")
        if self.y and self.y in (self.prediction, *self.features, *self.extra):
            raise CannotCheck(
                f"{self.y!r} is the outcome, so it can't be a prediction or a view too."
            )

    def with_family(self, family: str | None) -> "Source":
        return replace(self, family=family)
