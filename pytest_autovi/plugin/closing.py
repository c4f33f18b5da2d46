"""The end of a run that made checks: write its reports, and say what happened."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pytest

from pytest_autovi.plugin import names, settings, update
from pytest_autovi.reports import github, junit, terminal
from pytest_autovi.reports.records import Record, tally, worst_first
from pytest_autovi.wording import printable


class Closing:
    def __init__(
        self, session: pytest.Session, records: list[Record], tests: dict[str, bool]
    ) -> None:
        self.config, self.records = session.config, records
        chosen = self.config.stash[settings.KEY]
        self.lines: list[str] = []
        self.errors: list[str] = []  # these fail the run
        if chosen.update:
            self.lines, self.errors = update.write_baselines(records, self.config.rootpath)
            self.lines += update.unused_baselines(session, records, tests)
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
        for problem in dict.fromkeys(filter(None, (record["plot_error"] for record in records))):
            self.lines.append(f"Couldn't write a figure: {printable(problem, 300)}")

        with self._attempt("results.json"):
            self._write_results(chosen.folder / "results.json")
        if chosen.junit:
            by_marker = defaultdict(list)
            for record in records:
                by_marker[names.digest(record["test"])].append(record)
            with self._attempt("the JUnit attachments"):
                junit.attach(chosen.junit, by_marker)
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
            workspace = Path(os.environ.get("GITHUB_WORKSPACE") or self.config.rootpath)
            for command in github.annotations(records, workspace):
                reporter.write_line(command)

    def _write_results(self, path: Path) -> None:
        checks = [
            {key: record[key] for key in ("test", "name", "verdict", "message", "plot", "result")}
            for record in worst_first(self.records)
        ]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"checks": checks}, indent=1) + "\n", "utf-8")
        self.lines.append(f"Results: {names.shown(path, self.config.rootpath)}")

    @contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        """A report that can't be written never changes a verdict."""
        try:
            yield
        except (OSError, ParseError) as error:
            self.lines.append(f"Couldn't write {what}: {printable(error, 300)}")
