"""The checks' keywords and the fixtures' types, for editors and type checkers."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypedDict

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from pytest_autovi.result import Result

Severity = Literal["weak", "moderate", "strong"]


class Shared(TypedDict, total=False):
    alpha: float
    allow: str | Iterable[str]
    against: str | Iterable[str]
    family: str | None
    min_severity: Severity
    null_draws: int | None
    seed: int
    vss_model: str | PathLike[str] | None


class Nightly(Shared, total=False):
    label: object
    exempt: str | Iterable[str]
    late_labels: bool
    max_input_shift: float | None
    remember: bool


class _OfFixture(Shared, total=False):
    name: str | None
    warn_only: bool


class _OfResiduals(_OfFixture, total=False):
    extra: Any
    time: Any
    groups: Any
    coords: Any
    focus: str | Iterable[str] | None
    boot_draws: int
    fix: bool


class _OfComparison(_OfFixture, total=False):
    metric: str | Callable[[Any, Any], Any] | None
    margin: float
    limits: Mapping[str, Any] | None


class _OfNight(_OfComparison, Nightly, total=False):
    history: str | PathLike[str] | None
    period: Any


class AssertResidualsOk(Protocol):
    def __call__(
        self, model: Any, X: Any = None, y: Any = None, **options: "Unpack[_OfResiduals]"
    ) -> "Result": ...


class AssertResidualsNoWorse(Protocol):
    def __call__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        baseline: Any = None,
        row_id: Any = None,
        **options: "Unpack[_OfComparison]",
    ) -> "Result": ...


class AssertNoDrift(Protocol):
    def __call__(
        self,
        model: Any,
        X: Any = None,
        y: Any = None,
        *,
        baseline: Any,
        **options: "Unpack[_OfNight]",
    ) -> "Result": ...
