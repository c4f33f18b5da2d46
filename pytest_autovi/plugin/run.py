"""Carry records from the tests to the controller, which alone writes the run's reports."""

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_autovi.plugin import pending, results, settings
from pytest_autovi.plugin.selection import Collected, Selection, makes_checks
from pytest_autovi.reports.records import Record

if TYPE_CHECKING:
    from pytest_autovi.plugin.closing import Closing


class Run:
    """The hooks that follow a run. Where it makes no checks they do nothing."""

    def __init__(self, config: pytest.Config, selection: Selection) -> None:
        self.config, self.selection = config, selection
        self.settings = config.stash[settings.KEY]
        self.records: list[Record] = []
        self.passed: dict[str, bool] = {}  # in an update: whether each test ran to its end
        self.collected: Collected | None = None
        self.closing: Closing | None = None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if any(map(makes_checks, session.items)):
            self._clear_results()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._clear_results()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            yield
        except pytest.skip.Exception:
            self._raise_lost_failure(item)
            raise
        self._raise_lost_failure(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # after xfail has had its say
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if records := self._take(call.excinfo.value if call.excinfo else None, report):
            from pytest_autovi.plugin.attachments import attach

            attach(item, report, records)
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.records += [Record(**fields) for fields in getattr(report, "autovi", ())]
        if self.settings.update:
            self.passed[report.nodeid] = self.passed.get(report.nodeid, True) and report.passed

    @pytest.hookimpl(optionalhook=True)
    def pytest_html_results_table_row(self, report: pytest.TestReport, cells: list[str]) -> None:
        if records := getattr(report, "autovi", None):
            from pytest_autovi.plugin.attachments import with_verdicts

            cells[:] = with_verdicts(cells, [Record(**fields) for fields in records])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        late, collected = getattr(node, "workeroutput", {}).get("autovi", ([], None))
        self.records += [Record(**fields) for fields in late]
        self.collected = self.collected or collected

    @pytest.hookimpl(trylast=True)  # after the JUnit file is written
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        late = self._take(None, None)
        if self.settings.update and self.collected is None:
            self.collected = self.selection.collected(self.config)
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput["autovi"] = list(map(vars, late)), self.collected
            return
        self.records += late
        if session.exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            self._clear_results()
        if self.records or self.passed:
            from pytest_autovi.plugin.closing import Closing

            self.closing = Closing(self.config, self.records, self.passed, self.collected)
            if self.closing.errors and session.exitstatus == pytest.ExitCode.OK:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self.closing:
            self.closing.show(terminalreporter)

    def _clear_results(self) -> None:
        if not self.config.option.collectonly:
            results.clear(self.settings.folder, self.config.rootpath)

    def _raise_lost_failure(self, item: pytest.Item) -> None:
        __tracebackhide__ = True
        queue = self.config.stash.get(pending.KEY, None)
        for check in queue.peek() if queue else ():
            if check.failure and check.is_lost and check.record.test == item.nodeid:
                raise check.failure.with_traceback(None)

    def _take(self, error: BaseException | None, report: pytest.TestReport | None) -> list[Record]:
        """The pending records, with what became of each failure."""
        queue = self.config.stash.get(pending.KEY, None)
        checks = queue.take() if queue else []
        for check in checks:
            own = report if report and report.nodeid == check.record.test else None
            if own and check.is_behind(error):
                check.record.broke_test = own.failed
            elif check.is_lost and not hasattr(own, "wasxfail"):
                check.record.broke_test = True
                check.record.outside_test = not (own and own.failed)
        return [check.record for check in checks]
