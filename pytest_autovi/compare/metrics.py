"""Each row's losses, with their caps, and the metrics that a comparison reports."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.compare.axes import LEAST_ROWS, rounded
from pytest_autovi.compare.document import Document, Tail
from pytest_autovi.detectors.tails import largest_first, wild_rows
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.joint import Joint
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED, OwnLoss

CUSTOM = "custom"  # the name of a user's own loss
LossFunction = Callable[[Floats, Floats], Any]

# Losses are capped at this many times the root mean square of the largest 20. That leaves an honest
# tail whole, but no one row of a later batch can outweigh the rest.
_CAP = 4.0
_WILD_EVIDENCE = 4.0
_PROBE = np.array([1.0, 1.0, 2.0, 5.0]), np.array([0.25, 0.75, 3.0, 4.5])
_NEEDS = {
    "deviance": "a family, other than the normal; a 0/1 outcome has 'log_loss'",
    "log_loss": "a 0/1 outcome, and predictions from 0 to 1",
    "brier": "a 0/1 outcome, and predictions from 0 to 1",
    "pinball": "predictions of a quantile, as from from_predictions(..., quantile=0.9)",
    "interval_score": "an interval, as from from_predictions(..., interval=0.8)",
    "wape": "outcomes that aren't all 0",
    "mape": "metric='mape'",
    "mae": "this version of pytest-autovi",
    CUSTOM: "the same function as its metric",
}


@dataclass(frozen=True)
class Metric:
    name: str
    loss: str
    power: float = 1.0  # that turns the mean loss into the metric

    @classmethod
    def named(cls, name: str) -> "Metric":
        losses = {"rmse": SQUARED, "brier": SQUARED, "mae": ABSOLUTE, "wape": ABSOLUTE}
        return cls(name, losses.get(name, name), 0.5 if name == "rmse" else 1.0)

    @classmethod
    def chosen(cls, stored: Document, asked: Any, default: str) -> "Metric":
        """The one that was asked for, or that the baseline was made with, or else `default`."""
        assert stored.errors is not None
        if asked is None and stored.errors.metric == CUSTOM:
            raise CannotCheck("The baseline was made with a function as its metric. Give that too.")
        metric = cls.named(name_of(asked) or stored.errors.metric or default)
        is_kept = metric.name in stored.metrics or (
            metric.name == "brier" and "log_loss" in stored.metrics and not stored.made_from.classes
        )
        is_same = not callable(asked) or np.isclose(probe_of(asked) or 0, stored.errors.probe or 0)
        if not (is_kept and is_same and metric.loss in stored.errors.overall.losses):
            name = getattr(asked, "__name__", metric.name)
            raise CannotCheck(
                f"metric={name!r} needs a baseline that was made with {_NEEDS[metric.name]}. "
                "Make it so, or choose another metric."
            )
        return metric


@dataclass(frozen=True)
class Losses:
    caps: dict[str, float] = field(default_factory=dict)  # empty where there are no labels
    own: OwnLoss | None = None
    chosen: str | LossFunction | None = None  # the user's metric
    weighs: bool = False

    @classmethod
    def like(cls, stored: Document, metric: Any) -> "Losses":
        if (errors := stored.errors) is None:
            return cls()
        caps = {k: cap for k, cap in errors.caps.items() if k != CUSTOM or callable(metric)}
        chosen = metric if CUSTOM in caps else "mape" if "mape" in caps else None
        return cls(caps, errors.own_loss, chosen, stored.made_from.weighted and errors.weighs)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self.caps))

    @property
    def quantile(self) -> float | None:
        return self.own.quantile if self.own else None

    @property
    def error_cap(self) -> float:
        return 1.0 if self.quantile else self.caps[ABSOLUTE]

    @property
    def is_joint(self) -> bool:
        return bool(self.own and self.own.is_joint)

    @property
    def nightly_metric(self) -> str:
        """The default for a drift check. An RMSE says little of a quantile, or of classes."""
        return self.own.name if self.own and (self.quantile or self.is_joint) else "rmse"

    def tested(self, metric: Metric) -> list[str]:
        """The metric's own loss and, for a metric of the mean, one with a shorter tail."""
        return list(
            dict.fromkeys(
                [metric.loss, metric.loss if self.quantile or self.is_joint else ABSOLUTE]
            )
        )

    def error(self, y: Floats, mu: Floats, joint: Joint | None) -> Floats:
        """What averages zero if the predictions are right. A tie is on a quantile's inner side."""
        if self.quantile:
            misses = joint.misses() if joint else (y > mu) | ((y == mu) & (self.quantile < 0.5))
            return np.asarray(misses - (1 - self.quantile))
        return np.asarray(y - mu)

    def __call__(self, y: Floats, mu: Floats, joint: Joint | None) -> dict[str, Floats]:
        error = y - mu
        found = {SQUARED: error * error, ABSOLUTE: np.abs(error)}
        if self.own:
            found[self.own.name] = joint.losses() if joint else self.own(y, mu)
        if callable(self.chosen):
            found[CUSTOM] = _users_losses(self.chosen, y, mu)
        elif self.chosen == "mape":
            if not y.all():
                raise CannotCheck("An outcome is 0, so MAPE has no value. Use metric='wape'.")
            found["mape"] = np.abs(error / y)
        return found

    def with_caps(self, y: Floats, mu: Floats, joint: Joint | None) -> tuple["Losses", Tail]:
        """Caps that suit these rows, and the tail of their errors.

        Where a few rows dominate, the caps are the other rows' largest, so no figure tells them.
        """
        size = np.abs(y - mu)
        tame = size < _least_wild(size[y != 0] if np.mean(y != 0) < 0.7 else size)
        if not size[tame].any() or (self.own and self.own.name == "log_loss"):
            tame = size >= 0  # an event is never wild

        def cap(losses: Floats) -> float:
            top = largest_first(losses[tame])[:LEAST_ROWS]
            limit = max(_CAP * float(np.sqrt(np.mean(top**2))) if tame.all() else top[0], 1e-50)
            return rounded(limit, limit / 3, 1)

        caps = {name: cap(losses) for name, losses in self(y, mu, joint).items()}
        caps = {k: v * _CAP if tame.all() and k != ABSOLUTE else v for k, v in caps.items()}
        caps[SQUARED] = caps[ABSOLUTE] ** 2
        top = largest_first(size[tame]).clip(1e-50)[: LEAST_ROWS + 1]
        tail = Tail(
            start=float(f"{top[-1]:.2g}"),
            share=float(f"{LEAST_ROWS / len(y):.3g}"),
            index=float(f"{np.log(top[:-1] / top[-1]).mean():.2g}"),  # Hill's estimator
        )
        return replace(self, caps=caps), tail


