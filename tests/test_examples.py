"""The examples and the docs' code, run as a reader would run them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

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


@pytest.mark.parametrize("name", ["pull-request", "nightly"])
def test_a_workflows_commands_pass_on_the_example_project(project, name):
    workflow = yaml.safe_load((ROOT / f"examples/workflows/{name}.yml").read_text())
    assert set(workflow["permissions"].values()) == {"read"}
    [job] = workflow["jobs"].values()
    commit = "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m"
    shell(f"git init -q && git add . && {commit} base && {commit} merge", project)
    for step in job["steps"]:
        if "run" in step and step["name"] not in ("Install", "Fetch the history of earlier nights"):
            done = shell(step["run"], project, GITHUB_STEP_SUMMARY=str(project / "summary.md"))
            assert done.returncode == 0, done.stdout + done.stderr
    folders = job["steps"][-1]["with"]["path"].split()
    uploaded = {path.suffix for folder in folders for path in (project / folder).glob("[!.]*")}
    assert uploaded == {".png", ".html", ".xml", ".json"}
    summary = (project / "summary.md").read_text()
    assert "| passed |" in summary
    assert {"nightly": "the baseline band", "pull-request": "0 loosened, 2 unchanged"}[
        name
    ] in summary


def test_the_workflow_is_red_for_a_loosened_baseline_until_it_is_accepted(project):
    workflow = yaml.safe_load((ROOT / "examples/workflows/pull-request.yml").read_text())
    [step] = [step for step in workflow["jobs"]["residuals"]["steps"] if "env" in step]
    shutil.copytree(ROOT / "examples/project", project / ".base")
    (project / "baselines/price.yaml").unlink()
    runs = (
        shell(step["run"], project, GITHUB_STEP_SUMMARY="s.md", ACCEPTED=k)
        for k in ("false", "true")
    )
    assert [run.returncode for run in runs] == [1, 0]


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


def test_the_docs_gate_files_are_valid(tmp_path):
    gates = [block for page in PAGES for block in blocks(page, "yaml") if "checks:" in block]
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
