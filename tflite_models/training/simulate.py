"""Turn scenarios into a training set, with the package's own rasteriser."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pytest_autovi.arrays import Floats, Ints, Mask
from pytest_autovi.views.bins import BINS, numeric_bins
from pytest_autovi.vision.plots import Shown, draw
from pytest_autovi.vision.raster import CHANNELS, PEAK, REFERENCE_ROWS, Binning, damped_signal
from tflite_models.training import paper, wide
from tflite_models.training.scenario import PLOTS_PER_SCENARIO, Scenario

STEP = PEAK / 127  # rasters are kept as int8, on the grid of the network's input
PAPER_SHARE = 0.3
_SIZE_BANDS = [20, 40, 75, 150, 300, 600, 1500]
GROUPS = len(Shown) * len(wide.FITTINGS) * (len(_SIZE_BANDS) + 1)
_SCENARIOS_PER_JOB = 10_000


@dataclass(frozen=True)
class Plots:
    rasters: Ints  # (plots, BINS, CHANNELS) in steps of STEP
    damped: Floats
    d: Floats
    from_paper: Mask
    group: Ints  # plots of a group have much the same null scores


def _rasters(scenario: Scenario) -> Floats:
    axes = np.atleast_2d(scenario.x)
    thinning = max(1.0, scenario.resid.shape[1] / REFERENCE_ROWS)
    return np.concatenate(
        [
            next(draw(plots, [Binning.of(numeric_bins(x))], scenario.shown, thinning))[0]
            for x, plots in zip(axes, np.split(scenario.resid, len(axes)), strict=True)
        ]
    )


def _group(scenario: Scenario) -> int:
    kind = [*Shown].index(scenario.shown) * len(wide.FITTINGS) + scenario.fitting
    band = int(np.searchsorted(_SIZE_BANDS, scenario.resid.shape[1]))
    return kind * (len(_SIZE_BANDS) + 1) + band


def _job(seed: np.random.SeedSequence) -> Plots:
    rng = np.random.default_rng(seed)
    papers = int(PAPER_SHARE * _SCENARIOS_PER_JOB)
    shape = (_SCENARIOS_PER_JOB, PLOTS_PER_SCENARIO)
    rasters = np.empty((*shape, BINS, CHANNELS), np.int8)
    damped, d, group = (
        np.empty(shape, np.float32),
        np.empty(shape, np.float32),
        np.empty(shape, int),
    )
    streams = islice(paper.scenarios(rng), papers), wide.scenarios(rng)
    with threadpool_limits(1):
        scenarios = (scenario for stream in streams for scenario in stream)
        for i, scenario in enumerate(islice(scenarios, _SCENARIOS_PER_JOB)):
            drawn = _rasters(scenario)
            rasters[i], damped[i] = np.rint(drawn / STEP), damped_signal(drawn)
            d[i], group[i] = scenario.d, _group(scenario)
    from_paper = np.arange(d.size) < papers * PLOTS_PER_SCENARIO
    return Plots(
        rasters.reshape(-1, BINS, CHANNELS), damped.ravel(), d.ravel(), from_paper, group.ravel()
    )


def simulate(plots: int, seed: int, workers: int | None = None) -> Plots:
    """About `plots` plots. The result depends on the seed, not on the number of cores."""
    per_job = _SCENARIOS_PER_JOB * PLOTS_PER_SCENARIO
    seeds = np.random.SeedSequence(seed).spawn(-(-plots // per_job))
    whole: dict[str, Any] = {}
    with ProcessPoolExecutor(workers) as pool:
        for k, part in enumerate(pool.map(_job, seeds)):
            for name, values in vars(part).items():  # in place, or they would be held twice
                if not k:
                    whole[name] = np.empty((len(seeds) * per_job, *values.shape[1:]), values.dtype)
                whole[name][k * per_job : (k + 1) * per_job] = values
    return Plots(**whole)
