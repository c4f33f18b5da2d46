"""`--autovi-update`: write the baselines of no-worse checks, and find those that no test uses."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_autovi.errors import CannotCheck
from pytest_autovi.plugin import names
from pytest_autovi.plugin.selection import Collected
from pytest_autovi.reports.records import Record, worst_first
from pytest_autovi.wording import printable

# The first line of a file that an update wrote. Any other file was made by hand, perhaps for drift.
_MARK = "# Written by pytest --autovi-update.\n"


@dataclass(frozen=True)
class Vouched:
    """What this run can vouch for. A test that was left out, or cut short, may use any file."""

    root: Path
    records: list[Record]
    passed: dict[str, bool]  # for each test that started
    collected: Collected

    @cached_property
    def uses(self) -> list[dict[str, str]]:
        return [r.baseline for r in worst_first(self.records) if r.baseline]

    @cached_property
    def ran(self) -> dict[str, bool]:
        """Whether each collected test passed, or is absent if it never started."""
        known = set(self.collected["tests"])
        # xdist's loadgroup adds "@group" to an id after it was collected.
        return {k if k in known else k.rpartition("@")[0]: v for k, v in self.passed.items()}

    def why_not_replace(self, path: Path) -> str | None:
        drift_files = {use["path"] for use in self.uses if use["use"] == "drift"}
        if str(path) in drift_files.union(self.collected["drift_files"]):
            return (
                "a drift check uses it too, and an update would accept the drift. Give each check "
                "its own baseline."
            )
        if not path.exists() or path.parent.parent.name == names.BASELINES:
            return None
        checked = {r.test for r in self.records if r.baseline}
        unheard = [
            t for t in self.collected["drift_tests"] if t not in checked and not self.ran.get(t)
        ]
        whole = self.collected["whole_suite"] and self.ran.keys() >= set(self.collected["tests"])
        if unheard or not (whole or path.read_text("utf-8-sig").startswith(_MARK)):
            example = f", such as {printable(unheard[0], 200)}," if unheard else ""
            return (
                f"a test that didn't run{example} may check drift against it. Update with the "
                "whole suite, or delete the file first."
            )
        return None

    def whole_files(self) -> set[Path]:
        """The test files whose every test ran and passed."""
        complete: dict[Path, bool] = {}
        for test in self.collected["tests"] if self.collected["whole_files"] else ():
            file = self.root / test.partition("::")[0]
            complete[file] = complete.get(file, True) and self.ran.get(test, False)
        return {file for file, whole in complete.items() if whole}


def write_baselines(evidence: Vouched) -> tuple[list[str], list[str]]:
    """Lines that say what was done, and errors."""
    updates: dict[Path, list[dict[str, str]]] = {}
    for use in evidence.uses:
        if "new" in use:
            updates.setdefault(Path(use["path"]), []).append(use)
    lines, errors = [], []
    for path, (update, *others) in updates.items():
        name = printable(names.shown(path, evidence.root), 300)
        if any(other["text"] != update["text"] for other in others):
            errors.append(f"{name} was not updated: several checks of different models share it.")
        elif not update["text"]:
            lines.append(f"Unchanged {name}: {update['new']}")
        elif reason := evidence.why_not_replace(path):
            errors.append(f"{name} was not updated: {reason}")
        else:
            from pytest_autovi.compare import storage

            try:
                storage.write(_MARK + update["text"], path)
            except CannotCheck as error:
                errors.append(str(error))
            else:
                done, old = ("Updated", update["old"]) if update["old"] else ("Wrote", "none")
                lines.append(f"{done} {name}\n  old: {old}\n  new: {update['new']}")
    return lines, errors


def unused_baselines(evidence: Vouched) -> list[str]:
    used = {Path(use["path"]) for use in evidence.uses}
    whole = evidence.whole_files()
    unused = []
    for folder in {file.parent for file in whole}:
        for path in (folder / names.BASELINES).glob("*/*.yaml"):
            owner = folder / f"{path.parent.name}.py"
            if path.resolve() not in used and (owner in whole or not owner.exists()):
                unused.append(printable(names.shown(path, evidence.root), 300))
    return [f"Unused baseline, which you can delete: {name}" for name in sorted(unused)]
