"""The ways in which a new baseline asks less than the old one, beside its overall metrics."""

import math
from collections.abc import Iterator

import numpy as np

from pytest_autovi.compare.comparison import SEGMENT_MARGIN
from pytest_autovi.compare.document import Column, Document
from pytest_autovi.compare.inputs import SCALE, ceiling
from pytest_autovi.compare.metrics import Losses
from pytest_autovi.compare.reference import Reference
from pytest_autovi.compare.scan import BIAS_STEP
from pytest_autovi.compare.summary import metrics_of
from pytest_autovi.compare.table import CAPPED, ERROR, Sums
from pytest_autovi.data.columns import OF_PREDICTIONS
from pytest_autovi.facts import Fact
from pytest_autovi.fits.losses import ABSOLUTE, SQUARED

_WIDER = 1.5  # a range, a spread or a cap that grew by this factor lets far more through
_MORE = 0.05  # of the rows


def figures_of(document: Document) -> dict[str, float]:
    """The metrics that checks are held to: capped ones, if it had wild rows."""
    if not (document.errors and document.errors.capped):
        return document.metrics
    losses = Losses(document.errors.caps, document.errors.own_loss)
    return metrics_of(Reference(document, losses).overall, losses, CAPPED)


def loosenings(old: Document, new: Document) -> Iterator[Fact]:
    lost = {
        "errors are no longer held": old.errors and not new.errors,
        "made from other outcomes, or in another way": old.made_from != new.made_from,
        "far fewer rows": new.rows < old.rows / 2,
        "more rows may lack a prediction": _unpredicted(new) > _unpredicted(old) + _MORE / 5,
        "its row ids are gone": old.predictions and not new.predictions,
        "it can't pair rows": old.pairings and not new.pairings,
    }
    if old.errors and new.errors:
        caps = new.errors.caps[ABSOLUTE] / old.errors.caps[ABSOLUTE]
        digests = [{pairing.digest for pairing in side.pairings} for side in (old, new)]
        lost |= {
            "another metric": (old.errors.metric, old.errors.probe)
            != (new.errors.metric, new.errors.probe),
            "more wild rows are accepted": new.errors.capped > old.errors.capped,
            "larger errors are accepted": caps > _WIDER,
            "other rows, which may be easier": all(digests) and not digests[0] & digests[1],
            "the same rows have other ids": _have_other_ids(old, new)
            and bool(digests[0] & digests[1]),
            **_of_periods(old, new),
        }
    yield from (Fact("text", text=text) for text, is_so in lost.items() if is_so)
    after = {view.name: view for view in new.views}
    if gone := [name for name in old.view_names if name not in after]:
        yield Fact("views_dropped", names=gone)
    pairs = [
        (view, after[view.name])
        for view in old.views
        if view.name in after and view.name not in OF_PREDICTIONS
    ]
    for statistic, names in _wider_inputs(pairs).items():
        yield Fact("inputs_loosened", statistic=statistic, names=names)
    grown = [found for pair in pairs[1:] for found in _worse_segments(*pair)]
    yield from (fact for _, fact in sorted(grown, key=lambda found: -found[0])[:1])


def _have_other_ids(old: Document, new: Document) -> bool:
    return bool(old.predictions and new.predictions and old.predictions.ids != new.predictions.ids)


def _unpredicted(document: Document) -> float:
    return document.rows_without_prediction / (document.rows + document.rows_without_prediction)


def _of_periods(old: Document, new: Document) -> dict[str, bool]:
    """How bad a night must be to fail: its distance from the periods' centre."""
    reach = []
    for side in (old, new):
        nights = (
            Reference(side, Losses.like(side, None)).nights
            if side.errors and not side.errors.refusal
            else None
        )
        worst = side.periods.worst if side.periods else ()
        sd = math.sqrt(nights.centre_and_variance(SQUARED)[1]) if nights else 0.0
        reach.append((sd, max((centre + 2 * spread for centre, spread in worst), default=0.0)))
    (old_sd, old_worst), (new_sd, new_worst) = reach
    return {
        "its periods vary far more, so a night must be worse to fail": new_sd
        > _WIDER * old_sd + 0.05,
        "its periods' segments vary far more": bool(old_worst)
        and new_worst > old_worst + math.log(_WIDER),
        "its periods are gone, and with them any lasting loss": bool(old_sd) and not new_sd,
    }


def _wider_inputs(pairs: list[tuple[Column, Column]]) -> dict[str, list[str]]:
    """The columns in which each kind of breakage must now be worse to fail."""
    found: dict[str, list[str]] = {}
    for old, new in pairs:
        before, after = old.inputs, new.inputs
        wider = [
            statistic
            for statistic, usual in before.usual.items()
            if ceiling(statistic, after.usual.get(statistic, 1e9 if statistic == SCALE else 1))
            > ceiling(statistic, usual) + (math.log(_WIDER) if statistic == SCALE else 2 * _MORE)
        ]
        if before.range and after.range:
            room = (_WIDER - 1) * (before.range[1] - before.range[0])
            wider += (
                ["range"]
                if after.range[0] < before.range[0] - room
                or after.range[1] > before.range[1] + room
                else []
            )
        wider += ["range"] if after.moves and not before.moves else []
        wider += (
            ["levels"]
            if {*old.axis.levels} - {*new.axis.levels}
            or bool(old.axis.bounds) != bool(new.axis.bounds)
            else []
        )
        for kind in dict.fromkeys(wider):
            found.setdefault(kind, []).append(old.name)
    return found


def _worse_segments(old: Column, new: Column) -> Iterator[tuple[float, Fact]]:
    """Of the bins that both sides have, each with its growth."""
    if not (old.errors and new.errors):
        return
    names = tuple(sorted(old.errors.losses.keys() & new.errors.losses.keys()))
    before, after = (Sums.of_means([table], names) for table in (old.errors, new.errors))
    places = {new.axis.region(new.name, k): k for k in range(new.axis.size)}
    place = np.array([places.get(old.axis.region(old.name, k), -1) for k in range(old.axis.size)])
    after = after[place]
    known = (place >= 0) & (before.rows > 0) & (after.rows > 0)
    known[-1] &= old.axis.levels == new.axis.levels  # or else it holds other rare levels
    for metric, loss, power in (("rmse", SQUARED, 0.5), ("mae", ABSOLUTE, 1.0)):
        was, now = before.mean(loss) ** power, after.mean(loss) ** power
        growth = np.nan_to_num(now / was.clip(1e-100)) * known
        if growth[k := int(growth.argmax())] > 1 + SEGMENT_MARGIN:
            region = old.axis.region(old.name, k)
            yield (
                float(growth[k]),
                Fact("segment_loosened", metric=metric, growth=float(growth[k]), region=region),
            )
    added = (np.abs(after.mean(ERROR)) - np.abs(before.mean(ERROR))) / np.sqrt(
        before.mean(SQUARED).clip(1e-100)
    )
    added = np.nan_to_num(added - BIAS_STEP / before.rows.clip(1)) * known
    if added[k := int(added.argmax())] > SEGMENT_MARGIN:
        yield 1.0, Fact("bias_loosened", region=old.axis.region(old.name, k))
