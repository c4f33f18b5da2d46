import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner

from pytest_autovi import check
from pytest_autovi.cli import main
from pytest_autovi.web import examples
from tests.simulated import homes


@pytest.fixture
def frame(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = homes(rng, 500, bend=0.8)
    frame["straight"] = 2 * frame.area + 9 * frame.rooms + 8
    frame["right"] = frame.straight - 8 + 8 * ((frame.area - 120) / 46) ** 2
    frame.to_csv("homes.csv", index=False)
    return frame


def autovi(line):
    return CliRunner().invoke(main, line)


def test_a_formula_gives_the_functions_result(frame):
    run = autovi('check homes.csv --formula "price ~ area + rooms + city" --json --alpha 0.02')
    expected = check(smf.ols("price ~ area + rooms + city", frame).fit(), alpha=0.02).to_dict()
    assert run.exit_code == 1
    printed, returned = (
        json.loads(text, parse_float=lambda number: round(float(number), 6))
        for text in (run.stdout, json.dumps(expected))
    )
    assert printed["findings"] == returned["findings"]
    assert printed.keys() == returned.keys()


@pytest.mark.parametrize("features", ["area city", "area,city", "area --features city"])
def test_features_are_the_only_views(frame, features):
    run = autovi(
        f"check homes.csv --y price --prediction right --features {features} --json --alpha 0.001"
    )
    assert (run.exit_code, json.loads(run.stdout)["views"]) == (0, ["fitted", "area", "city"])


@pytest.mark.parametrize(
    "terms",
    [
        "I(rooms == 1) + I(city == 'Oslo')",
        "I(rooms.clip(0, 4)) + Q('city')",
        "C(rooms, Treatment(3)) + I(rooms ** 2):area + C(city)",
    ],
)
def test_a_formula_means_what_it_does_in_python(frame, terms):
    run = autovi(["check", "homes.csv", "--formula", f"price ~ area + {terms}", "--json"])
    expected = check(smf.ols(f"price ~ area + {terms}", frame).fit())
    assert json.loads(run.stdout)["vss"] == pytest.approx(expected.vss, abs=0.02)


def test_residuals_need_no_options_and_the_report_stands_alone(frame):
    examples.single_plot().to_csv("r.csv", index=False)
    assert autovi("check r.csv --report out/r.html").exit_code == 1
    page = Path("out/r.html").read_text()
    assert page.count('src="') == page.count('src="data:image/png') == 4
    assert autovi("check r.csv --report homes.csv/r.html").exit_code == 1


def test_a_baseline_is_not_overwritten_unasked_and_drift_uses_its_features(frame):
    make = "baseline homes.csv --y price --prediction right --features area,city -o b.yaml"
    assert [autovi(make + more).exit_code for more in ("", "", " --force")] == [0, 2, 0]
    assert autovi("drift homes.csv --y price --prediction right --baseline b.yaml").exit_code == 0
    frame.assign(price=frame.price + 20 * (frame.city == "Oslo")).to_parquet("tonight.parquet")
    run = autovi("drift tonight.parquet --y price --prediction right --baseline b.yaml")
    assert run.exit_code == 1
    assert "where city is Oslo" in run.stdout


def test_a_lineup_is_ranked(frame):
    examples.lineup().to_csv("l.csv", index=False)
    run = autovi("lineup l.csv --true 13 --json")
    assert (run.exit_code, json.loads(run.stdout)["p_value"]) == (1, 0.05)
    assert autovi("lineup l.csv").stdout.splitlines()[1].split()[::2] == ["1", "13"]


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("check gone.csv", "There is no file gone.csv"),
        ("check homes.csv", "give a formula, or y and prediction"),
        ('check homes.csv --formula "price ~ aera"', "no column 'aera'. Did you mean 'area'"),
        ('check homes.csv --formula "y ~ x"', "no column 'y'"),
        ('check homes.csv --formula "price ~ (area"', "can't be fitted"),
        ('check homes.csv --formula "price ~ log(rooms - 1)"', "infinite"),
        ('check homes.csv --formula "price ~ log(area - 100)"', "no value in"),
        ('check homes.csv --formula "city ~ area"', "isn't a number"),
        ("check homes.csv --y price", "both y and prediction"),
        ("check homes.csv --alpha five", "alpha must be a number"),
        ("check homes.csv --report homes.csv", "would overwrite homes.csv"),
        ('check homes.csv --formula "price ~ area + incomplete"', "no column 'incomplete'"),
        (
            "baseline homes.csv --y price --prediction right -o homes.csv --force",
            "isn't a baseline",
        ),
        ("drift homes.csv --y price --prediction right --baseline gone.yaml", "no baseline at"),
    ],
)
def test_an_error_exits_with_2_and_names_its_cause(frame, line, why):
    run = autovi(line)
    assert (run.exit_code, run.stdout) == (2, "")
    assert why in run.stderr
    assert "Traceback" not in run.stderr


