"""All that a baseline may keep for a row: its prediction, under a salted hash of its id."""

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.compare.document import Predictions
from pytest_autovi.compare.scored import BoundedSample, Scored
from pytest_autovi.data import hashing
from pytest_autovi.errors import CannotCheck

MOST_ROWS, _MOST_VALUES = 20_000, 200_000


def predictions_of(sample: BoundedSample) -> Predictions | None:
    rows = sample.distinct
    if rows.ids is None:
        return None
    _require_distinct(np.repeat(rows.ids, sample.counts.clip(0, 2)))
    kept = np.flatnonzero(rows.complete)
    kept = kept[
        np.argsort(rows.ids[kept])[: min(MOST_ROWS, _MOST_VALUES // rows.predictions.shape[1])]
    ]
    # From the rows themselves, so that the same rows give the same file.
    salt = int(np.bitwise_xor.reduce(rows.key_hashes(())[kept] * rows.ids[kept]) >> np.uint64(16))
    hashes = _salted(rows.ids[kept], salt)
    order = np.argsort(hashes)
    ids, values = hashes[order].astype("<u8"), rows.predictions[kept][order].astype("<f8")
    return Predictions(salt=salt, ids=ids.tobytes(), values=values.tobytes())


def overlap(rows: Scored, stored: Predictions) -> Scored:
    """Those of today's rows that have a prediction on both sides."""
    return rows.take(np.flatnonzero(rows.complete & ~np.isnan(_old(rows, stored)[:, 0])))


def as_before(rows: Scored, stored: Predictions) -> Scored:
    """The overlap, with the old model's predictions."""
    assert rows.ids is not None
    _require_distinct(rows.ids)
    return rows.with_predictions(_old(rows, stored))


def _old(rows: Scored, stored: Predictions) -> Floats:
    ids, values = np.frombuffer(stored.ids, "<u8"), np.frombuffer(stored.values, "<f8")
    assert rows.ids is not None
    hashes = _salted(rows.ids, stored.salt)
    at = np.searchsorted(ids, hashes).clip(0, len(ids) - 1)
    return np.where((ids[at] == hashes)[:, None], values.reshape(len(ids), -1)[at], np.nan)


def _salted(ids: Ints, salt: int) -> Ints:
    """The mixing alone could be undone, which would give every id back without a guess."""
    mixed = hashing.mixed(ids ^ np.uint64(salt))
    return np.asarray(hashing.mixed(mixed) ^ mixed)


def _require_distinct(ids: Ints) -> None:
    if len(np.unique(ids)) < len(ids):
        raise CannotCheck(
            "Some rows share a row_id. Give a key that tells every row apart, such as two columns."
        )
