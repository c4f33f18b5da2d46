"""Pseudo-random numbers that depend only on a row's values, and are the same on every machine."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import Variable, level_key
from pytest_autovi.errors import CannotCheck

# Those of SplitMix64. They are part of the file format, since pairings rest on them.
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def of_numbers(values: Floats) -> Ints:
    """By 7 digits only, so that a number is the same after a trip through a file."""
    with np.errstate(over="ignore"):
        short = values.astype(np.float32) + np.float32(0)
    short[np.isnan(short)] = np.inf
    return mixed(short.view(np.uint32).astype(np.uint64))


def of_texts(texts: Iterable[str]) -> Ints:
    keys = (text.encode(errors="backslashreplace") for text in texts)
    return mixed(np.fromiter(map(zlib.crc32, keys), np.uint64))


def of_variable(variable: Variable) -> Ints:
    if variable.levels is None:
        return of_numbers(variable.values)
    return np.asarray(of_texts(map(level_key, variable.levels))[variable.values])


def combined(first: Ints, others: Iterable[Ints]) -> Ints:
    """The order of the others plays no part."""
    total = first * _FIRST
    for hashes in others:
        total += hashes
    return mixed(total)


def mixed(bits: Ints) -> Ints:
    bits = (bits + _SECOND) * _FIRST
    bits ^= bits >> np.uint64(31)
    bits *= _SECOND
    bits ^= bits >> np.uint64(29)
    return bits


def of_ids(columns: Iterable[Any]) -> Ints:
    """Of a key of one column or several. Whole numbers keep all their digits."""
    total = None
    for column in columns:
        values = pd.Series(column)
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(values.cat.categories.dtype if values.notna().all() else object)
        if values.isna().any():
            raise CannotCheck("row_id is missing in some rows. Every row needs one.")
        if values.dtype.kind == "M":
            values = values.dt.as_unit("us").astype(np.int64)
        if values.dtype.kind in "iu" or (values.dtype.kind == "f" and not (values % 1).any()):
            bits = values.to_numpy().astype(np.int64).view(np.uint64)
        else:
            bits = pd.util.hash_array(values.astype(str).to_numpy(object))
        total = mixed(bits) if total is None else combined(total, [mixed(bits)])
    if total is None:
        raise CannotCheck("row_id names no column.")
    return total
