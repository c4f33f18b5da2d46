"""pytest's side. This file only declares: the engine loads when a test first makes a check."""

import re
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_autovi.plugin import results, settings
from pytest_autovi.plugin.run import Run
from pytest_autovi.plugin.selection import Selection

if TYPE_CHECKING:
    from pytest_autovi.keywords import AssertNoDrift, AssertResidualsNoWorse, AssertResidualsOk
    from pytest_autovi.plugin.checker import Checker

_GATE_FILE = re.compile(r"(.+\.)?autovi\.ya?ml", re.IGNORECASE)


def pytest_addoption(parser: pytest.Parser) -> None:
    settings.declare(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, args: list[str]
) -> Generator[None, None, None]:
    settings.spell_out_bare_flag(early_config, args)
    try:
        return (yield)
    except Exception:
        results.clear(settings.folder(early_config), early_config.rootpath)
        raise


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "autovi(**options): options for this test's residual checks, such as alpha=0.01"
    )
    config.stash[settings.KEY] = settings.Settings.of(config)
    selection = Selection()
    config.pluginmanager.register(selection, "autovi-selection")
    config.pluginmanager.register(Run(config, selection), "autovi-run")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not _GATE_FILE.fullmatch(file_path.name):
        return None
    from pytest_autovi.plugin.gate import GateFile, is_workflow

    return None if is_workflow(file_path) else GateFile.from_parent(parent, path=file_path)


def _checker(request: pytest.FixtureRequest) -> "Checker":
    from pytest_autovi.plugin.checker import Checker

    return Checker.of(request.node)


@pytest.fixture
def assert_residuals_ok(request: pytest.FixtureRequest) -> "AssertResidualsOk":
    """``assert_residuals_ok(model, X=None, y=None, *, name=None, **options)``: fail if the
    model's residual plots stand out from those of a correct model."""
    return _checker(request).residuals_ok


@pytest.fixture
def assert_residuals_no_worse(request: pytest.FixtureRequest) -> "AssertResidualsNoWorse":
    """``assert_residuals_no_worse(model, X=None, y=None, *, baseline=None, name=None, **options)``:
    fail if the model is worse than its baseline, which ``--autovi-update`` writes."""
    return _checker(request).no_worse


@pytest.fixture
def assert_no_drift(request: pytest.FixtureRequest) -> "AssertNoDrift":
    """``assert_no_drift(model, X=None, y=None, *, baseline, name=None, **options)``: fail if a
    frozen model's errors on new rows differ from the baseline's."""
    return _checker(request).no_drift
