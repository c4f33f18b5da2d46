import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from pytest_autovi import Baseline, CannotCheck, check_drift, check_no_worse, from_predictions
from tests.simulated import scored

VERSION_1 = Path(__file__).with_name("version_1.yaml")


def test_a_version_1_file_opens_whole_and_still_judges(rng, tmp_path):
    baseline = Baseline.load(VERSION_1)
    baseline.save(tmp_path / "again.yaml")
    assert (tmp_path / "again.yaml").read_text() == VERSION_1.read_text()
    assert check_drift(scored(rng, 3000), baseline=baseline)
    assert not check_drift(scored(rng, 3000, lambda X, e: e + 0.5), baseline=baseline)


def test_the_text_is_stable_under_shuffling(rng):
    x, noise = rng.normal(size=(2, 900))
    a, b = (
        Baseline.of(from_predictions((x + noise)[rows], x[rows]))
        for rows in (slice(None), rng.permutation(900))
    )
    assert a.text == b.text


def test_the_file_is_small_and_holds_no_rows(rng, tmp_path):
    n = 700_000
    X = pd.DataFrame(rng.normal(size=(n, 4)), columns=[*"abcd"])
    X["town"] = np.where(np.arange(n) < 19, "Tinyville", "Bigtown")
    X["customer_id"], X["seen"] = rng.permutation(n), pd.Timestamp("2024-01-01")
    Baseline.of(from_predictions(X.a + rng.normal(size=n), X.a, X=X)).save(tmp_path / "b.yaml")
    text = (tmp_path / "b.yaml").read_text()
    assert len(text) < 50_000
    assert "Bigtown" in text
    assert not any(word in text for word in ("Tinyville", "vss", "2024-01"))
    assert "customer_id: identifiers" in text
    assert "seen: one date" in text


def test_awkward_names_survive_the_file(rng, tmp_path):
    x, noise = rng.normal(size=(2, 300))
    fit = from_predictions(
        x + noise,
        x,
        X={"no": rng.choice(["yes", "1e3", "null", "a: {b}\n"], 300), "1.0": np.tanh(noise)},
    )
    Baseline.of(fit).save(tmp_path / "b.yaml")
    assert check_drift(fit, baseline=tmp_path / "b.yaml").outside_share == 0


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda text: text.replace("format_version: 1", "format_version: 9"), "newer.*Upgrade"),
        (lambda text: text[: text.index("- name: region")], "views are missing"),
        (lambda text: text[:-40], "damaged"),
        (lambda text: text.replace("rows: ", "rows: 1"), "doesn't add up"),
        (lambda text: "<<<<<<< HEAD\n" + text, "damaged"),
        (lambda text: "!!python/object/apply:os.getcwd []", "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(tmp_path, damage, why):
    path, text = tmp_path / "b.yaml", damage(VERSION_1.read_text())
    path.write_text(text)
    for use in (Baseline.load, Baseline.load(VERSION_1).save):
        with pytest.raises(CannotCheck, match=why):
            use(path)
    assert path.read_text() == text


def test_a_write_that_fails_leaves_the_old_file(rng, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "b.yaml"
    path.write_text(VERSION_1.read_text())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CannotCheck, match="No space left"):
        Baseline.of(scored(rng, 100)).save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == VERSION_1.read_text()


def test_a_version_1_file_compares_unpaired_and_says_how_to_gain_pairing(rng):
    result = check_no_worse(scored(rng, 3000, lambda X, e: 1.3 * e), baseline=VERSION_1)
    assert (result.passed, result.change.paired) == (False, False)
    assert "Make it again to gain them" in " ".join(result.notes)


def test_a_version_2_file_opens_whole_and_still_pairs(tmp_path):
    path = VERSION_1.with_name("version_2.yaml")
    assert Baseline.load(path).text == path.read_text()
    assert Baseline.load(path).metrics == yaml.safe_load(path.read_text())["metrics"]
    assert check_no_worse(without_randomness(), baseline=path).change.paired
    assert not check_no_worse(without_randomness(worse=1.03), baseline=path)
    assert check_drift(without_randomness(), baseline=path)
    assert not check_drift(without_randomness(2), baseline=path)


def test_a_version_3_file_opens_whole_and_still_pairs_by_its_ids(tmp_path):
    path = VERSION_1.with_name("version_3.yaml")
    result = check_no_worse(without_randomness(worse=1.03), baseline=path, row_id=np.arange(600))
    assert (result.passed, result.segments[0].within) == (False, 0)
    assert not check_drift(without_randomness(2), baseline=path)


def without_randomness(noise=1, worse=1):
    """The rows of version_2.yaml, which no change to numpy's generators can move."""
    k = np.arange(600)
    X = {
        "x": k * 37 % 101,
        "g": np.array([*"abc"])[k % 3],
        "day": pd.to_datetime(k // 60, unit="D"),
    }
    y = X["x"] + noise * (k * 7919 % 211 - 105) / 10
    return from_predictions(y, y - worse * (y - X["x"]), X=X)
