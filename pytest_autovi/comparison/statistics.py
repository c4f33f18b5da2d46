"""How far today's errors are from the baseline's, in standard errors: by bin, and overall."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from pytest_autovi.arrays import Floats, normal_evidence
from pytest_autovi.baselines.document import Pairing, Tail
from pytest_autovi.baselines.summary import Means
from pytest_autovi.fits.losses import SQUARED

_TAIL_ROWS = 20  # behind a stored tail's index
_LEAST_TAIL_INDEX = 0.1

# Group sums are stored to four digits, so differences this much smaller than they are mean nothing.
_STORED_PRECISION = 3e-4


@dataclass(frozen=True)
class Test:
    """A one-sided test of growth in log loss, and the 95% interval's half-width."""

    evidence: float
    half_width: float


def growth(old: Means, new: Means, loss: str) -> tuple[Floats, Floats]:
    """The log of each mean loss over the baseline's, and its variance if rows are independent.

    Both sides share one coefficient of variation, and get half of one more large loss, so that a
    few rare events on one side don't look like a change.
    """
    n0, n1, m0, m1 = old.rows.clip(1), new.rows.clip(1), old.losses[loss], new.losses[loss]
    total = (n0 * m0 + n1 * m1).clip(1e-140)
    squares = n0 * (m0 / total) ** 2 * (1 + old.cvs[loss] ** 2) + n1 * (m1 / total) ** 2 * (
        1 + new.cvs[loss] ** 2
    )
    cv2 = np.maximum((n0 + n1) * squares - 1, 0.5)
    more = squares * total / (2 * np.minimum(n0, n1)) + 1e-140
    return np.log((m1 + more) / (m0 + more)), np.log1p(cv2 / n0) + np.log1p(cv2 / n1)


def shift_variance(old: Means, new: Means) -> Floats:
    """Of each mean error less the baseline's, if rows are independent."""
    n0, n1 = old.rows.clip(1), new.rows.clip(1)
    v0, v1 = ((m.losses[SQUARED] - m.bias**2).clip(0) for m in (old, new))
    pooled = (n0 * v0 + n1 * v1) / (n0 + n1)
    large = np.maximum(*(m.losses[SQUARED] * (1 + m.cvs[SQUARED] ** 2) for m in (old, new)))
    extra = large / (4 * np.minimum(n0, n1) ** 2)
    return np.asarray(np.maximum(v0, pooled) / n0 + np.maximum(v1, pooled) / n1 + extra + 1e-280)


def unpaired(old: Means, new: Means, loss: str, allowance: float = 0.0) -> Test:
    """`allowance` is growth in log loss that is no departure."""
    change, variance = (float(np.ravel(v)[0]) for v in growth(old, new, loss))
    error = math.sqrt(variance)
    return Test(float(normal_evidence((change - allowance) / error)), 1.96 * error)


def paired(pairing: Pairing, sums: Floats, loss: str) -> tuple[Test, float, float]:
    """A t-test of the groups' differences; the evidence of one of their log ratios, which a long
    tail can't blunt; and the variance of those differences as a share of an unpaired one's."""
    old = np.array(pairing.sums[loss])
    count, floor = len(old), _STORED_PRECISION * old.mean() + 1e-300
    differences, ratios = sums - old, np.log((sums + floor) / (old + floor))
    error = math.sqrt((differences.var(ddof=1) + floor**2) / count)
    robust = ratios.mean() / math.sqrt((ratios.var(ddof=1) + _STORED_PRECISION**2) / count)
    half_width = -float(stdtrit(count - 1, 0.025)) * error / max(old.mean(), 1e-300)
    test = Test(t_evidence(differences.mean() / error, count - 1), half_width)
    logs = np.log(old + floor)
    share = (
        np.square(
            np.median(np.abs(ratios - np.median(ratios)))
            / (np.median(np.abs(logs - np.median(logs))) + 1e-9)
        )
        / 2
    )
    return test, t_evidence(robust, count - 1), float(share)


def among_periods(value: float, values: Floats, more_variance: float = 0.0) -> Test:
    """Against the predictive distribution of one more period."""
    count = len(values)
    error = math.sqrt(max(values.var(ddof=1) + more_variance, 1e-280) * (1 + 1 / count))
    evidence = t_evidence((value - values.mean()) / error, count - 1)
    return Test(evidence, -float(stdtrit(count - 1, 0.025)) * error)


def tail_evidence(tail: Tail, largest: list[tuple[float, int]], rows: int) -> float:
    """That the largest errors are beyond what the baseline's tail would give in so many rows."""
    if not largest:
        return 0.0
    sizes = np.abs([error for error, _ in largest]) / max(tail.start, 1e-100)
    # The predictive chance, for an index that was estimated from a few rows.
    scale = _TAIL_ROWS * max(tail.index, _LEAST_TAIL_INDEX)
    log_expected = math.log(rows * tail.share) - _TAIL_ROWS * np.log1p(
        np.log(sizes.clip(1)) / scale
    )
    return max(float(-log_expected[0]), 0.0)


def t_evidence(t: Any, df: float) -> float:
    return -math.log(max(float(stdtr(df, -t)), 1e-300))
