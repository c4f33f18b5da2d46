import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies as st

from pytest_autovi.plugin.names import figure_name
from pytest_autovi.reports import github
from pytest_autovi.reports.records import Record

SUITE = """
import pytest
from models import model

def test_good(assert_residuals_ok):
    assert_residuals_ok(model())

@pytest.mark.parametrize("column", ["<b>a|b\\n::error::x [[ATTACHMENT|x]]"], ids=["../a,b"])
def test_bad(assert_residuals_ok, column):
    print("my own output")
    assert_residuals_ok(model())
    assert_residuals_ok(model(1, name=column))

def test_other():
    pass
"""


@pytest.mark.parametrize("logging", ["no", "all"])
def test_junit_and_html_carry_the_figures(project, workers, logging):
    project.makepyfile(test_m=SUITE)
    run = project.runpytest(
        "--junitxml=j.xml",
        "--html=r.html",
        "--self-contained-html",
        "-o",
        f"junit_logging={logging}",
        *workers,
    )
    run.assert_outcomes(passed=2, failed=1)
    run.stdout.no_fnmatch_line("*junit_family*")
    cases = {
        case.get("name"): case
        for case in ElementTree.parse(project.path / "j.xml").iter("testcase")
    }
    [output] = cases["test_bad[../a,b]"].findall("system-out")
    assert re.match(r"autovi: verdict=failed p=0.01 vss=\d", output.text)
    attached = re.findall(r"\[\[ATTACHMENT\|(.*)]]", output.text)
    assert len(attached) == 2
    assert attached[0].endswith(".2.png")
    assert all((project.path / path).read_bytes().startswith(b"\x89PNG") for path in attached)
    assert ("my own output" in output.text) == (logging == "all")
    assert "verdict=passed" in cases["test_good"].findtext("system-out")
    assert all(case.find("properties") is None for case in cases.values())
    html = (project.path / "r.html").read_text()
    assert html.count("data:image/png;base64,iVBOR") == 3


def test_a_report_that_cannot_be_written_changes_no_verdict(project, monkeypatch):
    project.makepyfile(test_m=SUITE)
    (project.path / "autovi-results").write_text("in the way")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path))
    run = project.runpytest("--autovi-plots", "--junitxml=j.xml")
    run.assert_outcomes(passed=2, failed=1)
    run.stdout.fnmatch_lines(
        [
            "Couldn't write a figure*",
            "Couldn't write results.json*",
            "Couldn't write the job summary*",
        ]
    )


def test_github_gets_a_summary_and_one_annotation_on_the_failing_line(
    project, workers, monkeypatch
):
    project.makepyfile(test_m=SUITE)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project.path.parent))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.path / "summary.md"))
    run = project.runpytest(*workers)
    [command] = [line for line in run.outlines if line.lstrip().startswith("::")]
    assert command.startswith(
        f"::error file={project.path.name}/test_m.py,line=11,title=autovi%3A "
        "test_m.py%3A%3Atest_bad[../a%2Cb]::Residuals"
    )
    table, failure = (project.path / "summary.md").read_text().split("\n### ")
    assert [line.count("|") for line in table.splitlines() if line.startswith("|")] == [7] * 5
    assert "<b>" not in table
    assert "```text\nResiduals are not" in failure
    assert "what a correct model gives" in failure


def test_github_output_stays_within_its_limits(project):
    text, cells = "é```" * 2000, ["", "", "0.01", "5", "bias"]
    records = [
        Record(f"t.py::test_{k}", None, "t.py", 1, "failed", True, False, text, text, cells)
        for k in range(500)
    ]
    summary = github.summary(records)
    assert len(summary.encode()) <= github.SUMMARY_BYTES
    assert summary.count("| failed |") == 500
    assert "````text" in summary
    commands = github.annotations(records, project.path)
    assert len(commands) == 10
    assert max(map(len, commands)) < 4096


CHECKS = st.tuples(
    st.text("aA-_/.:[é \0", max_size=6) | st.text(min_size=150, max_size=400),
    st.none() | st.text("aA2-/", min_size=1, max_size=3),
    st.integers(1, 3),
)


@given(CHECKS, CHECKS)
def test_file_names_are_safe_and_distinct(a, b):
    names = [
        figure_name(f"tests/test_m.py::test_{test}", name, count) for test, name, count in (a, b)
    ]
    assert all(re.fullmatch(r"\w[\w.-]{0,130}\.png", name, re.ASCII) for name in names)
    assert (names[0].lower() == names[1].lower()) == (a == b)


@pytest.mark.parametrize("variable", ["CI_PROJECT_DIR", "WORKSPACE", None])
def test_attachments_resolve_from_the_workspace_when_the_root_lies_below_it(
    project, monkeypatch, variable
):
    project.makepyfile(**{"ml/test_m": SUITE})
    (project.path / "ml/pytest.ini").write_text("[pytest]")
    if variable:
        monkeypatch.setenv(variable, str(project.path))
    else:
        project.mkdir(".git")
    project.runpytest("ml", "-k", "good", "--junitxml=j.xml")
    [path] = re.findall(r"ATTACHMENT\|(.*)]]", (project.path / "j.xml").read_text())
    assert path.startswith("ml/autovi-results/")
    assert (project.path / path).is_file()
