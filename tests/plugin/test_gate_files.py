import numpy as np
import pandas as pd
import pytest
import statsmodels.api  # noqa: F401  (loaded before pytester takes its snapshot)

from pytest_autovi import Baseline, from_predictions

GATE = """
defaults:
  alpha: 1e-3
  data: data/d.csv
checks:
  straight:
    formula: y ~ no
  bent:
    formula: bent ~ no
  counts:
    formula: count ~ no
    family: poisson
    offset: log_years
  weighted:
    formula: fan ~ no
    weights: w
  predicted:
    y: y
    prediction: p
    features: [no]
  drifted:
    y: y
    prediction: shifted
    drift: b.yaml
  no-worse:
    y: y
    prediction: p
    no_worse: new.yaml
"""


def test_each_entry_is_a_test(project, workers):
    x, noise, log_years = np.random.default_rng(2).normal(size=(3, 400))
    frame = pd.DataFrame(
        {"no": x, "y": x + noise, "p": x, "shifted": x + 1, "log_years": log_years}
    )
    frame = frame.assign(
        bent=frame.y + x**2,
        fan=x + noise * np.exp(x),
        w=np.exp(-2 * x),
        count=np.random.default_rng(3).poisson(np.exp(1 + x / 2 + log_years)),
    )
    folder = project.mkdir("gates")
    (folder / "data").mkdir()
    frame.to_csv(folder / "data/d.csv", index=False)
    Baseline.of(from_predictions(frame.y, frame.p, X=frame[["no"]])).save(folder / "b.yaml")
    (folder / "models.autovi.yml").write_text(GATE)

    run = project.runpytest("--autovi-update", "--autovi-alpha=0.2", *workers)
    run.assert_outcomes(passed=5, failed=2)
    checks = {check["test"].partition("::")[2]: check for check in project.checks()}
    assert [name for name, check in checks.items() if check["verdict"] == "failed"] == [
        "bent",
        "drifted",
    ]
    assert {check["result"]["alpha"] for check in checks.values()} == {0.001}
    assert checks["drifted"]["result"]["views"] == ["fitted", "no"]
    assert (folder / "new.yaml").exists()
    run.stdout.no_fnmatch_line("*pytest_autovi/*")
    project.runpytest("-k", "straight").assert_outcomes(passed=1, deselected=6)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "autovi.yaml:1: The gate is empty*"),
        ("checks:\n", "*The gate is empty*"),
        ("check:\n  a: {}", "*no key 'check'. Did you mean 'checks'?"),
        (
            "checks:\n  a:\n    data: d.csv\n    formla: y ~ x",
            "autovi.yaml:4, in 'a': *Did you mean 'formula'?",
        ),
        (
            "checks:\n  a: {data: d.csv}\n  a: {data: e.csv}",
            "autovi.yaml:3: 'a' is repeated; it is on line 2 too.",
        ),
        ("checks:\n  a: {data: d.csv, alpha: 0.1, alpha: 0.2}", "*in 'a': 'alpha' is repeated*"),
        ("checks:\n  a: {data: d.csv, alpha: low}", "*in 'a': alpha must be a number, not 'low'."),
        ("defaults: {allow: [non-normal]}", "*in 'defaults'*Did you mean 'non-normality'?"),
        ("checks:\n  a: {formula: y ~ x}", "*in 'a': It needs 'data'*"),
        ("checks:\n  a: {data: d.csv, y: price}", "*both y and prediction*"),
        ("checks:\n  a: {data: d.csv, formula: y ~ x, drift: b.yaml}", "*frozen model*"),
        ("checks:\n  a: {data: d.csv, max_input_shift: 1}", "*doesn't apply*"),
        (
            "checks:\n  a: {data: !!python/object/apply:os.getcwd []}",
            "*data must be one plain value.",
        ),
        ("checks: [", "autovi.yaml can't be read as YAML*"),
    ],
)
def test_a_mistake_is_an_error_that_says_where(project, text, error):
    (project.path / "autovi.yaml").write_text(text)
    run = project.runpytest()
    run.assert_outcomes(errors=1)
    run.stdout.fnmatch_lines([error])


def test_a_missing_data_file_fails_its_entry(project):
    (project.path / "autovi.yaml").write_text("checks:\n  a: {data: gone.csv, warn_only: true}")
    run = project.runpytest()
    run.assert_outcomes(failed=1)
    run.stdout.fnmatch_lines(["Could not check: There is no file *gone.csv."])


def test_a_gate_is_told_from_a_workflow_by_its_keys_not_its_folder(project):
    folder = project.mkdir("workflows")
    (folder / "Autovi.YAML").write_text("checks:\n  a: {data: gone.csv}")
    (folder / "ci.autovi.yml").write_text("on: push\njobs:\n  a: {}")
    project.runpytest().assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("key", "value"), [("allow", "dispersion"), ("min_severity", "strong"), ("against", "other")]
)
def test_a_setting_for_residual_checks_never_loosens_a_comparison(project, key, value):
    p, noise, harm = np.random.default_rng(2).normal(size=(3, 3000))
    frame = pd.DataFrame({"y": p + noise, "p": p + 0.4 * harm})
    frame.to_csv(project.path / "d.csv", index=False)
    Baseline.of(from_predictions(frame.y, p)).save(project.path / "b.yaml")
    entry = "checks:\n  m: {data: d.csv, y: y, prediction: p, no_worse: b.yaml}"
    for flags, defaults in [
        ([f"--autovi-{key.replace('_', '-')}={value}"], ""),
        ([], f"defaults: {{{key}: {value}}}\n"),
    ]:
        (project.path / "autovi.yaml").write_text(defaults + entry)
        project.runpytest("--autovi-plots=none", *flags)
        assert [check["verdict"] for check in project.checks()] == ["failed"]


@pytest.mark.parametrize(
    ("setting", "red"),
    [
        ("margin=9", ["night"]),
        ("drift-margin=9", ["change"]),
        ("drift-limits=max_rows=9", ["change", "night"]),
    ],
)
def test_each_comparison_has_settings_of_its_own(project, setting, red):
    p, noise, harm = np.random.default_rng(2).normal(size=(3, 900))
    frame = pd.DataFrame({"y": p + noise, "p": p + harm})
    frame.to_csv(project.path / "d.csv", index=False)
    Baseline.of(from_predictions(frame.y, p)).save(project.path / "b.yaml")
    (project.path / "autovi.yaml").write_text(
        "defaults: {data: d.csv, y: y, prediction: p, limits: {rmse: 9}}\n"
        "checks: {change: {no_worse: b.yaml}, night: {drift: b.yaml, allow: broken input}}"
    )
    project.runpytest("--autovi-plots=none", f"--autovi-{setting}")
    assert [
        c["test"].partition("::")[2] for c in project.checks() if c["verdict"] == "failed"
    ] == red
