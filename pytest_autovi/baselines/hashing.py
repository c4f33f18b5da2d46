"""Pseudo-random numbers that depend only on a row's values, and are the same on every machine."""

import zlib
from collections.abc import Iterable

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.data.columns import Variable, level_key

# Those of SplitMix64. They are part of the file format, since pairings rest on them.
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def of_numbers(values: Floats) -> Ints:
    """By 7 digits only, so that a number is the same after a trip through a file."""
    with np.errstate(over="ignore"):
        short = values.astype(np.float32) + np.float32(0)
    short[np.isnan(short)] = np.inf
    return mixed(short.view(np.uint32).astype(np.uint64))


def of_levels(levels: Iterable[str]) -> Ints:
    keys = (level_key(level).encode(errors="backslashreplace") for level in levels)
    return mixed(np.fromiter(map(zlib.crc32, keys), np.uint64))


def of_variable(variable: Variable) -> Ints:
    if variable.levels is None:
        return of_numbers(variable.values)
    return np.asarray(of_levels(variable.levels)[variable.values])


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
