"""The max-T test (Westfall and Young, 1993): does the real plot stand out, in any way at all?

Each statistic is put on the scale of its own nulls, so that one whose nulls run high can't swamp
the others. A plot's standing is then its highest statistic, less the log of its weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.lineup.lineup import LINEUP, Lineup
from pytest_autovi.lineup.stages import require_enough, stages
from pytest_autovi.options import Options

# A statistic that is -log p has about this SD under the null. A wider spread among the nulls
# counts against this many plots' worth of that, since twenty would estimate it too roughly.
_USUAL_SD, _PRIOR_PLOTS = 1.4, 30

# Half a lineup settles most passes: a plot whose p is 0.05 is reached by 3 nulls of 9 once in 120.
_GLANCE_P, _GLANCE_ALPHA = 0.35, 0.05


@dataclass(frozen=True)
class Outcome:
    p_value: float
    alpha: float
    scores: Floats  # (statistics, plots): of the real plot, then of the nulls behind p
    centre: Floats  # (statistics, 1): a score of this stands at 0
    scale: Floats

    @property
    def standings(self) -> Floats:
        return np.asarray((self.scores - self.centre) / self.scale)

    @property
    def significant(self) -> list[int]:
        """The statistics by which the real plot stands out, the clearest first."""
        real, to_beat = self.standings[:, 0], self.to_beat
        return [k for k in np.argsort(-real).tolist() if real[k] >= to_beat]

    @property
    def to_beat(self) -> float:
        """The standing that the real plot had to pass."""
        nulls = np.sort(self.standings[:, 1:].max(axis=0))
        return float(nulls[-max(int(self.alpha * (len(nulls) + 1) + 1e-9), 1)])


def max_t(lineups: Sequence[Lineup], options: Options, available: int | None = None) -> Outcome:
    """`available` is how many nulls exist, for a model that brings a fixed number.

    The scale comes from all plots alike, or else from pilot nulls that are not used again. Either
    way the real plot and its nulls stay exchangeable, so p is valid whatever the statistics are.
    """
    alpha = options.alpha
    require_enough(alpha, options.null_draws, available)
    log_weights = np.log([weight for lineup in lineups for weight in lineup.weights])[:, None]

    def more(count: int) -> Floats:
        parts = [lineup.scores(count) for lineup in lineups]
        return np.concatenate(parts) if parts[1:] else parts[0]

    def calibrated(scores: Floats) -> tuple[Floats, Floats]:
        centre = scores.mean(axis=1, keepdims=True)
        squares = np.square(scores - centre).sum(axis=1, keepdims=True) / _USUAL_SD**2
        scale = np.sqrt(np.maximum((_PRIOR_PLOTS + squares) / (_PRIOR_PLOTS + scores.shape[1]), 1))
        return centre - scale * log_weights, scale

    def reaching(scores: Floats, centre: Floats, scale: Floats) -> int:
        best = ((scores - centre) / scale).max(axis=0)
        return int(np.count_nonzero(best[1:] >= best[0]))

    def at_once(scores: Floats) -> Outcome:
        centre, scale = calibrated(scores)
        p_value = (1 + reaching(scores, centre, scale)) / scores.shape[1]
        return Outcome(p_value, alpha, scores, centre, scale)

    if options.null_draws is not None:
        return at_once(more(1 + options.null_draws))
    plan = stages(alpha)
    size = 1 + min(LINEUP - 1, available or LINEUP)
    if size == LINEUP and alpha <= _GLANCE_ALPHA and lineups[0].is_costly:
        glance = at_once(more(LINEUP // 2))
        if glance.p_value >= _GLANCE_P:
            return glance
        pilot = at_once(np.hstack([glance.scores, more(LINEUP // 2)]))
    else:
        pilot = at_once(more(size))
    if pilot.p_value * LINEUP > plan[0].undecided.stop + 0.5:
        return pilot  # stopping early for a pass can't raise the false alarms
    if available is not None:
        rest = min(available, plan[-1].draws) + 1 - pilot.scores.shape[1]
        return at_once(np.hstack([pilot.scores, more(rest)])) if rest else pilot

    centre, scale = calibrated(pilot.scores[:, 1:])
    scores = pilot.scores[:, :1]
    for stage in plan:
        scores = np.hstack([scores, more(1 + stage.draws - scores.shape[1])])
        if (count := reaching(scores, centre, scale)) not in stage.undecided:
            break
    return Outcome(stage.p_value(count), alpha, scores, centre, scale)
