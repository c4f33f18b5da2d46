"""What changed between two baselines, or two folders of them, as Markdown."""

import os
from pathlib import Path

from pytest_autovi.baselines.baseline import Baseline
from pytest_autovi.baselines.document import Document
from pytest_autovi.errors import CannotCheck
from pytest_autovi.reports.github import table, text
from pytest_autovi.reports.words import METRIC_NAMES, where
from pytest_autovi.wording import listed, number, printable, signed_percent

_MARK = b"pytest-autovi baseline"
_NOTICEABLE, _NOTICEABLE_IN_SEGMENT = 0.001, 0.25
_HEAD = ("baseline", "status", "rows", "metric", "old", "new", "change", "also")


def diff(old: Path, new: Path) -> str:
    for path in (old, new):
        if not path.exists():
            raise CannotCheck(f"There is no file or folder {path}.")
    if old.is_dir() != new.is_dir():
        raise CannotCheck("Give two baseline files, or two folders.")
    before, after = (
        {new.name: path} if path.is_file() else _baselines_in(path) for path in (old, new)
    )
    rows = []
    for name in sorted(before.keys() | after.keys()):
        a, b = (
            Baseline.load(side[name]).document if name in side else None for side in (before, after)
        )
        if a != b:
            rows.append((printable(name, 200), *_compared(a, b)))
    rows.sort(key=lambda row: row[1] not in ("LOOSENED", "removed"))
    loosened, same = (
        sum(row[1] == "LOOSENED" for row in rows),
        len(before.keys() | after.keys()) - len(rows),
    )
    title = text(f"autovi baselines: {len(rows)} changed, {loosened} loosened, {same} unchanged")
    return f"## {title}\n\n" + (table([_HEAD, *rows]) if rows else "")


def _baselines_in(folder: Path) -> dict[str, Path]:
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(parent, name) for name in files if name.endswith((".yaml", ".yml"))):
            with path.open("rb") as file:
                if _MARK in file.read(200):
                    found[path.relative_to(folder).as_posix()] = path
    return found


def _compared(old: Document | None, new: Document | None) -> tuple[str, ...]:
    sides = [side for side in (old, new) if side]
    own = [
        side.errors.own_loss.name if side.errors and side.errors.own_loss else "rmse"
        for side in sides
    ]
    metric = own[0] if len(set(own)) == 1 else "rmse"
    values = [side.metrics.get(metric) if side else None for side in (old, new)]
    rows = " -> ".join(dict.fromkeys(f"{side.rows:,}" for side in sides))
    cells = rows, METRIC_NAMES[metric], *("" if v is None else number(v, 4) for v in values)
    if not (old and new):
        return "new" if new else "removed", *cells, "", ""
    grown = {
        k: new.metrics[k] / v - 1
        for k, v in old.metrics.items()
        if k in METRIC_NAMES and k in new.metrics and v
    }
    also = [
        f"{METRIC_NAMES[k]} {signed_percent(v)}"
        for k, v in grown.items()
        if k not in (metric, "wape")
    ]
    lost = _lost(old, new)
    share = grown.get(metric, 0.0)
    status = (
        "LOOSENED"
        if share > _NOTICEABLE or lost
        else "tightened"
        if share < -_NOTICEABLE
        else "changed"
    )
    return status, *cells, signed_percent(share) if metric in grown else "", "; ".join(also + lost)


def _lost(old: Document, new: Document) -> list[str]:
    """The other ways in which a new baseline asks less than the old one."""
    lost = ["errors are no longer held"] if old.errors and not new.errors else []
    if old.made_from != new.made_from:
        lost.append("made from other outcomes, or in another way")
    if gone := [name for name in old.view_names if name not in new.view_names]:
        lost.append(f"views dropped: {listed(gone, 5)}")
    if new.rows < old.rows / 2:
        lost.append("far fewer rows")
    after, worst = {view.name: view for view in new.views}, (1 + _NOTICEABLE_IN_SEGMENT, "")
    for view in old.views[1:]:
        other = after.get(view.name)
        if other and view.axis == other.axis and view.errors and other.errors:
            squares = zip(
                view.errors.losses["squared"], other.errors.losses["squared"], strict=True
            )
            for k, (a, b) in enumerate(squares):
                place = where(view.axis.region(view.name, k, k))
                worst = max(
                    worst,
                    (
                        (b / a) ** 0.5 if a else 0,
                        f"RMSE {number(a**0.5)} -> {number(b**0.5)} {place}",
                    ),
                )
    return [*lost, worst[1]] if worst[1] else lost
