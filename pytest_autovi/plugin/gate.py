"""Collect a gate file, one test for each of its entries."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_autovi.errors import CannotCheck, ResidualsNotOk
from pytest_autovi.files.gate import GateEntry, read_gate
from pytest_autovi.plugin import names

if TYPE_CHECKING:
    from pytest_autovi.reports.records import Record
    from pytest_autovi.result import Result


def is_workflow(path: Path) -> bool:
    """A CI workflow may have a gate file's name. It has jobs, where a gate has checks."""
    try:
        keys = re.findall(rb"^(jobs|checks):", path.read_bytes(), re.MULTILINE)
    except OSError:
        return False  # collection will say why it can't be read
    return keys == [b"jobs"]


class GateFile(pytest.File):
    def collect(self) -> Iterator["GateCheck"]:
        try:
            entries = read_gate(self.path, names.shown(self.path, self.config.rootpath))
        except CannotCheck as error:
            raise self.CollectError(str(error)) from None
        for entry in entries:
            yield GateCheck.from_parent(self, name=entry.name, entry=entry)


class GateCheck(pytest.Item):
    def __init__(self, *, entry: GateEntry, **node: Any) -> None:
        super().__init__(**node)
        self.autovi_entry = entry
        self.add_marker("autovi")

    def runtest(self) -> None:
        from pytest_autovi.files import models
        from pytest_autovi.plugin.checker import Checker

        entry, checker = self.autovi_entry, Checker.of(self)

        def job(options: "dict[str, Any]", record: "Record") -> "Result":
            source = replace(entry.source, family=options.pop("family", None))
            if entry.drift:
                with models.batches(models.like_baseline(source, entry.drift, options)) as rows:
                    return checker.drift_job(rows, None, None, entry.drift, source.period)(
                        options, record
                    )
            if entry.no_worse:
                with models.batches(source) as rows:
                    return checker.no_worse_job(rows, None, None, entry.no_worse)(options, record)
            return models.check_source(source, options)

        checker.run(job, entry.accepted, None, entry.options, entry.line)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CannotCheck):
            return f"Could not check: {excinfo.value}"
        if isinstance(excinfo.value, ResidualsNotOk):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, self.autovi_entry.line - 1, self.name
