"""NannyML and Evidently beside us, on the same nights, models and incidents."""

import json
import os
import subprocess
import tempfile
import time
import venv
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from benchmarks.common import share, table
from benchmarks.nights import FRESH, TUNED_ON, Replay, incidents_in
from pytest_autovi import check_drift

_PEERS = {
    "nannyml": ["nannyml==0.13.1", "statsmodels<0.15", "pandas<3"],
    "evidently": ["evidently==0.7.23", "pandas<3"],
}
_QUIET = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}
_CONTROL, _REAL, _WITH_INCIDENTS = 30, 15, 2


def _python_of(tool: str, folder: Path) -> Path:
    if not (python := folder / tool / "bin/python").exists():
        venv.create(folder / tool, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *_PEERS[tool]], check=True)
    return python


def _some(nights: list[pd.DataFrame], count: int) -> list[pd.DataFrame]:
    return [nights[k] for k in np.linspace(0, len(nights) - 1, count).astype(int)]


def _cases(replay: Replay, *, is_real: bool) -> Iterator[tuple[str, pd.DataFrame, bool]]:
    """Each night's kind, its rows, and whether its errors are judged as well as its inputs."""
    if is_real:
        yield from (("real", night, False) for night in _some(replay.nights, _REAL))
        return
    yield from (("control", night, True) for night in _some(replay.nights, _CONTROL))
    for night in _some(replay.nights, _WITH_INCIDENTS):
        for _, broken, labels, _ in incidents_in(replay, night, np.random.default_rng(0)):
            yield "incident", broken, labels


def _verdicts(
    replay: Replay, pythons: dict[str, Path], *, is_real: bool
) -> Iterator[tuple[Any, ...]]:
    cases = list(_cases(replay, is_real=is_real))
    for kind, night, labels in cases:
        start = time.process_time()
        is_red = not replay.check(night, labels=labels)
        yield "pytest-autovi", kind, is_red, time.process_time() - start
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        folder, script = Path(name), Path(__file__).with_name("run_peer.py")
        replay.usual.sort_values("period").to_csv(folder / "usual.csv", index=False)
        nights = pd.concat(night.assign(period=k) for k, (_, night, _) in enumerate(cases))
        nights.to_csv(folder / "nights.csv", index=False)

        def run(tool: str) -> Any:
            subprocess.run(
                [pythons[tool], script, tool, folder], env=os.environ | _QUIET, check=True
            )
            return json.loads((folder / f"{tool}.json").read_text())

        for tool, found in zip(pythons, pool.map(run, pythons), strict=True):
            for (kind, _, labels), (errors, inputs, seconds) in zip(cases, found, strict=True):
                yield tool, kind, inputs or (labels and errors), seconds


def _with_a_years_history(replay: Replay) -> float:
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for k, day in enumerate(pd.date_range("2025", periods=395)):
            night, start = replay.nights[k % len(replay.nights)], time.process_time()
            history = Path(folder, "history.json")
            check_drift(
                replay.fit(night), baseline=replay.baseline, history=history, label=day.date()
            )
            seconds.append(time.process_time() - start)
    return float(np.median(seconds[365:]))


@click.command()
@click.argument("environments", type=click.Path(path_type=Path))
def main(environments: Path) -> None:
    """ENVIRONMENTS is a folder in which each peer's virtual environment is made, or found."""
    pythons = {tool: _python_of(tool, environments) for tool in _PEERS}
    rows = [
        (name, *row)
        for name, series in (TUNED_ON | FRESH).items()
        for deal in (0, None)
        for row in _verdicts(Replay(series(), deal), pythons, is_real=deal is None)
    ]
    found = pd.DataFrame(rows, columns=["series", "tool", "kind", "red", "seconds"])

    def row(tool: str, own: pd.DataFrame) -> tuple[str, ...]:
        control = own[own.kind == "control"]
        times = (control[control.series == "flights"].seconds.median(), control.seconds.median())
        kinds = (share(own[own.kind == kind].red) for kind in ("control", "real", "incident"))
        return tool, *kinds, *(f"{1000 * seconds:,.1f}" for seconds in times)

    head = ("", "control nights red", "real nights red, inputs only", "incidents red")
    head += ("ms, a night of flights", "ms, any night")
    table("Beside the peers", head, (row(*each) for each in found.groupby("tool", sort=False)))
    seconds = _with_a_years_history(Replay(TUNED_ON["flights"](), 0))
    print(f"\nWith a year's history, our night of flights takes {1000 * seconds:.1f} ms.")


if __name__ == "__main__":
    main()