def test_help_has_examples_and_imports_nothing_heavy():
    code = (
        "import sys; from pytest_autovi.cli import main; main(['check', '--help'], "
        "standalone_mode=False); assert 'numpy' not in sys.modules"
    )
    assert "autovi check homes.csv" in subprocess.check_output(
        [sys.executable, "-c", code], text=True
    )


def test_serve_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "shiny", None)
    assert "pytest-autovi[web]" in autovi("serve").stderr


def test_a_report_replaces_no_input_and_does_not_outlive_a_failed_run(frame):
    columns = "homes.csv --y price --prediction right"
    autovi(f"baseline {columns} -o b.yaml")
    before = Path("b.yaml").read_text()
    assert autovi(f"drift {columns} --baseline b.yaml --report b.yaml").exit_code == 2
    assert Path("b.yaml").read_text() == before
    assert autovi(f"drift {columns} --baseline b.yaml --report r.html").exit_code == 0
    assert autovi(f"drift {columns} --baseline gone.yaml --report r.html").exit_code == 2
    assert not Path("r.html").exists()


@pytest.mark.parametrize("more", [["--against", "other"], ["--json"], []])
def test_a_columns_name_is_never_a_workflow_command(frame, more):
    name = "##[error]x"
    frame.rename(columns={"area": name}).to_csv("odd.csv", index=False)
    run = autovi(
        ["check", "odd.csv", "--y=price", "--prediction=straight", "--features", name, *more]
    )
    assert "[error]x" in run.output
    assert "##[" not in run.output


def test_a_failure_shows_its_fix_unless_that_is_turned_off(frame):
    line = 'check homes.csv --formula "price ~ area + rooms"'
    assert 'smf.ols("price ~ area + rooms + I(area ** 2)", data)' in autovi(line).stdout
    assert "tested fix" not in autovi(line + " --no-fix").stdout


def test_diff_shows_a_loosened_baseline_in_files_and_folders(frame):
    for folder, prediction in (("old", "right"), ("new", "straight")):
        autovi(f"baseline homes.csv --y price --prediction {prediction} -o {folder}/a|b.yaml")
        autovi(f"baseline homes.csv --y price --prediction right -o {folder}/same.yaml")
    old, new = (((frame.price - frame[k]) ** 2).mean() ** 0.5 for k in ("right", "straight"))
    assert f"rmse: {new:.6g}" in Path("new/a|b.yaml").read_text().splitlines()[4]
    folders = autovi("diff old new").stdout
    assert "1 changed, 1 loosened, 1 unchanged" in folders
    assert f"| a&#124;b.yaml | LOOSENED | 500 | RMSE | {old:.4g} | {new:.4g} |" in folders
    assert "tightened" in autovi("diff new/a|b.yaml old/a|b.yaml").stdout
    assert autovi("diff old gone").exit_code == 2


def test_no_worse_and_a_night_without_labels(frame):
    autovi("baseline homes.csv --y price --prediction right --features area,city -o b.yaml")
    assert (
        autovi("no-worse homes.csv --y price --prediction straight --baseline b.yaml").exit_code
        == 1
    )
    frame.drop(columns="price").assign(area=frame.area * 10.76).to_csv("tonight.csv", index=False)
    run = autovi("drift tonight.csv --y price --prediction right --baseline b.yaml --late-labels")
    assert run.exit_code == 1
    assert "errors weren't checked" in run.stdout
    assert "change of unit" in run.stdout


def test_advice_names_the_commands_own_flags(rng, tmp_path):
    x = rng.uniform(0, 1, 400)
    pd.DataFrame({"x": x, "y": x * rng.normal(size=400)}).to_csv(tmp_path / "a.csv", index=False)
    output = (
        CliRunner().invoke(main, ["check", str(tmp_path / "a.csv"), "--formula", "y ~ x"]).output
    )
    assert "--allow heteroskedasticity" in output
    assert "assert_residuals" not in output
