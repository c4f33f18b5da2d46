"""What release 0.2.0 documented and stored. The files beside this one are never edited.

Its programs and gate files end in .txt, so that only this test collects them.
"""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from pytest_autovi.cli import main

HERE = Path(__file__).parent


@pytest.fixture
def project(pytester):
    shutil.copytree(HERE / "0.2.0", pytester.path, dirs_exist_ok=True)
    shutil.copytree(HERE.parents[1] / "examples/project/data", pytester.path / "data")
    for path in set(pytester.path.rglob("*.txt")) - {pytester.path / "commands.txt"}:
        path.rename(path.with_suffix("" if ".yaml" in path.name else ".py"))
    subprocess.run([sys.executable, "homes.py", "exports/tonight.csv"], check=True)
    return pytester


def test_its_documented_programs_pass(project):
    assert project.runpytest_subprocess("docs", "--autovi-update").ret == 0


def test_its_gates_pass_with_its_baselines_and_its_history_is_kept(project):
    history = project.path / "history/price.json"
    before = json.loads(history.read_text())["entries"]
    project.runpytest_subprocess("checks", "nightly").assert_outcomes(passed=4)
    assert json.loads(history.read_text())["entries"][:-1] == before

    for command in (project.path / "commands.txt").read_text().splitlines():
        if command.startswith("autovi"):
            done = CliRunner().invoke(main, shlex.split(command)[1:])
            assert done.exit_code == 0, command + done.output
