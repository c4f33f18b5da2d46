"""A power of the outcome, which can mend a curve, a fan and a skew at once."""

import re

import numpy as np

from pytest_autovi.arrays import Ints
from pytest_autovi.facts import Fact
from pytest_autovi.faults.fault import CLEAR
from pytest_autovi.faults.prepared import PreparedFit

ANY_TRANSFORM = Fact("any_transform", "a transform of the outcome, such as its log")
_POWERS = {-1.0: "1 / {target:name}", 0.0: "log({target:name})", 0.5: "sqrt({target:name})"}


def of_outcome(prepared: PreparedFit, rows: Ints) -> Fact | None:
    """The Box-Cox power that fits best, if the outcome is plain and positive, and it helps."""
    fit, residuals = prepared.fit, prepared.residuals
    is_plain = fit.unit == residuals.unit == "residual" and residuals.chance is None
    if not is_plain or re.search(r"\(|log|^ln", fit.target or "") or not len(rows):
        return None
    if fit.design is None or fit.design.scale is not None or fit.y is None or fit.y.min() <= 0:
        return None
    y = fit.y[rows] / np.exp(np.log(fit.y[rows]).mean())
    powers = np.array([y, *(y**power / power if power else np.log(y) for power in _POWERS)])
    left = fit.design.take(rows).projection().residuals(powers - powers.mean(axis=1, keepdims=True))
    own, *costs = len(y) * np.log(np.square(left).sum(axis=1) + 1e-300) / 2
    if own - min(costs) < CLEAR:
        return None
    text = [*_POWERS.values()][int(np.argmin(costs))] + " as the outcome"
    return Fact("transform", text, target=fit.target or "y")