def name_of(metric: Any) -> str | None:
    return CUSTOM if callable(metric) else metric


def probe_of(metric: Any) -> float | None:
    """A figure by which to tell one function from another."""
    if not callable(metric):
        return None
    with np.errstate(all="ignore"):
        return float(f"{np.nansum(metric(*_PROBE)).clip(-1e300, 1e300):.9g}")


def _users_losses(function: LossFunction, y: Floats, mu: Floats) -> Floats:
    losses = np.asarray(function(y.copy(), mu.copy()), np.float64)
    if losses.shape != y.shape or not (np.isfinite(losses).all() and losses.min() >= 0):
        raise CannotCheck(
            "A function given as metric takes (y_true, y_pred), and must give each row's loss: one "
            "finite number a row, of 0 or more."
        )
    return losses


def _least_wild(sizes: Floats) -> float:
    """The smallest error that is beyond any smooth tail, or that outweighs all smaller ones."""
    if len(sizes) < 2:
        return float(sizes.max(initial=np.inf))
    sizes = largest_first(sizes)
    count, evidence = wild_rows(sizes)
    count = count if evidence > _WILD_EVIDENCE else 0
    smaller = np.cumsum(np.square(sizes[:0:-1]))[::-1]
    while count < len(smaller) // 4 and sizes[count] ** 2 > smaller[count]:
        count += 1
    return float(sizes[count - 1]) if count else np.inf
