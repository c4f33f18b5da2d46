"""All of today's rows against all of the baseline's."""

import math

import numpy as np

from pytest_autovi.arrays import normal_evidence
from pytest_autovi.baselines.summary import Means, metrics_of
from pytest_autovi.comparison.findings import Overall
from pytest_autovi.comparison.statistics import Test, shift_variance, tail_evidence
from pytest_autovi.comparison.today import Today
from pytest_autovi.facts import Gap
from pytest_autovi.fits.losses import LOSS_OF

_DOMINATED = 1.1  # wild rows dominate a metric that is this many times its capped self


class Totals:
    def __init__(self, today: Today, metric: str) -> None:
        errors, tally = today.stored.errors, today.tally
        assert errors is not None
        self.metric, self.loss = metric, LOSS_OF[metric]
        self.old = Means.of_table(errors.overall)
        self.new = Means.of_sums(tally.sums["errors"][0].sum(axis=0)[None], tally.layout)
        self.power = 0.5 if metric == "rmse" else 1.0
        metrics = metrics_of(tally)
        self.before, self.after = today.stored.metrics[metric], metrics[metric]
        self.unit = self.after / max(
            float(self.new.whole_losses[self.loss][0]) ** self.power, 1e-300
        )
        self._biases = metrics["bias"], today.stored.metrics["bias"]
        self._tail = tail_evidence(errors.tail, tally.largest, tally.complete)

    def bias_evidence(self) -> float:
        """If rows are independent."""
        z = abs(self.new.bias[0] - self.old.bias[0]) / math.sqrt(
            shift_variance(self.old, self.new)[0]
        )
        return float(normal_evidence(z)) - math.log(2)

    def overall(
        self, test: Test, robust: float, bias_evidence: float, expected: float = 1.0
    ) -> Overall:
        """`expected` is the factor by which today's inputs alone should change the loss."""
        share = self.after / max(self.before, 1e-300) / max(expected, 1) ** self.power - 1
        old, new = (
            self.unit * float(m.losses[self.loss][0]) ** self.power for m in (self.old, self.new)
        )
        capped = None
        if self.before > _DOMINATED * old and self.metric != "wape":
            capped, share = (old, new), max(share, new / old / max(expected, 1) ** self.power - 1)
        further = abs(self.new.bias[0]) > abs(self.old.bias[0])
        gap = Gap(None, *self._biases, "change")
        if capped:
            gap = Gap(None, float(self.new.bias[0]), float(self.old.bias[0]), "change")
        tail = self._tail if self.after > self.before else 0.0
        evidence = float(np.maximum(test.evidence, robust))
        return Overall(
            self.metric,
            max(self.before, 1e-300),
            self.after,
            share,
            evidence,
            test.half_width,
            gap,
            max(bias_evidence, 0) * further,
            tail,
            capped,
        )
