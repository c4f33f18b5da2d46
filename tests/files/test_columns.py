"""Predictions of several columns, from the command and from gate files."""

import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import softmax

from pytest_autovi.cli import main
from tests.fits.test_columns import CLASSES, Animals, Forecast, Outputs, Z


def intervals(rng):
    made = Forecast(rng)
    return [pd.concat([made.X, made.y, made.bounds(half)], axis=1) for half in (Z, 3 * Z)]


def classes(rng):
    made = Animals(rng)
    chances = (pd.DataFrame(softmax(k * made.scores, axis=1), columns=CLASSES) for k in (1, 3))
    return [pd.concat([made.X.assign(kind=made.y), each], axis=1) for each in chances]


def outputs(rng):
    made = Outputs(rng)
    return [pd.concat([made.X, made.y, (made.means + k).add_prefix("p_")], axis=1) for k in (0, 1)]


CASES = [
    (intervals, "sales", "low,high", {"interval": "0.8"}),
    (intervals, "sales", "low,high", {"quantile": "0.1,0.9"}),
    (classes, "kind", "cat,dog,fox", {"family": "multinomial"}),
    (outputs, "revenue,share", "p_revenue,p_share", {}),
]


@pytest.mark.parametrize(("make", "y", "prediction", "more"), CASES)
def test_the_command_runs_all_three_checks(rng, tmp_path, monkeypatch, make, y, prediction, more):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip(("good", "bad"), make(rng), strict=True):
        frame.to_csv(f"{name}.csv", index=False)

    def code(line):
        return CliRunner().invoke(main, f"{line} --y {y} --prediction {prediction}").exit_code

    kind = " ".join(f"--{key} {value}" for key, value in more.items())
    assert code(f"baseline good.csv --features x,shop {kind} -o b.yaml") == 0
    # The baseline says what kind of columns they are.
    for line in (
        f"check --alpha 0.002 {kind}",
        "no-worse --baseline b.yaml",
        "drift --baseline b.yaml",
    ):
        assert (code(f"{line} good.csv"), code(f"{line} bad.csv")) == (0, 1)


def test_a_gate_file_takes_lists(rng, pytester):
    good, bad = intervals(rng)
    good.to_csv(pytester.path / "scored.csv", index=False)
    pytester.makefile(
        ".yaml",
        autovi="checks:\n  sales: {data: scored.csv, y: sales, prediction: [low, high], "
        "quantile: [0.1, 0.9], no_worse: b.yaml}",
    )
    pytester.runpytest("--autovi-update").assert_outcomes(passed=1)
    bad.to_csv(pytester.path / "scored.csv", index=False)
    pytester.runpytest().stdout.fnmatch_lines(["*pinball loss grew*"])


def test_a_name_with_a_comma_is_still_one_column(rng, tmp_path):
    frame = pd.DataFrame({"y": rng.normal(size=100), "price, USD": 5 + rng.normal(size=100)})
    frame.to_csv(tmp_path / "a.csv", index=False)
    line = ["check", str(tmp_path / "a.csv"), "--y", "y", "--prediction", "price, USD"]
    assert CliRunner().invoke(main, line).exit_code == 1
