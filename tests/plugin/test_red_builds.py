"""A failed check ends in a red build, wherever it was raised, and leaves no stale report."""

import os
import sys

import pytest

from tests.plugin.test_fixtures import THREE_OUTCOMES

HEAD = """
import asyncio, multiprocessing, threading, pytest
from concurrent.futures import ThreadPoolExecutor
from models import model

def in_thread(job, *args):
    thread = threading.Thread(target=job, args=args)
    thread.start()
    thread.join()

async def in_task(job):
    async def task():
        job(model(1))
    await asyncio.gather(task(), return_exceptions=True)

def in_group(job):
    try:
        job(model(1))
    except AssertionError as error:
        raise ExceptionGroup("checks", [error]) from None

def in_child(job):
    child = multiprocessing.get_context("fork").Process(target=job, args=[model(1)])
    child.start()
    child.join()
"""
LOST = {
    "thread": "in_thread(ok, model(1))",
    "unchecked": "in_thread(ok, model(n=4))",
    "pool": "with ThreadPoolExecutor() as pool: pool.map(ok, [model(1)])",
    "task": "asyncio.run(in_task(ok))",
    "then_skip": "in_thread(ok, model(1)); pytest.skip()",
}
if sys.version_info >= (3, 11):
    LOST["group"] = "in_group(ok)"
if hasattr(os, "fork"):
    LOST["child"] = "in_child(ok)"


def suite(bodies, mark=""):
    tests = (
        f"{mark}\ndef test_{name}(assert_residuals_ok):\n    ok = assert_residuals_ok\n    {body}\n"
        for name, body in bodies.items()
    )
    return HEAD + "".join(tests)


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--autovi-plots=none")


def test_a_failure_that_never_reached_its_test_fails_it(project, workers, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    project.makepyfile(test_m=suite(LOST))
    run = project.runpytest(*workers)
    run.assert_outcomes(failed=len(LOST))
    run.stdout.no_fnmatch_line("*(expected)*")
    assert sum(line.startswith("::error ") for line in run.outlines) == len(LOST)


def test_catching_warn_only_and_xfail_keep_the_build_green(project):
    caught = {
        "future": "with ThreadPoolExecutor() as pool, pytest.raises(AssertionError): "
        "pool.submit(ok, model(1)).result()",
        "callable": "in_thread(pytest.raises, AssertionError, ok, model(1))",
        "warned": "in_thread(lambda: ok(model(1), warn_only=True))",
    }
    project.makepyfile(test_a=suite(caught), test_b=suite(LOST, "@pytest.mark.xfail"))
    run = project.runpytest()
    run.assert_outcomes(passed=3, xfailed=len(LOST))
    assert run.ret == pytest.ExitCode.OK


def test_a_failure_after_its_test_has_ended_fails_the_run(project, workers):
    late = """
kept = []

@pytest.fixture(scope="session")
def afterwards():
    yield kept
    in_thread(kept[0], model(1))

def test_it(assert_residuals_ok, afterwards):
    afterwards.append(assert_residuals_ok)
"""
    project.makepyfile(test_m=HEAD + late)
    run = project.runpytest(*workers)
    assert run.ret == pytest.ExitCode.TESTS_FAILED
    run.stdout.fnmatch_lines(["ERROR: A check failed where test_m.py::test_it couldn't see it*"])


def test_warn_only_must_be_true_or_false(project):
    project.makepyfile(suite({"it": "ok(model(1))"}, '@pytest.mark.autovi(warn_only="false")'))
    run = project.runpytest()
    run.assert_outcomes(failed=1)
    run.stdout.fnmatch_lines(["*warn_only must be True or False, not 'false'*"])


@pytest.mark.parametrize(
    ("file", "text"),
    [("test_m", "import absent"), ("conftest", "import absent"), ("test_m", "")],
)
def test_a_run_that_could_not_check_leaves_no_earlier_results(project, file, text):
    project.makepyfile(test_m=THREE_OUTCOMES)
    project.runpytest("--autovi-plots")
    folder = project.path / "autovi-results"
    (folder / "mine.png").write_text("not ours")
    project.runpytest("--collect-only")
    assert len(list(folder.iterdir())) == 4
    project.makepyfile(**{file: text})
    assert project.runpytest().ret != pytest.ExitCode.OK
    assert [path.name for path in folder.iterdir()] == ["mine.png"]


def test_a_path_may_follow_the_bare_plots_flag(project):
    project.makepyfile(**{"checks/test_m": THREE_OUTCOMES})
    project.runpytest("-k", "good", "--autovi-plots", "checks").assert_outcomes(1, deselected=2)
    assert project.checks()[0]["plot"]
    assert project.runpytest("--autovi-plots", "some").ret == pytest.ExitCode.USAGE_ERROR
