"""Which tests a run left out. An update must know, since those may need a baseline too."""

from typing import TypedDict

import pytest

_FIXTURES = {"assert_residuals_ok", "assert_residuals_no_worse", "assert_no_drift"}
_TEST_FILTERS = ("keyword", "markexpr", "deselect", "lf", "stepwise")
_FILE_FILTERS = ("ignore", "ignore_glob", "pyargs")


class Collected(TypedDict):
    """Only builtin types, so that it can cross from a worker."""

    tests: list[str]  # all that were collected, whether or not they were selected
    drift_tests: list[str]  # those that take assert_no_drift
    drift_files: list[str]  # the baselines of gate files' drift entries
    whole_files: bool  # every file that was looked at gave all its tests
    whole_suite: bool  # and every file was looked at


class Selection:
    def __init__(self) -> None:
        self._items: list[pytest.Item] = []
        self._unread = False

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._unread = self._unread or not report.passed

    def collected(self, config: pytest.Config) -> Collected:
        filtered = any(config.getoption(name, None) for name in _TEST_FILTERS)
        whole_files = not (filtered or any("::" in arg for arg in config.args))
        everything = {config.rootpath, *(config.rootpath / p for p in config.getini("testpaths"))}
        given = {(config.invocation_params.dir / arg).resolve() for arg in config.args}
        whole_suite = (
            whole_files
            and not self._unread
            and not any(config.getoption(name, None) for name in _FILE_FILTERS)
            and (config.rootpath in given or given == everything - {config.rootpath})
        )
        entries = [getattr(item, "autovi_entry", None) for item in self._items]
        return Collected(
            tests=[item.nodeid for item in self._items],
            drift_tests=[i.nodeid for i in self._items if "assert_no_drift" in _fixtures(i)],
            drift_files=[str(entry.drift.resolve()) for entry in entries if entry and entry.drift],
            whole_files=whole_files,
            whole_suite=whole_suite,
        )


def makes_checks(item: pytest.Item) -> bool:
    return hasattr(item, "autovi_entry") or not _FIXTURES.isdisjoint(_fixtures(item))


def _fixtures(item: pytest.Item) -> list[str]:
    return getattr(item, "fixturenames", [])
