"""`results.json`, which with its figures always describes the latest run that was to check."""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pytest_autovi.reports.records import Record

NAME = "results.json"
_KEYS = ("test", "name", "verdict", "message", "plot", "result")


def write(folder: Path, records: "list[Record]") -> None:
    checks = [{key: getattr(record, key) for key in _KEYS} for record in records]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / NAME).write_text(json.dumps({"checks": checks}, indent=1) + "\n", "utf-8")


def clear(folder: Path, root: Path) -> None:
    """Delete an earlier run's results and the figures that they list, and nothing else."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        checks = json.loads((folder / NAME).read_text("utf-8"))["checks"]
        figures = [root / check["plot"] for check in checks if check["plot"]]
        (folder / NAME).unlink()
        for figure in figures:
            if figure.parent == folder and figure.suffix == ".png":
                figure.unlink(missing_ok=True)
