"""What a null model is built from, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.nulls.design import Projection
from pytest_autovi.nulls.noise import Noise
from pytest_autovi.views.view import View


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that null plots cover, which for large data are only some of them."""

    z: Floats  # every row's residual, on a unit scale
    order: Ints  # every row, in canonical order
    views: Sequence[View]  # of every row
    rows: Ints
    projection: Projection  # on `rows`


class Null(Protocol):
    def draw(self, noise: Noise, count: int) -> Floats:
        """Null residuals (count, the sample's rows), on the scale of the sample's `z`."""


NullModel = Callable[[Sample], Null]
