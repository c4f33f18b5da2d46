"""Two faults of count models that have names of their own: overdispersion and excess zeros."""

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Symptom
from pytest_autovi.options import DISPERSION, NON_NORMALITY
from pytest_autovi.wording import number

# Overdispersion brings zeros with it, in a number that depends on its exact form. Zeros count as
# a fault of their own only this far beyond what a negative binomial would give.
_ZEROS_MARGIN = 1.15

_NEXT = {
    "poisson": "a negative binomial family, or an exposure or predictor that is missing",
    "negative binomial": "a larger alpha, or NegativeBinomial, which estimates it",
    "binomial": "a beta-binomial model, or a quasi-binomial fit with scale='X2'",
}


def count_symptoms(
    family: Family, y: Floats, mu: Floats, weights: Floats, df: int
) -> tuple[Symptom, ...]:
    n = len(y)
    count, mean, variance = y * weights, mu * weights, family.variance(mu) * weights
    squares = (count - mean) ** 2 * (n / df)
    curvature = -1 if family.name == "binomial" else family.alpha
    # Less its regression on the residual, so that an error in the mean doesn't count twice.
    excess = (squares - variance - (1 + 2 * curvature * mu) * (count - mean)) / (variance + 1)
    ratio = 1 + float(excess.sum() / (variance / (variance + 1)).sum())
    zeros, assumed = int((count == 0).sum()), _zeros(family, mu, weights).sum()
    zeros_text = f"{zeros:,} zeros, where the model expects {assumed:,.0f}"

    symptoms = []
    if ratio > 1 and not family.alpha_fitted:
        also = f"; {zeros_text}" * bool(zeros > assumed + 3 * np.sqrt(assumed) + 2)
        symptoms.append(
            Symptom(
                DISPERSION,
                float(excess.sum() ** 2 / (excess @ excess + 4) / 2),
                n * (np.log(ratio) + 1 / ratio - 1) / 2,
                f"overdispersion: the variance is {number(ratio, 2)}x what the model says{also}",
                _NEXT[family.name],
            )
        )

    spread = max(ratio, 1) * variance / mean - 1
    by_square = max((squares - mean).sum() / (mean @ mean), 0) * mean
    chances = max(
        _zeros(family, mu, weights),
        *(np.exp(-mean * np.log1p(d) / d) for d in (spread.clip(1e-9), by_square.clip(1e-9))),
        key=np.sum,
    )
    beyond = zeros - _ZEROS_MARGIN * chances.sum()
    if beyond > 0:
        symptoms.append(
            Symptom(
                NON_NORMALITY,
                float(beyond**2 / (chances @ (1 - chances) + beyond / 3 + 1) / 2),
                float(zeros * np.log(zeros / max(assumed, 1e-9)) - zeros + assumed),
                f"excess zeros: {zeros_text}",
                "a zero-inflated or hurdle model",
            )
        )
    return tuple(symptoms)


def _zeros(family: Family, mu: Floats, weights: Floats) -> Floats:
    """Each row's chance of a zero."""
    if family.name == "poisson":
        return np.asarray(np.exp(-mu * weights))
    if family.name == "binomial":
        return np.asarray((1 - mu) ** weights)
    return np.asarray(np.exp(-np.log1p(family.alpha * mu) * weights / family.alpha))
