"""`check_no_worse`: has a change made the model worse?"""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.baselines import tally as columns
from pytest_autovi.baselines.baseline import Baseline
from pytest_autovi.baselines.document import Document, Pairing
from pytest_autovi.baselines.summary import digest
from pytest_autovi.comparison import statistics
from pytest_autovi.comparison.bins import Bins
from pytest_autovi.comparison.findings import Judge
from pytest_autovi.comparison.overall import Totals
from pytest_autovi.comparison.today import Today, document_at
from pytest_autovi.comparison.verdict import judged
from pytest_autovi.data.columns import FITTED
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.losses import ABSOLUTE, LOSS_OF
from pytest_autovi.options import NO_WORSE_OPTIONS, Options
from pytest_autovi.result import Result

MARGIN = 0.02

# Most harm shows in the total, so that gets most of alpha.
_WEIGHTS = {"loss": 1, "robust": 0.4, "bias": 0.05, "tail": 0.05, "segments": 0.15, "plots": 0.04}
_ONE_SIDED = 1.645 / 1.96
_OF_THE_MEAN = ("rmse", "deviance", "log_loss")  # the metrics that a shift of the mean error harms


def check_no_worse(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    baseline: Any,
    metric: str | None = None,
    margin: float = MARGIN,
    **options: Any,
) -> Result:
    """Test whether a model's loss has grown since its baseline, overall or in one segment.

    Parameters
    ----------
    model, X, y : as for `check`, or batches, or Dask columns. The rows must be held out, since
        training rows reward overfitting.
    baseline : a path, a `Baseline`, or the old model or its `from_predictions` on the same rows.
        If today's rows are the baseline's, they are compared loss for loss.
    metric : "rmse", "mae", "wape", "deviance", "log_loss" or "pinball". By default, the last three
        where they apply, and else "rmse".
    margin : the share by which the metric may grow
    options : `alpha`, `allow`, `against`, `family`, `min_severity`, `null_draws`, `seed` and
        `vss_model`, as for `check`
    """
    settings = Options.of({**options, "metric": metric, "margin": margin}, NO_WORSE_OPTIONS)
    margin = MARGIN if settings.margin is None else settings.margin
    if not isinstance(baseline, Baseline | str | os.PathLike | None):
        rows = (
            (None, None)
            if isinstance(baseline, Fit) or not hasattr(baseline, "predict")
            else (X, y)
        )
        baseline = Baseline.of_old_model(baseline, rows[0], rows[1], settings.family)
    stored = document_at(baseline)
    today = Today.of(model, X, y, stored, settings, pair=True)
    if not today.tally.total("labelled"):
        raise CannotCheck("None of today's rows has a label, so there are no errors to compare.")
    today.require_errors()
    totals = Totals(today, _metric(stored, settings.metric))

    notes, pairing = [], _pairing(today, totals.loss)
    if pairing:
        test, robust, share = statistics.paired(*pairing, totals.loss)
    else:
        # Other rows give another metric by chance, so it must be surely past the margin.
        within = math.log1p(margin)
        test = statistics.unpaired(totals.old, totals.new, totals.loss, within / totals.power)
        share = 1.0
        shorter = (
            ABSOLUTE
            if ABSOLUTE in totals.old.losses and not stored.made_from.quantile
            else totals.loss
        )
        robust = statistics.unpaired(totals.old, totals.new, shorter, within).evidence
        reason = "unpaired" if stored.pairings else "cannot_pair"
        notes.append(Fact("format_1" if stored.format_version == 1 else reason))
    overall = totals.overall(test, robust, totals.bias_evidence())

    wanted = [
        k
        for k, name in enumerate(stored.view_names)
        if not k or name in (settings.against or [name])
    ]
    chosen = [k for k in wanted if today.is_there(k) and not _is_empty(today, k)]
    if gone := [stored.view_names[k] for k in wanted if k not in chosen]:
        notes.append(Fact("views_gone", names=gone))
    # Two models put different rows in a bin of their predictions, so its losses don't compare.
    counts_loss = np.array([[stored.view_names[k] != FITTED] for k in chosen])
    allowance = np.full(counts_loss.shape, math.log1p(margin) / totals.power)
    bins = Bins.of(
        today, chosen, totals.loss, counts_loss=counts_loss, allowance=allowance, paired_share=share
    )

    better = math.log(max(overall.share + 1, 1e-9)) < -max(
        _ONE_SIDED * overall.half_width * totals.power, math.log1p(margin)
    )
    bias_margin = (
        math.sqrt((1 + max(margin, MARGIN)) ** 2 - 1)
        if totals.metric in _OF_THE_MEAN and not better
        else None
    )
    far = int(today.tally.total("capped")), today.tally.largest
    judge = Judge(bins, overall, margin, bias_margin, far, Fact("undo"), totals.power, totals.unit)
    result = judged(
        today,
        judge,
        (test.evidence, robust),
        _WEIGHTS,
        settings,
        notes,
        paired=bool(pairing),
        kind="no-worse",
    )
    if better and result.passed:
        note = Fact("better", metric=totals.metric, old=overall.old, new=overall.new)
        return replace(result, remarks=(*result.remarks, note))
    return result


def _metric(stored: Document, asked: str | None) -> str:
    own = stored.errors.own_loss if stored.errors else None
    if asked is None:
        return own.name if own else "rmse"
    if stored.errors and LOSS_OF[asked] in stored.errors.overall.losses and asked in stored.metrics:
        return asked
    needs = {
        "deviance": "a family, other than the normal; a 0/1 outcome has 'log_loss'",
        "log_loss": "a 0/1 outcome, and predictions from 0 to 1",
        "pinball": "predictions of a quantile, as from from_predictions(..., quantile=0.9)",
        "wape": "outcomes that aren't all 0",
    }
    cause = "format 2" if stored.format_version == 1 else needs[asked]
    raise CannotCheck(
        f"metric={asked!r} needs a baseline that was made with {cause}. Make it again."
    )


def _pairing(today: Today, loss: str) -> tuple[Pairing, Floats] | None:
    """The finest pairing whose rows are today's, with today's loss in each of its groups."""
    sums = today.tally.sums
    by_digest = {digest(sums[key]): sums[key] for key in sums if isinstance(key, tuple)}
    matching = [pairing for pairing in today.stored.pairings if pairing.digest in by_digest]
    if not matching:
        return None
    pairing = max(matching, key=lambda pairing: len(pairing.starts))
    column = 2 + sorted(today.tally.layout.caps).index(loss)
    return pairing, np.add.reduceat(by_digest[pairing.digest][:, column], pairing.starts)


def _is_empty(today: Today, view: int) -> bool:
    sums = today.tally.sums["inputs"][view, 0]
    return bool(sums[columns.MISSING] + sums[columns.STRANGE] == sums[columns.GIVEN]) and view > 0
