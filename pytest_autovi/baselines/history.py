"""A small file of each night's metrics and verdict."""

from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from pytest_autovi.baselines.storage import replace_atomically
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact

FORMAT_VERSION = 1
_LOCK_SECONDS = 30


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    label: str
    baseline: str  # its file's name, so that several checks can share one history
    verdict: str
    rows: int = 0
    metrics: dict[str, float] = {}
    band: tuple[float, float, float] | None = None  # of the baseline's RMSE: low, usual, high
    finding: str = ""


class _Version(Struct):
    history_version: int


class _File(_Version):
    entries: list[Entry]


def read(path: Path) -> list[Entry]:
    try:
        content = path.read_bytes()
        if not content.strip():
            return []
        if msgspec.json.decode(content, type=_Version).history_version > FORMAT_VERSION:
            raise CannotCheck(f"{path} is from a newer pytest-autovi, and was left as it is.")
        return msgspec.json.decode(content, type=_File).entries
    except OSError as error:
        raise CannotCheck(f"{path} can't be read: {error.strerror}.") from None
    except msgspec.MsgspecError:
        raise CannotCheck(
            f"{path} is damaged, or isn't a history, and was left as it is."
        ) from None


def add(entry: Entry, path: Path) -> list[Entry]:
    """Replace any entry of the same label and baseline. Gives all entries of that baseline."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS):
            entries = {(e.label, e.baseline): e for e in (read(path) if path.exists() else ())}
            entries[entry.label, entry.baseline] = entry
            lines = ",\n".join(msgspec.json.encode(e).decode() for e in entries.values())
            replace_atomically(
                f'{{"history_version": {FORMAT_VERSION}, "entries": [\n{lines}\n]}}\n', path
            )
    except OSError as error:
        raise CannotCheck(f"{path} can't be written: {error.strerror or 'it is locked'}.") from None
    return [e for e in entries.values() if e.baseline == entry.baseline]


def trend(entries: list[Entry]) -> Fact:
    """Dated entries go in the order of their dates, and others in that of their first run."""
    if all(entry.label[:4].isdecimal() and entry.label[4:5] == "-" for entry in entries):
        entries = sorted(entries, key=lambda entry: entry.label)
    return Fact(
        "history",
        labels=[entry.label for entry in entries],
        verdicts=[entry.verdict for entry in entries],
        rmse=[entry.metrics.get("rmse") for entry in entries],
        bands=[entry.band for entry in entries],
    )
