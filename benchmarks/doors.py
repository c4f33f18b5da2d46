"""Time whole processes: pytest with the plugin, the command, and the page."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from benchmarks.common import table

_SUITE = """
import numpy as np, pytest, statsmodels.api as sm

@pytest.mark.parametrize("seed", range(200))
def test_model(assert_residuals_ok, seed):
    rng = np.random.default_rng(seed)
    X = sm.add_constant(rng.normal(size=(300, 3)))
    assert_residuals_ok(sm.OLS(X.sum(axis=1) + rng.normal(size=300), X).fit(), alpha=0.001)

def test_failing(assert_residuals_ok):
    rng = np.random.default_rng(0)
    X = sm.add_constant(rng.normal(size=(300, 3)))
    assert_residuals_ok(sm.OLS(X[:, 1] ** 2 + rng.normal(size=300), X).fit())
"""

# A child's peak memory starts from its parent's, so a small parent runs the command.
_MEASURED = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss)
"""


def _run(folder: Path, command: str, runs: int = 3) -> tuple[str, str]:
    """Median seconds, and peak megabytes."""
    program, *arguments = command.split()
    line = [sys.executable, "-c", _MEASURED, Path(sys.executable).with_name(program), *arguments]
    env = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    measured = [subprocess.check_output(line, cwd=folder, env=env).split() for _ in range(runs)]
    codes, seconds, kilobytes = np.array(measured, float).T
    if codes.max() > 1:
        raise RuntimeError(f"{command} ended with {codes.max()}")
    return f"{np.median(seconds):.3f}", f"{kilobytes.max() / 1000:,.0f}"


def _overhead(folder: Path, pairs: int = 15) -> float:
    """Runs alternate, since the machine's speed wanders by more than the difference."""
    commands = "pytest test_other.py -p no:autovi", "pytest test_other.py"
    seconds = [[float(_run(folder, command, 1)[0]) for command in commands] for _ in range(pairs)]
    return float(np.median(np.diff(seconds)))


def _scored(rng: np.random.Generator, n: int) -> pd.DataFrame:
    age, region = rng.uniform(18, 80, n), rng.choice(["north", "south", "east", "west"], n)
    return pd.DataFrame(
        {"age": age, "region": region, "p": age / 10, "y": age / 10 + rng.normal(size=n)}
    )


def _rows(folder: Path) -> Iterator[tuple[str, ...]]:
    rng = np.random.default_rng(0)
    (folder / "test_other.py").write_text("def test_other(): assert True\n")
    (folder / "test_suite.py").write_text(_SUITE)
    _scored(rng, 1000).to_csv(folder / "small.csv", index=False)
    _scored(rng, 1000).to_excel(folder / "small.xlsx", index=False)
    _scored(rng, 1_000_000).to_csv(folder / "large.csv", index=False)
    part = pa.Table.from_pandas(_scored(rng, 1_000_000))
    with ParquetWriter(folder / "huge.parquet", part.schema) as writer:
        for _ in range(50):
            writer.write_table(part)

    yield "what the plugin adds to an unrelated pytest run", f"{_overhead(folder):.3f}", ""
    columns = "--y y --prediction p --features age,region"
    reports = "--junitxml j.xml --html r.html"
    for label, command, runs in [
        ("a pytest run of one check", "pytest test_suite.py::test_model[0]", 5),
        ("the same, failing", "pytest test_suite.py::test_failing", 5),
        ("200 checks", "pytest test_suite.py::test_model", 3),
        ("200 checks, 2 xdist workers", "pytest test_suite.py::test_model -n 2", 1),
        (
            "200 checks with JUnit and HTML reports",
            f"pytest test_suite.py::test_model {reports}",
            1,
        ),
        ("`autovi --help`", "autovi --help", 9),
        ("`autovi check`, 1,000 predictions", f"autovi check small.csv {columns}", 5),
        ("the same, with `--report`", f"autovi check small.csv {columns} --report r.html", 3),
        (
            "`autovi check --formula`, 1,000 rows",
            "autovi check small.csv --formula y~age+region",
            3,
        ),
        (
            "the same, with `--focus`",
            "autovi check small.csv --formula y~age+region --focus age",
            3,
        ),
        ("`autovi check`, 1,000 rows of Excel", f"autovi check small.xlsx {columns}", 3),
        ("`autovi check`, a million predictions in CSV", f"autovi check large.csv {columns}", 3),
        (
            "`autovi baseline`, 50 million rows of Parquet",
            f"autovi baseline huge.parquet {columns} -o b.yaml",
            1,
        ),
        (
            "`autovi drift`, the same file",
            f"autovi drift huge.parquet {columns} --baseline b.yaml",
            1,
        ),
        (
            "`autovi drift`, 1,000 rows, with a history",
            f"autovi drift small.csv {columns} --baseline b.yaml --history h.json",
            3,
        ),
        (
            "`autovi no-worse`, 1,000 rows",
            f"autovi no-worse small.csv {columns} --baseline b.yaml",
            3,
        ),
        ("`autovi diff`", "autovi diff b.yaml b.yaml", 3),
    ]:
        yield label, *_run(folder, command, runs)
    yield "the page, 1,000 rows, from Run to results", f"{_page(folder / 'small.csv'):.3f}", ""


def _page(file: Path) -> float:
    from tests.browser import chromium, serving

    with serving() as address, chromium() as browser:
        page = browser.new_page()
        page.goto(address)
        page.wait_for_selector("text=No data yet")
        page.set_input_files("#file", file)
        page.wait_for_selector("text=1,000 rows")
        page.select_option("#fitted", "p")
        page.wait_for_selector("#features input:checked")
        start = time.perf_counter()
        page.click("#run")
        page.wait_for_selector(".halves img")
        return time.perf_counter() - start


def report() -> None:
    with tempfile.TemporaryDirectory() as folder:
        table("Whole processes, from a cold start", ("", "seconds", "peak MB"), _rows(Path(folder)))
