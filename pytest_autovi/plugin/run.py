"""Carry records from the tests to the controller, which alone writes the run's reports."""

from typing import TYPE_CHECKING

import pytest

from pytest_autovi.plugin import settings

if TYPE_CHECKING:
    from pytest_autovi.plugin.closing import Closing
    from pytest_autovi.reports.records import Record

# A test's records that no report carries yet, each with the id of the exception that it raised.
PENDING = pytest.StashKey["list[tuple[Record, int | None]]"]()


def hand_over(item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport) -> None:
    """Put the pending records on the report, where xdist will carry them."""
    from pytest_autovi.plugin.names import digest
    from pytest_autovi.reports.junit import MARKER

    raised = id(call.excinfo.value) if call.excinfo and report.failed else 0
    records = []
    for record, exception in item.stash[PENDING]:
        record["broke_test"] = exception == raised
        records.append(record)
    item.stash[PENDING] = []
    report.autovi = records  # type: ignore[attr-defined]

    chosen = item.config.stash[settings.KEY]
    marker = (MARKER, digest(item.nodeid))
    if chosen.junit and marker not in item.user_properties:
        item.user_properties.append(marker)
        report.user_properties.append(marker)
    if chosen.html:
        _add_pictures(item, report, records)


def _add_pictures(item: pytest.Item, report: pytest.TestReport, records: "list[Record]") -> None:
    import base64

    from pytest_html import extras

    from pytest_autovi.reports.records import worst_first

    for record in worst_first(records):
        if record["plot"]:
            try:
                picture = (item.config.rootpath / record["plot"]).read_bytes()
            except OSError as error:
                record["plot_error"] = str(error)
                continue
            # pytest-html doesn't escape a name, so it holds none of the user's text.
            extra = extras.png(base64.b64encode(picture).decode(), f"autovi: {record['verdict']}")
            report.extras = [*getattr(report, "extras", []), extra]  # type: ignore[attr-defined]


class Run:
    """The controller's state. In a run with no checks it does nothing."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.records: list[Record] = []
        self.tests: dict[str, bool] = {}  # in an update: whether each test ran to its end
        self.closing: Closing | None = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.records += getattr(report, "autovi", ())
        if self.config.stash[settings.KEY].update:
            self.tests[report.nodeid] = self.tests.get(report.nodeid, True) and report.passed

    @pytest.hookimpl(trylast=True)  # after the JUnit file is written
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.records or self.tests:
            from pytest_autovi.plugin.closing import Closing

            self.closing = Closing(session, self.records, self.tests)
            if self.closing.errors and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self.closing:
            self.closing.show(terminalreporter)
