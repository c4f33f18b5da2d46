"""The options of a check, validated in one place for every door. Imports nothing heavy."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.patterns import (
    ALLOWABLE,
    BIAS,
    NON_LINEARITY,
    RESIDUAL_PATTERNS,
    SEVERITIES,
    STRONG,
)

FAMILIES: tuple[str, ...] = (
    "normal",
    "poisson",
    "binomial",
    "gamma",
    "negative binomial",
    "tweedie",
)
MULTINOMIAL = "multinomial"
FAMILIES += (MULTINOMIAL,)
METRICS: tuple[str, ...] = (
    "rmse",
    "mae",
    "wape",
    "mape",
    "deviance",
    "log_loss",
    "brier",
    "pinball",
)
METRICS += ("interval_score",)
ROW_LIMITS = ("min_rows", "max_rows")
# A drift check has shared settings of its own for these, such as `drift_margin`.
_APART = ("metric", "margin", "limits")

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
    time: Any = None
    groups: Any = None
    coords: Any = None
    focus: tuple[str, ...] = ()
    family: str | None = None
    min_severity: str = "moderate"
    null_draws: int | None = None
    boot_draws: int = 0
    seed: int = 0
    vss_model: str | None = None
    fix: bool = True
    metric: Any = None  # a name, or a function
    margin: float | None = None
    limits: Mapping[str, float] = field(default_factory=dict)
    max_input_shift: float | None = None
    exempt: tuple[str, ...] = ()
    late_labels: bool = False
    history: str | None = None
    label: str | None = None
    remember: bool = True

    @classmethod
    def of(cls, given: Mapping[str, Any], accepted: Iterable[str] | None = None) -> "Options":
        known = NAMES if accepted is None else tuple(accepted)
        for name in given:
            if name in NAMES and name not in known:
                raise CannotCheck(f"The option {name!r} doesn't apply to this kind of check.")
            if name not in known:
                raise CannotCheck(f"There is no option {name!r}. {choices(name, known)}")
        options = cls(**{name: _RULES[name](name, value) for name, value in given.items()})
        if "extra" not in known and (patterns := options.allow & RESIDUAL_PATTERNS):
            raise CannotCheck(
                f"allow={min(patterns)!r} is for residual checks. A baseline already accepts the "
                "flaws that the model had when it was made. Leave allow out; to accept a worse "
                "model, make the baseline again."
            )
        if "history" not in known and (of_column := [k for k in options.limits if "." in k]):
            raise CannotCheck(f"The limit {of_column[0]!r} is on an input, so is for drift checks.")
        return options


NAMES = tuple(each.name for each in fields(Options))
_SHARED = ("alpha", "allow", "against", "family", "min_severity", "null_draws", "seed", "vss_model")
CHECK_OPTIONS = (*_SHARED, "extra", "time", "groups", "coords", "focus", "boot_draws")
NO_WORSE_OPTIONS = (*_SHARED, *_APART)
DRIFT_OPTIONS: tuple[str, ...] = (*NO_WORSE_OPTIONS, "max_input_shift", "exempt", "late_labels")
DRIFT_OPTIONS += ("history", "label", "remember")


def shared_with(accepted: tuple[str, ...], shared: Mapping[str, Any]) -> dict[str, Any]:
    """Of the settings that several checks share, those that reach a check that takes `accepted`.

    What relaxes residual checks never relaxes a comparison with a baseline, nor does one kind of
    comparison's setting reach the other.
    """
    options = {k: v for k, v in shared.items() if k in accepted or k not in NAMES}
    of_drift = {name: options.pop(f"drift_{name}") for name in _APART if f"drift_{name}" in options}
    if "history" in accepted:
        options = {k: v for k, v in options.items() if k not in _APART} | of_drift
    if "extra" not in accepted:
        options.pop("against", None)
        if options.get("min_severity") == STRONG:
            del options["min_severity"]
        if "allow" in options:
            options["allow"] = allowed_patterns(options["allow"]) - RESIDUAL_PATTERNS
    return options


def names_in(text: str) -> list[str]:
    return [part.strip() for part in text.replace("\n", ",").split(",") if part.strip()]


def numbers_in(text: str) -> float | tuple[float, ...]:
    first, *others = map(float, text.split(","))
    return (first, *others) if others else first


def limits_in(text: str) -> dict[str, float]:
    pairs = (part.rpartition("=") for part in names_in(text))
    return {name.rstrip("<> "): float(value) for name, _, value in pairs}


def truth_of(text: str) -> bool:
    if text.lower() not in ("true", "false", "yes", "no"):
        raise ValueError(text)
    return text.lower() in ("true", "yes")


# For flags, ini keys, gate files and the command: how text becomes a value, and the help line.
FROM_TEXT: dict[str, tuple[Callable[[str], Any], str]] = {
    "alpha": (float, "false-alarm rate of a check (default 0.05)"),
    "allow": (names_in, f"patterns to accept, comma-separated: {', '.join(ALLOWABLE)}"),
    "against": (names_in, "views, comma-separated: auto (default), fitted, or column names"),
    "focus": (names_in, "terms that you will report, comma-separated: only harm to them fails"),
    "family": (str, f"distribution to hold predictions to: {', '.join(FAMILIES)}"),
    "min_severity": (str, "least severity that fails: weak, moderate (default) or strong"),
    "null_draws": (int, "number of null plots (default: as many as the verdict needs)"),
    "boot_draws": (int, "number of bootstrap refits (default 0)"),
    "seed": (int, "seed of the null plots (default 0)"),
    "vss_model": (str, "path to your own .tflite network"),
    "fix": (truth_of, "whether a failure comes with a tested fix, if one is found (default true)"),
    "metric": (str, f"what is compared with a baseline: {', '.join(METRICS)}"),
    "margin": (float, "share by which that metric may grow (default 0.02; for drift, 0.1)"),
    "limits": (limits_in, "ceilings of your own, such as rmse=12,min_rows=500"),
    "max_input_shift": (float, "drift checks fail when an input's stability index exceeds this"),
    "exempt": (names_in, "columns whose inputs a drift check doesn't judge, comma-separated"),
    "late_labels": (truth_of, "labels come late, so a drift check without them judges its inputs"),
    "history": (str, "file that keeps each drift check's metrics and verdict"),
    "label": (str, "name of tonight's entry in that file (default: its date)"),
    "remember": (truth_of, "whether that file's recent nights bear on the verdict (default true)"),
}
# The same, where a setting is shared by several checks.
SHARED_FROM_TEXT = FROM_TEXT | {
    f"{prefix}{name}": (FROM_TEXT[name][0], f"for {kind} checks, {FROM_TEXT[name][1]}")
    for name in _APART
    for prefix, kind in (("", "no-worse"), ("drift_", "drift"))
}
_EXPECTED: dict[Any, str] = {int: "a whole number", float: "a number", truth_of: "true or false"}
_EXPECTED |= {numbers_in: "a number, or several with commas between"}
_EXPECTED |= {limits_in: "names with numbers, as in rmse=12"}


def from_text(name: str, text: str, convert: Callable[[str], Any] | None = None) -> Any:
    """An option's value as it is written in a flag, an ini key or a gate file."""
    convert = convert or SHARED_FROM_TEXT[name][0]
    try:
        return convert(text)
    except ValueError:
        raise CannotCheck(f"{name} must be {_EXPECTED[convert]}, not {text!r}.") from None


