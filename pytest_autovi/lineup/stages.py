"""Sequential null draws, with an exact p-value.

Nulls are drawn in stages, and drawing stops once the count of nulls that reach the observed score
settles the verdict. Outcomes are ranked from the earliest failure to the earliest pass, and p is
the chance that a correct model's outcome ranks at least as low. That chance is known exactly,
because a correct model's plot is exchangeable with its nulls, so the count is beta-binomial.
With a single stage it is the usual (1 + count) / (1 + draws).
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, betaln

from pytest_autovi.arrays import Floats
from pytest_autovi.errors import CannotCheck

# Stop when a p-value of exactly alpha would give a count this lopsided less often than this.
_DOUBT = 0.01

# Draws, plus one, at which to look. They go on in steps of ten.
_LOOKS = (20, 40, 100, 200, 500, 1000)


@dataclass(frozen=True)
class Stage:
    draws: int
    undecided: range  # counts at which drawing goes on
    p_values: Floats  # by count; longer counts are far past alpha

    def p_value(self, count: int) -> float:
        plain = (1 + count) / (1 + self.draws)
        if count >= len(self.p_values):
            return max(plain, float(self.p_values.max(initial=0)))
        return min(float(f"{self.p_values[count]:.9g}"), 1.0)


def require_enough(alpha: float, null_draws: int | None, available: int | None) -> None:
    """`available` is how many nulls exist, for a model that brings a fixed number."""
    needed = math.ceil(1 / alpha - 1 - 1e-9)
    if available is not None and available < max(needed, null_draws or 0):
        asked = f"null_draws={null_draws}" if available >= needed else f"alpha={alpha:g}"
        raise CannotCheck(
            f"{asked} needs at least {max(needed, null_draws or 0):,} null draws, but the model "
            f"brings {available:,}. Simulate more of them."
        )
    if null_draws is not None and null_draws < needed:
        raise CannotCheck(
            f"With null_draws={null_draws}, p can't go below {1 / (null_draws + 1):.3g}, so a "
            f"check at alpha={alpha:g} could never fail. Use {needed:,} or more, or leave "
            "null_draws out."
        )


@lru_cache(maxsize=64)
def stages(alpha: float) -> tuple[Stage, ...]:
    # Enough that about a hundred nulls lie past the threshold; twenty when that would take long.
    last = math.ceil(min(100 / alpha, max(20 / alpha, 100_000))) - 1
    looks = [*_LOOKS, *(k * 10**power for power in range(3, 8) for k in (2, 5, 10))]
    plan = []
    drawn, failed_before = 0, 0.0
    going_on = {0: 1.0}  # the chance of each count, among runs that haven't stopped
    for draws in [*(look - 1 for look in looks if look - 1 < last), last]:
        counts = np.arange(min(draws, int(8 * alpha * draws) + 40) + 1)
        chances = sum(
            c * _beta_binomial(k, drawn, draws - drawn, counts) for k, c in going_on.items()
        )
        chances = np.asarray(chances)
        at_most = bdtr(counts, draws, alpha)
        low, high = int((at_most < _DOUBT).sum()), int((at_most <= 1 - _DOUBT).sum()) + 1
        undecided = range(low, high) if draws < last else range(0)
        p_values = failed_before + np.cumsum(chances)
        plan.append(Stage(draws, undecided, p_values if drawn else np.empty(0)))
        drawn, failed_before = draws, failed_before + float(chances[:low].sum())
        going_on = {k: float(chances[k]) for k in undecided}
    return tuple(plan)


def _beta_binomial(count: int, drawn: int, more: int, totals: Floats) -> Floats:
    """The chance of each total after `more` draws, given `count` in the first `drawn`."""
    new = (totals - count).clip(0, more)
    ways = -betaln(new + 1, more - new + 1) - math.log(more + 1)
    odds = betaln(count + 1 + new, drawn - count + 1 + more - new) - betaln(
        count + 1, drawn - count + 1
    )
    return np.where(new == totals - count, np.exp(ways + odds), 0)
