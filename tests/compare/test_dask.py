import os
import threading
import time

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

from pytest_autovi import Baseline, check_drift, check_no_worse, from_predictions
from pytest_autovi.cli import main


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(3), 120_000
    frame = pd.DataFrame({"x": rng.normal(size=n), "g": np.sort(rng.choice([*"abcde"], n))})
    frame["y"] = frame.x + rng.normal(size=n)
    return frame.assign(old=frame.x, new=frame.x + 0.9 * (frame.g == "d"))


def fit(frame, predicted):
    return from_predictions(frame.y, frame[predicted], X=frame[["x", "g"]])


def verdict(result):
    return (
        result.passed,
        pytest.approx(result.p_value),
        result.n,
        [f.description for f in result.findings],
    )


@pytest.mark.parametrize("partitions", [1, 11])
def test_the_verdict_is_that_of_one_frame_whatever_the_partitions(client, frame, partitions):
    lazy, baseline = dd.from_pandas(frame, npartitions=partitions), Baseline.of(fit(frame, "old"))
    assert Baseline.of(fit(lazy, "old")) == baseline
    for compare in (check_drift, check_no_worse):
        whole = compare(fit(frame, "new"), baseline=baseline)
        assert not whole.passed
        assert verdict(compare(fit(lazy, "new"), baseline=baseline)) == verdict(whole)


def test_rows_stay_on_the_workers_and_a_killed_one_changes_nothing(client, frame, tmp_path):
    here, baseline = os.getpid(), Baseline.of(fit(frame, "old"))

    def read(part):
        assert os.getpid() != here
        try:
            (tmp_path / "killed").touch(exist_ok=False)
        except FileExistsError:
            return part
        threading.Timer(0.01, os._exit, [1]).start()
        time.sleep(30)
        return part

    lazy = dd.from_pandas(frame, npartitions=6)
    result = check_drift(fit(lazy.map_partitions(read, meta=lazy._meta), "new"), baseline=baseline)
    assert (tmp_path / "killed").exists()
    assert verdict(result) == verdict(check_drift(fit(frame, "new"), baseline=baseline))
    assert not len(result.plot_data.plot.x)


def test_the_command_reads_a_folder_or_a_glob_here_or_on_a_scheduler(
    client, frame, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    frame.to_parquet("by_level", partition_cols=["g"])
    dd.from_pandas(frame, npartitions=3).to_parquet("parts", write_index=False)
    remote = f"--scheduler {client.scheduler.address}"
    made = CliRunner().invoke(
        main, f"baseline parts --y y --prediction old --features x,g -o b.yaml {remote}"
    )
    assert made.exit_code == 0
    assert Baseline.load("b.yaml") == Baseline.of(fit(frame, "old"))
    expected = check_drift(fit(frame, "new"), baseline="b.yaml").findings[0].description
    for data in ("parts", "parts/*.parquet", "by_level", f"by_level {remote}"):
        run = CliRunner().invoke(main, f"drift {data} --y y --prediction new --baseline b.yaml")
        assert run.exit_code == 1
        assert expected in run.stdout
