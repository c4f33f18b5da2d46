"""pytest's side. This file only declares: the engine loads when a test first makes a check."""

import re
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_autovi.plugin import settings
from pytest_autovi.plugin.run import PENDING, Run, hand_over

if TYPE_CHECKING:
    from collections.abc import Callable

    from pytest_autovi.lineup.result import Result
    from pytest_autovi.plugin.checker import Checker

_GATE_FILE = re.compile(r"(.+\.)?autovi\.ya?ml")


def pytest_addoption(parser: pytest.Parser) -> None:
    settings.declare(parser)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "autovi(**options): options for this test's residual checks, such as alpha=0.01"
    )
    config.stash[settings.KEY] = settings.Settings.of(config)
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Run(config), "autovi-run")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    # A workflow of this name is about the gate; it isn't one.
    if not _GATE_FILE.fullmatch(file_path.name) or file_path.parent.name == "workflows":
        return None
    from pytest_autovi.plugin.gate import GateFile

    return GateFile.from_parent(parent, path=file_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if item.stash.get(PENDING, None):
        hand_over(item, call, report)
    return report


def _checker(request: pytest.FixtureRequest) -> "Checker":
    from pytest_autovi.plugin.checker import Checker

    return Checker.of(request.node)


@pytest.fixture
def assert_residuals_ok(request: pytest.FixtureRequest) -> "Callable[..., Result]":
    """``assert_residuals_ok(model, X=None, y=None, *, name=None, **options)``: fail if the
    model's residual plots stand out from those of a correct model."""
    return _checker(request).residuals_ok


@pytest.fixture
def assert_residuals_no_worse(request: pytest.FixtureRequest) -> "Callable[..., Result]":
    """``assert_residuals_no_worse(model, X=None, y=None, *, baseline=None, name=None, **options)``:
    fail if the model is worse than its baseline, which ``--autovi-update`` writes."""
    return _checker(request).no_worse


@pytest.fixture
def assert_no_drift(request: pytest.FixtureRequest) -> "Callable[..., Result]":
    """``assert_no_drift(model, X=None, y=None, *, baseline, name=None, **options)``: fail if a
    frozen model's errors on new rows differ from the baseline's."""
    return _checker(request).no_drift