def allowed_patterns(value: Any) -> frozenset[str]:
    patterns = _names(value)
    if {NON_LINEARITY, BIAS} & set(patterns):
        raise CannotCheck(
            "Non-linearity and bias can't be allowed, as nothing would be left to check. To live "
            "with a known flaw, hold the model to a baseline with assert_residuals_no_worse."
        )
    return frozenset(_one_of("allow", pattern, ALLOWABLE) for pattern in patterns)


def levels_of(name: str, value: Any) -> tuple[float, ...]:
    """Quantiles, or intervals' coverages: none, one or a list."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    given = list(value) if is_list else [] if value is None else [value]
    levels = tuple(_number(name, level, 1e-6, 1) for level in given)
    if len(set(levels)) < len(levels) or (is_list and not levels):
        raise CannotCheck(f"{name} must be one number, or a list of different ones, not {value!r}.")
    return levels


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
    if value is None:
        return []
    several = not isinstance(value, str) and isinstance(value, tuple | Iterable)
    return [str(item) for item in value] if several else [str(value)]


def _spelled(value: Any, space: str) -> Any:
    return (
        re.sub(r"(?<=[a-z])[ _-](?=[a-z])", space, value.lower())
        if isinstance(value, str)
        else value
    )


def _family(name: str, value: Any) -> str:
    """A family may bring its parameter, as in "tweedie(1.3)" or "negative binomial(0.5)"."""
    spelled = _spelled(value, " ")
    given = re.fullmatch(r"tweedie\(1\.\d*[1-9]\d*\)|negative binomial\(\d*\.?\d+\)", str(spelled))
    return given[0] if given and re.search("[1-9]", given[0]) else _one_of(name, spelled, FAMILIES)


def _limits(name: str, value: Any) -> dict[str, float]:
    """A column's may be nested, as in {"income": {"missing": 0.02}}."""
    if not isinstance(value, Mapping | None):
        raise CannotCheck(f"limits must be a mapping, such as {{'rmse': 12}}, not {value!r}.")
    flat: dict[str, Any] = {}
    for key, limit in (value or {}).items():
        is_nested = isinstance(limit, Mapping)
        flat |= {f"{key}.{k}": v for k, v in limit.items()} if is_nested else {str(key): limit}
    for key in flat:
        if "." not in key:
            _one_of("A limit", key, (*METRICS, "custom", "bias", *ROW_LIMITS))
    return {key: _number(f"The limit {key!r}", v, 0, float("inf")) for key, v in flat.items()}


def _metric(name: str, value: Any) -> Any:
    if callable(value):
        return value
    spelled = _spelled(value, "_")
    return _one_of(name, "log_loss" if spelled == "logloss" else spelled, METRICS)


def _truth(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise CannotCheck(f"{name} must be True or False, not {value!r}.")
    return value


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
    "allow": lambda name, value: allowed_patterns(value),
    "against": _against,
    **dict.fromkeys(("extra", "time", "groups", "coords"), lambda name, value: value),
    "family": _optional(_family),
    "min_severity": lambda name, value: _one_of(name, value, SEVERITIES),
    "null_draws": _optional(lambda name, value: _whole(name, value, 1, MAX_NULL_DRAWS)),
    "boot_draws": lambda name, value: _whole(name, value, 0, MAX_BOOT_DRAWS),
    "seed": lambda name, value: _whole(name, value, 0, 2**128),
    "vss_model": _optional(_path),
    "metric": _optional(_metric),
    "margin": _optional(lambda name, value: _number(name, value, 0, 100)),
    **dict.fromkeys(("exempt", "focus"), lambda name, value: tuple(_names(value))),
    "limits": _limits,
    "fix": _truth,
    "remember": _truth,
    "late_labels": _truth,
    "history": _optional(_path),
    "label": _optional(lambda name, value: str(value)),
    "max_input_shift": _optional(lambda name, value: _number(name, value, 0, float("inf"))),
}
