"""`autovi diff` sees every way in which a baseline asks less."""

import numpy as np
import pytest
from click.testing import CliRunner

from pytest_autovi import Baseline
from pytest_autovi.cli import main
from tests.compare.test_nights import fit, month  # noqa: F401  (a fixture)


def scaled(frame, factor):
    return frame.assign(p=frame.y - (frame.y - frame.p) * factor)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda f: scaled(f, 1.05), "+5.0%"),
        (lambda f: scaled(f, np.where(f.shop == "c", 1.4, 0.8)), "where shop is c"),
        (lambda f: f[(f.y - f.p).abs() < 2], "other rows"),
        (lambda f: f.drop(columns="shop"), "views dropped: shop"),
        (lambda f: f.drop(columns="date"), "periods are gone"),
        (lambda f: scaled(f, np.where(f.weekday < 3, 0.2, 1)), "periods vary far more"),
        (lambda f: f.assign(temp=f.temp.mask(f.weekday == 0)), "missing is judged less strictly"),
        (lambda f: f.assign(temp=f.temp * (1 + f.weekday)), "range is judged less strictly"),
        (lambda f: f.assign(p=f.p.mask(f.index % 30 == 0)), "may lack a prediction"),
        (lambda f: f.assign(p=f.p.mask(f.index == 0, 1e6)), "more wild rows"),
    ],
)
def test_a_baseline_that_asks_less_fails(month, tmp_path, change, words):  # noqa: F811
    for side, frame in (("old", month), ("new", change(month))):
        Baseline.of(fit(frame)).save(tmp_path / side / ".ci/model.baseline")
    line = ["diff", str(tmp_path / "old"), str(tmp_path / "new")]
    shown, gated = (CliRunner().invoke(main, line + more) for more in ([], ["--fail-on-loosened"]))
    assert (shown.exit_code, gated.exit_code) == (0, 1)
    assert "1 loosened" in shown.stdout
    assert words in shown.stdout


def test_a_tightened_baseline_passes_and_a_removed_one_fails(month, tmp_path):  # noqa: F811
    for side, frame in (("old", month), ("new", scaled(month, 0.9))):
        Baseline.of(fit(frame)).save(tmp_path / side / "b.yaml")
    line = ["diff", str(tmp_path / "old"), str(tmp_path / "new"), "--fail-on-loosened"]
    assert CliRunner().invoke(main, line).exit_code == 0
    (tmp_path / "new/b.yaml").unlink()
    assert CliRunner().invoke(main, line).exit_code == 1


def test_other_ids_for_the_same_rows_fail(month, tmp_path):  # noqa: F811
    for side, offset in (("old", 0), ("new", 10_000)):
        Baseline.of(fit(month), row_id=month.index + offset).save(tmp_path / f"{side}.yaml")
    line = ["diff", str(tmp_path / "old.yaml"), str(tmp_path / "new.yaml"), "--fail-on-loosened"]
    assert "have other ids" in CliRunner().invoke(main, line).stdout
