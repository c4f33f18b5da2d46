"""The lineup itself: does the real plot stand out, in any view, from its nulls?"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.lineup.stages import stages
from pytest_autovi.options import Options
from pytest_autovi.vision.network import Network

LINEUP = 20  # plots in a lineup, the real one included
_NULL_FEATURES = 100  # how many nulls keep their features, for plot_features

# Private, so that the nulls can't repeat the stream that made a user's data.
_STREAM = 0x6175746F7669

# A null's score passes a high threshold e times less often for each this much that it is raised.
_TAIL_SCALE = 0.26


def stream(seed: int, purpose: int = 0) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(_STREAM, purpose)))


def score_of_surprise(surprise: Floats | float) -> Floats:
    """The score of a fault that is measured apart from the plot.

    It is marked down until chance all but never reaches a threshold, and so takes no power from
    the network.
    """
    return np.asarray(np.log1p(np.maximum(surprise - 2, 0)))


@dataclass(frozen=True)
class Scores:
    """The network's reading of some plots in every view."""

    vss: Floats  # (views, plots)
    features: Floats  # (views, plots, features)

    @classmethod
    def of(
        cls, rasters: list[Floats], network: Network, at_least: Floats | float = 0.0
    ) -> "Scores":
        vss, features = network.read(rasters[0] if len(rasters) == 1 else np.concatenate(rasters))
        shape = len(rasters), len(rasters[0])
        return cls(np.maximum(vss.reshape(shape), at_least), features.reshape(*shape, -1))


@dataclass(frozen=True)
class Contest:
    p_value: float
    observed: Scores
    null_vss: Floats  # (views, draws)
    null_features: Floats  # (views, the first few draws, features)
    thresholds: Floats  # the score that each view must beat

    def features(self, view: int) -> Floats:
        """Of the real plot, then of the first nulls."""
        return np.concatenate([self.observed.features[view], self.null_features[view]])

    @property
    def margins(self) -> Floats:
        return np.asarray(self.observed.vss[:, 0] - self.thresholds)


def run(
    observed: Scores,
    draw: Callable[[int], Scores],
    options: Options,
    *,
    at_once: int,
    available: int | None = None,
) -> Contest:
    """`draw(count)` scores that many more nulls, `at_once` at most.

    A plot's standing is its best view, and every null goes through every view, so one p-value
    covers them all. The first view gets about a third of alpha, however many others there are.
    """
    views = len(observed.vss)
    handicaps = np.full(views, _TAIL_SCALE * math.log(max((views - 1) / 2, 1)), np.float32)
    handicaps[0] = 0
    standing = (observed.vss[:, 0] - handicaps).max()
    scores, features, standings = [], [], []
    drawn = reached = 0
    for stage in stages(options.alpha, options.null_draws, available):
        while drawn < stage.draws:
            nulls = draw(min(at_once, stage.draws - drawn))
            if drawn < _NULL_FEATURES:
                features.append(nulls.features[:, : _NULL_FEATURES - drawn])
            scores.append(nulls.vss)
            standings.append((nulls.vss - handicaps[:, None]).max(axis=0))
            drawn += len(standings[-1])
            reached += int((standings[-1] >= standing).sum())
        if reached not in stage.undecided:
            break
    ranked = np.sort(np.concatenate(standings))
    to_beat = ranked[-max(int(options.alpha * (drawn + 1) + 1e-9), 1)]
    return Contest(
        stage.p_value(reached),
        observed,
        np.concatenate(scores, axis=1),
        np.concatenate(features, axis=1),
        to_beat + handicaps,
    )
