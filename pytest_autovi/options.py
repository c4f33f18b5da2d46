"""The options of a check, validated in one place for every door. Imports nothing heavy."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from pytest_autovi.errors import CannotCheck, choices

NON_LINEARITY = "non-linearity"
HETEROSKEDASTICITY = "heteroskedasticity"
NON_NORMALITY = "non-normality"
BIAS = "bias"
DISPERSION = "dispersion"

ALLOWABLE = (NON_NORMALITY, HETEROSKEDASTICITY, DISPERSION)
SEVERITIES = ("weak", "moderate", "strong")
FAMILIES = ("normal", "poisson", "binomial", "gamma")

# A verdict at level alpha takes at least 1 / alpha null plots; these keep that to minutes.
MIN_ALPHA = 1e-6
MAX_NULL_DRAWS = 10_000_000
MAX_BOOT_DRAWS = 100_000


@dataclass(frozen=True)
class Options:
    """Build with `Options.of`, which validates."""

    alpha: float = 0.05
    allow: frozenset[str] = frozenset()
    against: tuple[str, ...] | None = None  # None is "auto"
    extra: Any = None
    family: str | None = None
    min_severity: str = "moderate"
    null_draws: int | None = None
    boot_draws: int = 0
    seed: int = 0
    vss_model: str | None = None
    max_input_shift: float | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], accepted: Iterable[str] | None = None) -> "Options":
        known = NAMES if accepted is None else tuple(accepted)
        for name in given:
            if name in NAMES and name not in known:
                raise CannotCheck(f"The option {name!r} doesn't apply to this kind of check.")
            if name not in known:
                raise CannotCheck(f"There is no option {name!r}. {choices(name, known)}")
        return cls(**{name: _RULES[name](name, value) for name, value in given.items()})


NAMES = tuple(field.name for field in fields(Options))
CHECK_OPTIONS = tuple(name for name in NAMES if name != "max_input_shift")
NO_WORSE_OPTIONS = tuple(name for name in CHECK_OPTIONS if name not in ("boot_draws", "extra"))
DRIFT_OPTIONS = (*NO_WORSE_OPTIONS, "max_input_shift")

# For flags, ini keys and the command: how text becomes a value, and the help line.
FROM_TEXT: dict[str, tuple[Callable[[str], Any], str]] = {
    "alpha": (float, "false-alarm rate of a check (default 0.05)"),
    "allow": (str, f"patterns to accept, comma-separated: {', '.join(ALLOWABLE)}"),
    "against": (str, "views, comma-separated: auto (default), fitted, or column names"),
    "family": (str, f"distribution to hold predictions to: {', '.join(FAMILIES)}"),
    "min_severity": (str, "least severity that fails: weak, moderate (default) or strong"),
    "null_draws": (int, "number of null plots (default: as many as the verdict needs)"),
    "boot_draws": (int, "number of bootstrap refits (default 0)"),
    "seed": (int, "seed of the null plots (default 0)"),
    "vss_model": (str, "path to your own .tflite network"),
    "max_input_shift": (float, "drift checks fail when an input's stability index exceeds this"),
}


def from_text(name: str, text: str) -> Any:
    """An option's value as it is written in a flag, an ini key or a gate file."""
    if name in ("allow", "against"):
        return [part.strip() for part in text.replace("\n", ",").split(",") if part.strip()]
    convert = FROM_TEXT[name][0]
    try:
        return convert(text)
    except ValueError:
        kind = "a whole number" if convert is int else "a number"
        raise CannotCheck(f"{name} must be {kind}, not {text!r}.") from None


def _number(name: str, value: Any, low: float, high: float) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, float | Real)
        or not low <= float(value) < high
    ):
        raise CannotCheck(f"{name} must be a number from {low:g} to below {high:g}, not {value!r}.")
    return float(value)


def _whole(name: str, value: Any, low: int, high: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | Integral)
        or not low <= int(value) <= high
    ):
        raise CannotCheck(f"{name} must be a whole number from {low} to {high:,}, not {value!r}.")
    return int(value)


def _one_of(name: str, value: Any, known: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in known:
        raise CannotCheck(f"{name} can't be {value!r}. {choices(value, known)}")
    return value


def _names(value: Any) -> list[str]:
    several = not isinstance(value, str) and isinstance(value, tuple | Iterable)
    return [str(item) for item in value] if several else [str(value)]


def _allow(name: str, value: Any) -> frozenset[str]:
    patterns = [] if value is None else _names(value)
    if {NON_LINEARITY, BIAS} & set(patterns):
        raise CannotCheck(
            "Non-linearity and bias can't be allowed, as nothing would be left to check. To live "
            "with a known flaw, hold the model to a baseline with assert_residuals_no_worse."
        )
    return frozenset(_one_of(name, pattern, ALLOWABLE) for pattern in patterns)


def _against(name: str, value: Any) -> tuple[str, ...] | None:
    views = ["auto"] if value is None else _names(value)
    if not views:
        raise CannotCheck(f"{name} names no view. Use 'auto', 'fitted' or column names.")
    return None if views == ["auto"] else tuple(dict.fromkeys(views))


def _path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise CannotCheck(f"{name} must be a path, not {value!r}.")
    return str(os.fspath(value))


_Rule = Callable[[str, Any], Any]


def _optional(rule: _Rule) -> _Rule:
    return lambda name, value: None if value is None else rule(name, value)


_RULES: dict[str, _Rule] = {
    "alpha": lambda name, value: _number(name, value, MIN_ALPHA, 1),
    "allow": _allow,
    "against": _against,
    "extra": lambda name, value: value,
    "family": _optional(lambda name, value: _one_of(name, value, FAMILIES)),
    "min_severity": lambda name, value: _one_of(name, value, SEVERITIES),
    "null_draws": _optional(lambda name, value: _whole(name, value, 1, MAX_NULL_DRAWS)),
    "boot_draws": lambda name, value: _whole(name, value, 0, MAX_BOOT_DRAWS),
    "seed": lambda name, value: _whole(name, value, 0, 2**128),
    "vss_model": _optional(_path),
    "max_input_shift": _optional(lambda name, value: _number(name, value, 0, float("inf"))),
}
