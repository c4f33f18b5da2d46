"""The lineup itself: does the real plot stand out, in any view, from its nulls?"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.lineup.stages import stages
from pytest_autovi.options import Options
from pytest_autovi.vision.network import Network, network

LINEUP = 20  # plots in a lineup, the real one included
_NULL_FEATURES = 100  # how many nulls keep their features, for plot_features

# A null's score passes a high threshold e times less often for each this much that it is raised.
_TAIL_SCALE = 0.26


def score_of_surprise(surprise: Floats | float) -> Floats:
    """The score of a fault that is measured apart from the plot.

    It is marked down until chance all but never reaches a threshold, and so takes no power from
    the network.
    """
    return np.asarray(np.log1p(np.maximum(surprise - 2, 0)))


@dataclass(frozen=True)
class Plots:
    """Some plots, as rasters, in every view."""

    rasters: list[Floats]  # for each view: (plots, COLUMNS, CHANNELS)
    at_least: Floats  # a floor under each plot's score: (plots,) or (views, plots)

    def read(self, network: Network, real: "Plots | None" = None) -> tuple[Floats, Floats]:
        """Scores (views, plots) and features (views, plots, features), with any `real` plot first.

        It rides along because the network takes twenty plots as fast as one.
        """
        parts = [real, self] if real else [self]
        views = len(self.rasters)
        stack = [part.rasters[view] for view in range(views) for part in parts]
        vss, features = network.read(np.concatenate(stack) if stack[1:] else stack[0])
        vss = vss.reshape(views, -1)
        np.maximum(vss[:, len(parts) - 1 :], self.at_least, out=vss[:, len(parts) - 1 :])
        if real:
            np.maximum(vss[:, :1], real.at_least, out=vss[:, :1])
        return vss, features.reshape(*vss.shape, -1)


@dataclass(frozen=True)
class Contest:
    p_value: float
    observed: Floats  # (views,)
    null_vss: Floats  # (views, draws)
    features: Floats  # (views, plots, features): of the real plot, then of the first nulls
    thresholds: Floats  # the score that each view must beat

    @property
    def margins(self) -> Floats:
        return np.asarray(self.observed - self.thresholds)


def run(
    real: Plots,
    draw: Callable[[int], Plots],
    options: Options,
    *,
    at_once: int,
    available: int | None = None,
) -> Contest:
    """`draw(count)` gives that many more nulls, `at_once` at most.

    A plot's standing is its best view, and every null goes through every view, so one p-value
    covers them all. The first view gets about a third of alpha, however many others there are.
    """
    views, reader = len(real.rasters), network(options.vss_model)
    handicaps = np.full((views, 1), _TAIL_SCALE * math.log(max((views - 1) / 2, 1)), np.float32)
    handicaps[0] = 0
    scores, features = [], []
    drawn = 0
    for stage in stages(options.alpha, options.null_draws, available):
        while drawn < stage.draws:
            room = at_once if drawn else max(at_once - 1, 1)  # the real plot takes one place
            count = min(room, stage.draws - drawn)
            vss, seen = draw(count).read(reader, None if drawn else real)
            scores.append(vss)
            if drawn < _NULL_FEATURES:
                features.append(seen[:, : _NULL_FEATURES - drawn])
            drawn += count
        scores = [np.concatenate(scores, axis=1)]
        standings = (scores[0] - handicaps).max(axis=0)
        reached = int(np.count_nonzero(standings[1:] >= standings[0]))
        if reached not in stage.undecided:
            break
    to_beat = np.sort(standings[1:])[-max(int(options.alpha * (drawn + 1) + 1e-9), 1)]
    return Contest(
        stage.p_value(reached),
        scores[0][:, 0],
        scores[0][:, 1:],
        np.concatenate(features, axis=1),
        to_beat + handicaps[:, 0],
    )
