"""What changed between two baselines, or two folders of them, as Markdown."""

import os
from pathlib import Path

from pytest_autovi.compare.baseline import Baseline
from pytest_autovi.compare.document import Document
from pytest_autovi.compare.loosening import figures_of, loosenings
from pytest_autovi.errors import CannotCheck
from pytest_autovi.reports.github import table, text
from pytest_autovi.wording import number, printable, signed_percent
from pytest_autovi.words.sentences import METRIC_NAMES, say

_MARK = b"pytest-autovi baseline"
_NOTICEABLE = 0.001
_HEAD = ("baseline", "status", "rows", "metric", "old", "new", "change", "also")
_LOOSENED, _REMOVED = "LOOSENED", "removed"


def diff(old: Path, new: Path) -> tuple[str, int]:
    """The report, and how many baselines ask less than before or are gone."""
    for path in (old, new):
        if not path.exists():
            raise CannotCheck(f"There is no file or folder {path}.")
    if old.is_dir() != new.is_dir():
        raise CannotCheck("Give two baseline files, or two folders.")
    before, after = (
        {new.name: path} if path.is_file() else _baselines_in(path) for path in (old, new)
    )
    # One whose first line was edited away is still read by the checks.
    after |= {name: new / name for name in before.keys() - after.keys() if (new / name).is_file()}
    olds, news = (
        {
            f"{name}: {document.output}" if document.output else name: document
            for name, path in side.items()
            for document in Baseline.load(path).documents
        }
        for side in (before, after)
    )
    rows, names = [], sorted(olds.keys() | news.keys())
    for name in names:
        a, b = olds.get(name), news.get(name)
        if a != b:
            rows.append((printable(name, 200), *_compared(a, b)))
    rows.sort(key=lambda row: row[1] not in (_LOOSENED, _REMOVED))
    loosened = sum(row[1] in (_LOOSENED, _REMOVED) for row in rows)
    same = len(names) - len(rows)
    title = f"autovi baselines: {len(rows)} changed, {loosened} loosened, {same} unchanged"
    return f"## {text(title)}\n\n" + (table([_HEAD, *rows]) if rows else ""), loosened


def _baselines_in(folder: Path) -> dict[str, Path]:
    """By their first lines, whatever their names. Other checkouts and environments are left out."""
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not _is_apart(Path(parent, name))]
        for path in (Path(parent, name) for name in files):
            if path.is_file():
                with path.open("rb") as file:
                    start = file.read(200)
                if _MARK in start and start.lstrip(b"\xef\xbb\xbf").startswith(b"#"):
                    found[path.relative_to(folder).as_posix()] = path
    return found


def _is_apart(folder: Path) -> bool:
    marks = (".git", "pyvenv.cfg", "conda-meta")
    return folder.name in (".git", ".base") or any((folder / mark).exists() for mark in marks)


def _compared(old: Document | None, new: Document | None) -> tuple[str, ...]:
    sides = [side for side in (old, new) if side]
    metrics = {_metric_of(side) for side in sides}
    metric = metrics.pop() if len(metrics) == 1 else "rmse"
    values = [figures_of(side).get(metric) if side else None for side in (old, new)]
    rows = " -> ".join(dict.fromkeys(f"{side.rows:,}" for side in sides))
    capped = "capped " if any(side.errors and side.errors.capped for side in sides) else ""
    cells = (
        rows,
        capped + METRIC_NAMES[metric],
        *("" if v is None else number(v, 4) for v in values),
    )
    if not (old and new):
        return "new" if new else _REMOVED, *cells, "", ""
    before, after = figures_of(old), figures_of(new)
    grown = {
        k: after[k] / v - 1 for k, v in before.items() if k in METRIC_NAMES and k in after and v
    }
    also = [
        f"{METRIC_NAMES[k]} {signed_percent(v)}"
        for k, v in grown.items()
        if k not in (metric, "wape")
    ]
    lost, share = [say(fact) for fact in loosenings(old, new)], grown.get(metric, 0.0)
    status = "tightened" if share < -_NOTICEABLE else "changed"
    # A check may be given another metric than the baseline's own, so any that grew asks less.
    if lost or max(grown.values(), default=0) > _NOTICEABLE:
        status = _LOOSENED
    return status, *cells, signed_percent(share) if metric in grown else "", "; ".join(also + lost)


def _metric_of(document: Document) -> str:
    errors = document.errors
    return (errors and (errors.metric or (errors.own_loss and errors.own_loss.name))) or "rmse"
