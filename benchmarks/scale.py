"""A hundred million rows of Parquet: streamed here, and on one and two Dask workers."""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import dask
import numpy as np
import pandas as pd
from distributed import LocalCluster

from benchmarks.common import table
from pytest_autovi import Baseline, check_drift
from pytest_autovi.files.models import batches
from pytest_autovi.files.source import Source

_FILES, _ROWS_PER_FILE = 50, 2_000_000
_FEATURES = ("a", "b", "c", "region")
_TRIM_SETTING = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"
# Workers, and whether they trim. Streaming goes last, so that the peak is still only the client's.
# Trimming comes after its absence, since Dask leaves it on in this process's environment.
_SETUPS = ((1, False), (2, False), (1, True), (2, True), (0, True))


def _write(folder: Path) -> None:
    for k in range(_FILES):
        rng = np.random.default_rng(k)
        frame = pd.DataFrame(
            rng.standard_normal((_ROWS_PER_FILE, 4), np.float32), columns=[*"abce"]
        )
        frame["region"] = pd.Categorical.from_codes(rng.integers(0, 4, len(frame)), [*"NESW"])
        frame["p"] = frame.a + frame.b
        frame.assign(y=frame.p + frame.pop("e")).to_parquet(folder / f"{k:02}.parquet")


def _rows(folder: Path) -> Iterator[tuple[str, ...]]:
    for workers, trims in _SETUPS:
        with ExitStack() as stack:
            address = None
            if not trims:
                stack.enter_context(dask.config.set({_TRIM_SETTING: None}))
            if workers:
                cluster = LocalCluster(
                    n_workers=workers, threads_per_worker=1, dashboard_address=None
                )
                address = stack.enter_context(cluster).scheduler_address
            source = Source(folder, y="y", prediction="p", features=_FEATURES, scheduler=address)
            rows = stack.enter_context(batches(source))
            start = time.perf_counter()
            baseline = Baseline.of(rows)
            middle = time.perf_counter()
            result = check_drift(rows, baseline=baseline)
            seconds = middle - start, time.perf_counter() - middle
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        how = f"{workers} Dask worker{'s' * (workers > 1)}" if workers else "streamed, no Dask"
        how += "" if trims else ", without trimming"
        yield how, f"{result.n:,}", *(f"{s:.1f}" for s in seconds), f"{peak:,.0f}"


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder))
        head = ("", "rows", "`Baseline.of`, s", "`check_drift`, s", "this process's peak MB")
        table("Past one machine (4 features)", head, _rows(Path(folder)))
