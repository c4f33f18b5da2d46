"""Each row's loss, and the metrics that average it."""

from dataclasses import dataclass

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.families import Binomial, Family
from pytest_autovi.fits.fit import Fit

SQUARED, ABSOLUTE = "squared", "absolute"


_EDGE = 1e-15  # a prediction of exactly 0 or 1 would have an infinite loss


@dataclass(frozen=True)
class OwnLoss:
    """The loss that suits a model, where that isn't the squared error."""

    name: str
    family: str | None = None  # with its parameter, for a deviance
    quantile: float | None = None  # or the coverage of an interval
    is_joint: bool = False  # of several columns, so that only `Joint` can give it

    @classmethod
    def of(cls, fit: Fit) -> "OwnLoss | None":
        y, mu, family = fit.outcome, fit.fitted, fit.family
        if fit.joint:
            return cls(fit.joint.loss_name, quantile=fit.joint.coverage, is_joint=True)
        if fit.quantile is not None:
            return cls("pinball", quantile=fit.quantile)
        if type(family) is Family or fit.y is None or not fit.n:
            return None
        is_share = isinstance(family, Binomial) if family else mu.min() >= 0 and mu.max() <= 1
        if is_share and ((y == 0) | (y == 1)).all():
            return cls("log_loss")
        if family is None or family.name not in Family.with_deviance():
            return None
        weights = np.ones(fit.n) if fit.weights is None else fit.weights
        parameter = family.estimated(y, mu.clip(_EDGE), weights).parameter
        return cls("deviance", family.name + ("" if parameter is None else f"({parameter:.3g})"))

    def __call__(self, y: Floats, mu: Floats) -> Floats:
        if self.quantile is not None:
            return np.asarray((y - mu) * (self.quantile - (y < mu)))
        family = Family.named(self.family or Binomial.name)
        low, high = family.support
        deviance = family.deviance(y.clip(low, high), mu.clip(_EDGE, high - _EDGE))
        return np.asarray(deviance if self.family else deviance / 2)


def metrics_of(fit: Fit) -> dict[str, float]:
    """Bias is the mean of the outcome less the prediction. Weights weigh every average."""
    errors = fit.outcome - fit.fitted
    weighted = errors if fit.weights is None else errors * fit.weights
    total = fit.n if fit.weights is None else float(fit.weights.sum())
    metrics = {
        "rmse": float(weighted @ errors / total) ** 0.5,
        "mae": float(np.abs(weighted).sum() / total),
        "bias": float(weighted.sum() / total),
    }
    if fit.quantile is not None:
        metrics["pinball"] = metrics["mae"] / 2 + (fit.quantile - 0.5) * metrics["bias"]
        metrics["coverage"] = float(np.mean(errors <= 0))
    if fit.joint:
        joint = fit.joint if fit.rows.kept is None else fit.joint.take(fit.rows.kept)
        metrics[joint.loss_name] = float(np.average(joint.losses(), weights=fit.weights))
        metrics |= {"coverage": 1 - float(joint.misses().mean())} if joint.quantiles else {}
    return metrics
