"""Read and validate a gate file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pytest_autovi.data.query import expanded
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.files.source import ARRANGEMENT_KEYS, KEYS, QUERY_KEYS, Source
from pytest_autovi.options import (
    CHECK_OPTIONS,
    DRIFT_OPTIONS,
    NO_WORSE_OPTIONS,
    SHARED_FROM_TEXT,
    Options,
    from_text,
    limits_in,
    names_in,
    numbers_in,
    shared_with,
    truth_of,
)
from pytest_autovi.wording import printable

MAX_BYTES = 2_000_000

_PATHS = ("data", "drift", "no_worse", "vss_model", "history")
_CONVERTERS = {name: convert for name, (convert, _) in (KEYS | SHARED_FROM_TEXT).items()}
_CONVERTERS |= {"warn_only": truth_of}
_KEYS = tuple(dict.fromkeys((*_PATHS, *_CONVERTERS)))
_MAY_BE_LISTS = ("y", "prediction", "quantile", "interval")
_EMPTY = ("", "~", "null")

# An entry that sets a key on the left doesn't inherit those on the right from the defaults.
_RIVALS = {
    "data": QUERY_KEYS,
    "sql": ("data",),
    "formula": ("y", "prediction", "features"),
    "prediction": ("formula", "offset"),
    "drift": ("no_worse", "extra", *ARRANGEMENT_KEYS),
    "no_worse": ("drift", "extra", *ARRANGEMENT_KEYS),
}


@dataclass(frozen=True)
class GateEntry:
    name: str
    line: int
    source: Source
    options: dict[str, Any]
    accepted: tuple[str, ...]
    drift: Path | None
    no_worse: Path | None


class _Mistake(Exception):
    def __init__(self, node: yaml.Node | None, text: str, entry: str = "") -> None:
        self.line, self.text, self.entry = node.start_mark.line + 1 if node else 1, text, entry


def read_gate(path: Path, shown: str) -> list[GateEntry]:
    """The file is read as a tree of text: nothing is built from it, `no` is a name, and each key
    turns its own text into a value."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise OSError(f"it is over {MAX_BYTES:,} bytes")
        return _entries(yaml.compose(path.read_text("utf-8-sig"), yaml.BaseLoader), path.parent)
    except _Mistake as mistake:
        where = f", in {printable(mistake.entry)!r}" * bool(mistake.entry)
        raise CannotCheck(f"{shown}:{mistake.line}{where}: {mistake.text}") from None
    except (OSError, UnicodeError, yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            # Its own message quotes the line, which may hold a password.
            cause = f"{error.problem}, at line {error.problem_mark.line + 1}"
        raise CannotCheck(f"{shown} can't be read as YAML in UTF-8: {cause}") from None


def _entries(root: yaml.Node | None, folder: Path) -> list[GateEntry]:
    top = _mapping(root, "", ("defaults", "checks"))
    defaults = _values(top["defaults"][1], "defaults", folder) if "defaults" in top else {}
    checks = _mapping(top["checks"][1], "", None) if "checks" in top else {}
    if not checks:
        raise _Mistake(
            root, "The gate is empty, so would check nothing. List entries under 'checks'."
        )
    entries = []
    for name, (key, node) in checks.items():
        try:
            entries.append(_entry(name, key, defaults, _values(node, name, folder), folder))
        except CannotCheck as error:
            raise _Mistake(key, str(error), name) from None
    return entries


def _entry(
    name: str, key: yaml.Node, defaults: dict[str, Any], own: dict[str, Any], folder: Path
) -> GateEntry:
    rivals = {rival for k in own if own[k] for rival in _RIVALS.get(k, ())}
    values = {k: v for k, v in defaults.items() if k not in rivals} | own
    values = {k: v for k, v in values.items() if v is not None}
    if not name.isprintable() or not name or "::" in name:
        raise CannotCheck("An entry's name must be one line of text, without '::'.")
    if not values.keys() & {"data", *QUERY_KEYS}:
        raise CannotCheck("It needs 'data', the path of a file; or 'database' and 'sql'.")
    drift, no_worse = values.pop("drift", None), values.pop("no_worse", None)
    if drift and no_worse:
        raise CannotCheck("It has both 'drift' and 'no_worse'. Make them two entries.")
    columns = {k: values.pop(k) for k in KEYS if k in values} | {"family": values.get("family")}
    source = Source.of(values.pop("data", None), columns, folder=folder)
    if drift and not source.prediction:
        raise CannotCheck("Drift is about a frozen model, so it needs a 'prediction' column.")
    if not drift:
        source.require_labels()
    if (drift or no_worse) and any(columns.get(k) for k in ("extra", *ARRANGEMENT_KEYS)):
        raise CannotCheck(
            "A baseline has no extra views or arrangement. Name columns in 'features'."
        )
    accepted = DRIFT_OPTIONS if drift else NO_WORSE_OPTIONS if no_worse else (*CHECK_OPTIONS, "fix")
    options = shared_with(accepted, {k: v for k, v in values.items() if k not in own})
    options |= {k: v for k, v in values.items() if k in own}
    Options.of({k: v for k, v in options.items() if k != "warn_only"}, accepted)
    return GateEntry(name, key.start_mark.line + 1, source, options, accepted, drift, no_worse)


def _mapping(
    node: yaml.Node | None, entry: str, known: tuple[str, ...] | None
) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    if node is None or (isinstance(node, yaml.ScalarNode) and node.value in _EMPTY):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise _Mistake(node, "Expected lines of the form 'name: value' here.", entry)
    found: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _Mistake(key, "A key must be plain text.", entry)
        if key.value in found:
            first = found[key.value][0].start_mark.line + 1
            raise _Mistake(key, f"{key.value!r} is repeated; it is on line {first} too.", entry)
        if known and key.value not in known:
            raise _Mistake(
                key,
                f"There is no key {key.value.partition(':')[0]!r}. {choices(key.value, known, 30)}",
                entry,
            )
        found[key.value] = key, value
    return found


def _values(node: yaml.Node, entry: str, folder: Path) -> dict[str, Any]:
    values = {}
    for name, (key, value) in _mapping(node, entry, _KEYS).items():
        try:
            values[name] = _value(name, value, folder)
            if name in SHARED_FROM_TEXT and values[name] is not None:
                Options.of({name.removeprefix("drift_"): values[name]})
        except CannotCheck as error:
            raise _Mistake(key, str(error), entry) from None
    return values


def _value(name: str, node: yaml.Node, folder: Path) -> Any:
    if _CONVERTERS.get(name) is limits_in and isinstance(node, yaml.MappingNode):
        nodes = {key: value for key, (_, value) in _mapping(node, name, None).items()}
        if all(isinstance(value, yaml.ScalarNode) for value in nodes.values()):
            return {
                key: from_text(key, expanded(value.value), float) for key, value in nodes.items()
            }
        raise CannotCheck(f"{name} must be lines such as 'rmse: 12' or 'income.missing: 0.02'.")
    convert = _CONVERTERS.get(name)
    is_list = convert is names_in
    if isinstance(node, yaml.SequenceNode) and (is_list or name in _MAY_BE_LISTS):
        if all(isinstance(item, yaml.ScalarNode) for item in node.value):
            texts = tuple(expanded(item.value) for item in node.value)
            return from_text(name, ",".join(texts), convert) if convert is numbers_in else texts
        raise CannotCheck(f"{name} must be a list of names.")
    if not isinstance(node, yaml.ScalarNode) or node.tag.startswith("tag:yaml.org,2002:python"):
        raise CannotCheck(f"{name} must be {'a list of names' if is_list else 'one plain value'}.")
    text = node.value if name == "separator" else node.value.strip()
    if not text:
        raise CannotCheck(f"{name} has no value. Give one, or write null to unset a default.")
    if text in _EMPTY and not node.style:
        return None
    if name == "formula" and expanded(text) != text:
        raise CannotCheck("A formula is code, so it takes nothing from the environment.")
    text = text if name in QUERY_KEYS else expanded(text)
    return folder / text if name in _PATHS else from_text(name, text, _CONVERTERS[name])
