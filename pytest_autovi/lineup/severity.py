"""How much a departure matters, whatever the number of rows."""

import math

from pytest_autovi.patterns import MODERATE, SEVERITIES, STRONG, WEAK

# The model violations index of Li et al., and their words for it.
_MODERATE_MVI, _STRONG_MVI = 6, 8

STRONG_MARGINS = 5  # a departure of this many times its margin is strong


def mvi(vss: float, n: float) -> float:
    return 10 + vss - math.log(n)


def severity_of(index: float) -> str:
    if index > _STRONG_MVI:
        return STRONG
    return MODERATE if index >= _MODERATE_MVI else WEAK


def severity_of_divergence(divergence: float, n: float) -> str:
    return severity_of(mvi(math.log1p(max(divergence, 0)), n))


def severity_past(size: float, margin: float) -> str:
    if size <= margin:
        return WEAK
    return STRONG if size >= STRONG_MARGINS * margin else MODERATE


def rank(severity: str) -> int:
    return SEVERITIES.index(severity)
