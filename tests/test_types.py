"""What a type checker makes of a user's test file."""

from pathlib import Path

import pytest

USERS_FILE = """
from pytest_autovi import AssertResidualsOk, check


def test_model(assert_residuals_ok: AssertResidualsOk) -> None:
    severity: str = assert_residuals_ok(object(), alpha=0.01).findings[0].severity
    assert_residuals_ok(object(), alhpa=0.01)  # wrong
    assert_residuals_ok(object(), min_severity="mild")  # wrong
    check(object(), seed="1")  # wrong
"""


def test_mypy_catches_a_wrong_keyword_and_nothing_else(tmp_path, monkeypatch):
    api = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(__file__).parents[1])
    (path := tmp_path / "test_users.py").write_text(USERS_FILE)
    lines = api.run([str(path)])[0].splitlines()
    flagged = {int(line.split(":")[1]) for line in lines if ": error:" in line}
    assert flagged == {k for k, line in enumerate(USERS_FILE.split("\n"), 1) if "# wrong" in line}
