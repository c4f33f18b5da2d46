"""The example workflows, and the action's steps within them, run as a runner would run them."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
GIT = "git -c user.name=a -c user.email=a@example.org"
# Stands in for GitHub's command: the artifacts are folders beside the project.
GH = """#!/bin/sh
if [ "$1" = api ]; then [ ! -d "$RUNNER_TEMP/autovi-history" ] || echo 7
else cp -r "$RUNNER_TEMP/${4#--name=}" "${5#--dir=}"; fi
"""


class Job:
    def __init__(self, folder, context):
        self.folder, self.temp, self.failed, self.log = folder, folder.parent, [], ""
        self.context = {"steps.history.outcome": "", **context}
        (self.temp / "gh").write_text(GH)
        (self.temp / "gh").chmod(0o755)
        path = os.pathsep.join(
            [str(self.temp), str(Path(sys.executable).parent), os.environ["PATH"]]
        )
        self.env = {**os.environ, "PATH": path, "RUNNER_TEMP": str(self.temp)}
        self.env |= {name: str(self.temp / name) for name in ("GITHUB_ENV", "GITHUB_STEP_SUMMARY")}

    def value(self, text):
        def evaluated(found):
            code = found[1].replace("!cancelled()", "True").replace("&&", "and")
            code = code.replace("failure()", str(bool(self.failed)))
            code = re.sub(r"\w+\.[\w.-]+", lambda name: repr(self.context.get(name[0], "")), code)
            return str(result).lower() if isinstance(result := eval(code), bool) else result

        return re.sub(r"\$\{\{(.*?)}}", evaluated, str(text))

    def run(self, steps, outer=None):
        for step in steps:
            condition = step.get("if", "true")
            is_due = not self.failed or re.search("cancelled|failure", condition)
            if is_due and self.value(condition) == "true":
                env = (outer or {}) | {k: self.value(v) for k, v in step.get("env", {}).items()}
                self._step(step, env, {k: self.value(v) for k, v in step.get("with", {}).items()})
        return self

    def _step(self, step, env, given):
        if "pytest-autovi" in step.get("uses", ""):
            inputs = {name: own["default"] for name, own in ACTION["inputs"].items()} | given
            self.context |= {f"inputs.{name}": value for name, value in inputs.items()}
            self.run(ACTION["runs"]["steps"], env)
        elif "upload-artifact" in step.get("uses", "") and (self.folder / given["path"]).exists():
            shutil.copytree(
                self.folder / given["path"], self.temp / given["name"], dirs_exist_ok=True
            )
        elif "run" in step:
            command = ["bash", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(
                command, cwd=self.folder, env=self.env | env, capture_output=True, text=True
            )
            self.log += done.stdout + done.stderr
            self.failed += [step["name"]] if done.returncode else []
            self.context[f"steps.{step.get('id')}.outcome"] = (
                "failure" if done.returncode else "success"
            )
            if (file := self.temp / "GITHUB_ENV").exists():
                self.env |= dict(line.split("=") for line in file.read_text().splitlines())


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(
        ROOT / "examples/project", tmp_path / "project", ignore=lambda *_: ["requirements.txt"]
    )


def steps_of(name):
    workflow = yaml.safe_load((ROOT / f"examples/workflows/{name}.yml").read_text())
    assert set(workflow["permissions"].values()) == {"read"}
    return next(iter(workflow["jobs"].values()))["steps"]


def test_no_script_holds_an_expression():
    steps = [*ACTION["runs"]["steps"], *steps_of("nightly"), *steps_of("pull-request")]
    assert not [step for step in steps if "${{" in step.get("run", "")]


def test_a_pull_request_is_red_for_a_loosened_baseline_until_it_is_accepted(project):
    history = (
        f"git init -qb main && git add . && {GIT} commit -qm base && git checkout -qb change && "
        f"git rm -q baselines/price.yaml && {GIT} commit -qm change && git checkout -q main && "
        f"{GIT} merge -q --no-ff change -m merge"
    )
    subprocess.run(history, shell=True, cwd=project, check=True)
    event = {"github.event_name": "pull_request"}
    job = Job(project, event).run(steps_of("pull-request"))
    assert job.failed == ["Show changed baselines, and fail on a loosened one"], job.log
    assert "| passed |" in (job.temp / "GITHUB_STEP_SUMMARY").read_text()
    uploaded = {path.suffix for path in (job.temp / "autovi-results").glob("[!.]*")}
    assert uploaded == {".png", ".html", ".xml", ".json"}

    event |= {"github.event.action": "labeled", "github.event.label.name": "baseline-accepted"}
    event["inputs.accept-label"] = "baseline-accepted"
    [gate] = (step for step in ACTION["runs"]["steps"] if "baselines" in step.get("name", ""))
    assert not Job(project, event).run([gate]).failed


def test_a_night_keeps_its_history_and_a_red_backfill_alerts(project):
    alerts = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    subprocess.run([sys.executable, "homes.py", "sales.db"], cwd=project, check=True)
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        secrets = {"secrets.WAREHOUSE_URL": "sqlite:///../sales.db"}
        secrets["secrets.ALERT_WEBHOOK"] = f"http://127.0.0.1:{server.server_port}"
        job = Job(project, secrets).run(steps_of("nightly"))
        assert (job.failed, alerts) == ([], []), job.log
        shutil.rmtree(project / "history")
        job = Job(project, secrets | {"inputs.day": "2020-02-03"}).run(steps_of("nightly"))
        server.shutdown()
    assert job.failed == ["Run the checks"], job.log
    assert "2020-02-03 is red" in alerts[0]["text"]
    kept = (job.temp / "autovi-history/price.json").read_text()
    assert str(date.today() - timedelta(days=1)) in kept
    assert "2020-02-03" in kept
