"""The examples and the docs' code, run as a reader would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pytest_autovi.files.gate import read_gate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "tflite_models/README.md"]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples/project", tmp_path / "project")


def shell(command, folder, **env):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, **env}
    return subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def test_the_demo_passes_one_model_and_catches_the_other_as_the_readme_shows(tmp_path):
    shutil.copy(ROOT / "examples/test_demo.py", tmp_path)
    output = shell("pytest", tmp_path).stdout
    assert "autovi: 1 failed, 1 passed" in output
    for line in blocks(ROOT / "README.md", "text")[0].splitlines():
        assert (
            not line.startswith(("Residuals", "  strong", "A tested", "    model", "Try", "To "))
            or line in output
        )


def test_the_docs_python_runs(project):
    (project / "docs").mkdir()
    for page in PAGES[1:]:
        if code := blocks(page, "python"):
            (project / f"docs/test_{page.stem.replace('-', '_')}.py").write_text("\n".join(code))
    done = shell("pytest docs --autovi-update", project)
    assert done.returncode == 0, done.stdout


def test_the_docs_commands_run(project):
    for block in (block for page in PAGES for block in blocks(page, "console")):
        for command in re.findall(r"^\$ (.*)", block.replace("\\\n", " "), re.M):
            done = shell(command, project)
            assert done.returncode == 0, command + done.stdout + done.stderr


def test_the_docs_gate_files_are_valid(tmp_path, monkeypatch):
    for name in ("WAREHOUSE", "DAY"):
        monkeypatch.setenv(name, "1")
    gates = [block for page in PAGES for block in blocks(page, "yaml") if "checks:\n" in block]
    assert gates
    for gate in gates:
        (tmp_path / "autovi.yaml").write_text(gate)
        assert read_gate(tmp_path / "autovi.yaml", "autovi.yaml")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
