"""`--autovi-update`: write the baselines of no-worse checks, and find those that no test uses."""

from pathlib import Path

import pytest

from pytest_autovi.errors import CannotCheck
from pytest_autovi.plugin import names
from pytest_autovi.reports.records import Record, worst_first
from pytest_autovi.wording import printable


def write_baselines(records: list[Record], root: Path) -> tuple[list[str], list[str]]:
    """Lines that say what was done, and errors."""
    entries = [r["baseline"] for r in worst_first(records) if r["baseline"]]
    for_drift = {entry["path"] for entry in entries if entry["use"] == "drift"}
    updates: dict[str, list[dict[str, str]]] = {}
    for entry in entries:
        if "new" in entry:
            updates.setdefault(entry["path"], []).append(entry)
    lines, errors = [], []
    for path, (entry, *others) in updates.items():
        name = printable(names.shown(Path(path), root), 300)
        if any(other["text"] != entry["text"] for other in others):
            errors.append(f"{name} was not updated: several checks of different models share it.")
        elif not entry["text"]:
            lines.append(f"Unchanged {name}: {entry['new']}")
        elif path in for_drift:
            errors.append(
                f"{name} was not updated: a drift check uses it too, and an update would accept "
                "the drift. Give each check its own baseline."
            )
        else:
            from pytest_autovi.baselines import storage

            try:
                storage.write(entry["text"], Path(path))
            except CannotCheck as error:
                errors.append(str(error))
            else:
                old, new = entry["old"] or "none", entry["new"]
                lines.append(
                    f"{'Updated' if entry['old'] else 'Wrote'} {name}\n  old: {old}\n  new: {new}"
                )
    return lines, errors


def unused_baselines(
    session: pytest.Session, records: list[Record], tests: dict[str, bool]
) -> list[str]:
    """Only what this run can vouch for: a test that was left out or cut short may use its file."""
    config = session.config
    filters = ("keyword", "markexpr", "deselect", "lf", "stepwise")
    cut_short = (
        session.shouldstop
        or session.shouldfail
        or session.exitstatus == pytest.ExitCode.INTERRUPTED
    )
    partial = (
        cut_short
        or any("::" in arg for arg in config.args)
        or any(config.getoption(k, None) for k in filters)
    )
    used = {Path(r["baseline"]["path"]) for r in records if r["baseline"]}
    files = {nodeid: config.rootpath / nodeid.partition("::")[0] for nodeid in tests}
    whole = (
        set()
        if partial
        else set(files.values()) - {files[k] for k, ended in tests.items() if not ended}
    )
    unused = []
    for folder in {file.parent for file in files.values()}:
        for path in (folder / names.BASELINES).glob("*/*.yaml"):
            owner = folder / f"{path.parent.name}.py"
            if path.resolve() not in used and (owner in whole or not owner.exists()):
                unused.append(printable(names.shown(path, config.rootpath), 300))
    return [f"Unused baseline, which you can delete: {name}" for name in sorted(unused)]
