"""The history: a line of the table of sums for each night, with its verdict."""

from functools import lru_cache
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from pytest_autovi.compare.document import Means
from pytest_autovi.compare.periods import is_day
from pytest_autovi.compare.storage import replace_atomically
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Picture
from pytest_autovi.reports.figures import comparisons

FORMAT_VERSION = 2
_LOCK_SECONDS = 30


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Version 1 had the fields up to `finding`."""

    label: str
    baseline: str  # its file's name
    verdict: str
    rows: int = 0
    metrics: dict[str, float] = {}
    band: tuple[float, float, float] | None = None  # of the baseline: low, usual, high
    finding: str = ""
    metric: str = "rmse"  # of the band
    folder: str = ""  # the baseline's, from the history's own
    output: str = ""  # if the baseline has several
    fingerprint: str = ""  # of the baseline's figures
    batch: str = ""  # of the predictions, where the label is only the day of the run
    labelled: float = 0.0  # the share of the rows whose errors were judged
    columns: int = 0  # how many columns' inputs were
    errors: Means | None = None
    # For sound columns that have crept: their outer deciles, and how far their scale has moved.
    inputs: dict[str, tuple[float, float, float]] = {}

    def refused(self, error: CannotCheck) -> "Entry":
        return msgspec.structs.replace(self, finding=str(error).partition(". ")[0][:200])

    def is_of_same_model(self, other: "Entry") -> bool:
        if self.output and other.output and self.output != other.output:
            return False
        if not (self.fingerprint and other.fingerprint):
            return self.baseline == other.baseline and bool(self.baseline or not self.fingerprint)
        if self.baseline and other.baseline:
            return (self.folder, self.baseline) == (other.folder, other.baseline)
        return self.fingerprint == other.fingerprint

    def is_of_same_night(self, other: "Entry") -> bool:
        same = self.batch == other.batch if self.batch or other.batch else self.label == other.label
        return same and self.is_of_same_model(other)

    def covers(self, other: "Entry") -> bool:
        """Whether it checked the same night at least as fully."""
        labelled = other.labelled if other.fingerprint else float(bool(other.metrics))
        is_as_full = self.labelled >= labelled and self.columns >= other.columns
        is_verdict = self.verdict != "could not check" or other.verdict == self.verdict
        # The same errors can pass only under laxer options.
        is_laxer = (
            self.errors
            and self.errors == other.errors
            and self.verdict != other.verdict == "failed"
        )
        return is_as_full and is_verdict and not is_laxer and self.is_of_same_night(other)


class _Version(Struct):
    history_version: int


class _File(_Version):
    entries: list[Entry]


@lru_cache(maxsize=1)  # a night reads its history, and then again to add to it
def _decoded(content: bytes) -> list[Entry] | None:
    """None for a newer version."""
    if not content.strip():
        return []
    if msgspec.json.decode(content, type=_Version).history_version > FORMAT_VERSION:
        return None
    return msgspec.json.decode(content, type=_File).entries


def read(path: Path) -> list[Entry]:
    try:
        if (entries := _decoded(path.read_bytes())) is None:
            raise CannotCheck(f"{path} is from a newer pytest-autovi, and was left as it is.")
        return list(entries)
    except OSError as error:
        raise CannotCheck(f"{path} can't be read: {error.strerror}.") from None
    except msgspec.MsgspecError:
        raise CannotCheck(
            f"{path} is damaged, or isn't a history, and was left as it is."
        ) from None


def add(new: list[Entry], path: Path) -> list[Entry]:
    """Gives all entries of the same model."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock"), _LOCK_SECONDS):
            entries = read(path) if path.exists() else []
            for entry in new:
                entries = added(entry, entries)
            lines = b",\n".join(map(msgspec.json.encode, entries)).decode()
            replace_atomically(
                f'{{"history_version": {FORMAT_VERSION}, "entries": [\n{lines}\n]}}\n', path
            )
    except OSError as error:
        raise CannotCheck(f"{path} can't be written: {error.strerror or 'it is locked'}.") from None
    return [entry for entry in entries if entry.is_of_same_model(new[0])]


def added(entry: Entry, entries: list[Entry]) -> list[Entry]:
    """An entry takes the place of those that it covers, and keeps their label."""
    alike = (k for k, old in enumerate(entries) if old.label == entry.label or entry.batch)
    covered = [k for k in alike if entry.covers(entries[k])]
    if not covered:
        return [*entries, entry]
    entry = msgspec.structs.replace(entry, label=entries[covered[0]].label)
    return [
        entry if k == covered[0] else old for k, old in enumerate(entries) if k not in covered[1:]
    ]


def before(tonight: Entry, entries: list[Entry], most: int) -> list[Entry]:
    """The last nights before this one against the same baseline, each by its fullest check."""
    nights: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if entry.fingerprint == tonight.fingerprint:
            key = "" if entry.batch else entry.label, entry.batch
            nights[key] = max(entry, nights.get(key, entry), key=lambda e: (e.labelled, e.columns))
    key = "" if tonight.batch else tonight.label, tonight.batch
    tonight = nights.setdefault(key, tonight)
    ordered = in_time_order(list(nights.values()))
    return ordered[: next(k for k, entry in enumerate(ordered) if entry is tonight)][-most:]


def in_time_order(entries: list[Entry]) -> list[Entry]:
    """By their dates or numbers, if all labels are such, and else by their first runs."""
    if all(is_day(f"{entry.label}-01") for entry in entries):  # a day, or a month
        return sorted(entries, key=lambda entry: entry.label)
    if all(entry.label.isdecimal() for entry in entries):
        return sorted(entries, key=lambda entry: int(entry.label))
    return entries


def trend(entries: list[Entry]) -> Picture:
    entries = in_time_order(entries)
    metric = next((entry.metric for entry in reversed(entries) if entry.band), "rmse")
    return Picture(
        comparisons.history,
        labels=[entry.label for entry in entries],
        verdicts=[entry.verdict for entry in entries],
        metric=metric,
        values=[entry.metrics.get(metric) for entry in entries],
        bands=[entry.band if entry.metric == metric else None for entry in entries],
        findings=[entry.finding for entry in entries],
    )
