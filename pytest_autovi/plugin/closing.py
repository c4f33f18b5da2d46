"""The end of a run that made checks: write its reports, and say what happened."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pytest

from pytest_autovi.plugin import names, results, settings, update
from pytest_autovi.plugin.selection import Collected
from pytest_autovi.reports import github, junit, terminal
from pytest_autovi.reports.records import Record, tally, worst_first
from pytest_autovi.wording import printable


class Closing:
    def __init__(
        self,
        config: pytest.Config,
        records: list[Record],
        passed: dict[str, bool],
        collected: Collected | None,
    ) -> None:
        self.config, self.records = config, records
        chosen, root = config.stash[settings.KEY], config.rootpath
        self.lines: list[str] = []
        self.errors: list[str] = []  # these fail the run
        if chosen.update and collected:
            evidence = update.Vouched(root, records, passed, collected)
            self.lines, self.errors = update.write_baselines(evidence)
            self.lines += update.unused_baselines(evidence)
        self.errors += [
            f"A check failed where {record.label} couldn't see it, as in a thread that it didn't "
            f"wait for.\n{record.message}"
            for record in records
            if record.outside_test
        ]
        if not records:
            return
        if chosen.suite_size and len(records) > chosen.suite_size:
            self.errors.append(
                f"This run made {len(records)} checks, but autovi_suite_size = "
                f"{chosen.suite_size}, "
                f"so it isn't held to alpha. Raise that to {len(records)} or more."
            )
        elif not chosen.suite_size:
            self.lines += terminal.chance_note(records)
        for problem in dict.fromkeys(filter(None, (record.plot_error for record in records))):
            self.lines.append(f"Couldn't write a figure: {printable(problem, 300)}")

        with self._attempt("results.json"):
            results.write(chosen.folder, worst_first(records))
            self.lines.append(f"Results: {names.shown(chosen.folder / results.NAME, root)}")
        if chosen.junit:
            by_marker = defaultdict(list)
            for record in records:
                by_marker[names.digest(record.test)].append(record)
            with self._attempt("the JUnit attachments"):
                junit.attach(chosen.junit, by_marker, root, _workspace(root))
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with self._attempt("the job summary"), Path(summary).open("ab") as file:
                text = github.summary(records, github.SUMMARY_BYTES - file.tell())
                file.write(text.encode(errors="replace"))

    def show(self, reporter: "pytest.TerminalReporter") -> None:
        records = self.records
        if not (records or self.lines):
            return
        reporter.write_sep("=", f"autovi: {tally(records)}" if records else "autovi")
        table = terminal.table(records, verbose=self.config.option.verbose > 0)
        for line in [*terminal.warned(records), *table, *self.lines]:
            reporter.write_line(line)
        for error in self.errors:
            reporter.write_line(f"ERROR: {error}", red=True, bold=True)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            for command in github.annotations(records, _workspace(self.config.rootpath)):
                reporter.write_line(command)

    @contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        """A report that can't be written never changes a verdict."""
        try:
            yield
        except (OSError, ParseError) as error:
            self.lines.append(f"Couldn't write {what}: {printable(error, 300)}")


def _workspace(root: Path) -> Path:
    """The folder that the CI service resolves paths against: its own, or else the repository."""
    for name in ("GITHUB_WORKSPACE", "CI_PROJECT_DIR", "WORKSPACE", "BUILD_SOURCESDIRECTORY"):
        if (given := os.environ.get(name)) and root.resolve().is_relative_to(Path(given).resolve()):
            return Path(given).resolve()
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
