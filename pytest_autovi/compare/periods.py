"""Which period, such as a night, each row is from."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from pytest_autovi.arrays import Ints
from pytest_autovi.compare.axes import LEAST_ROWS, group_starts
from pytest_autovi.data.cells import converted
from pytest_autovi.data.columns import MISSING_LEVEL, Variable
from pytest_autovi.data.dialect import DATES, Dialect
from pytest_autovi.errors import CannotCheck, choices

Label = str | float | None  # a day as ISO text, other text, a number, or None for no period
LEAST_PERIODS = 6  # fewer say too little about how periods vary
_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?\b|\d{1,2}[/.]\d{1,2}[/.]\d{2,4}\b")
_ISO_DAY = re.compile(r"[12]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(?!\d)")


def period_labels(column: Variable) -> tuple[Ints, list[Label]]:
    """Each row's code, and the labels that occur. A time's label is its day."""
    if column.levels is None:
        values = np.floor(column.values) if column.is_date else column.values
        distinct, codes = np.unique(values, return_inverse=True)
        known = distinct[~np.isnan(distinct)]
        labels = known.astype("datetime64[D]").astype(str) if column.is_date else known
        return codes, [*labels.tolist(), *[None] * (len(distinct) - len(known))]
    used, codes = np.unique(column.values, return_inverse=True)
    levels = (column.levels[k] for k in used.tolist())
    texts = [None if v == MISSING_LEVEL else v[:10] if is_day(v) else v for v in levels]
    places = {text: k for k, text in enumerate(dict.fromkeys(texts))}
    return np.array([places[text] for text in texts], np.intp)[codes], list(places)


def joined(sizes: dict[Label, float], least: float = LEAST_ROWS) -> list[list[Label]]:
    """Periods in their order, with neighbours joined until they have enough rows."""
    labels = in_order([label for label in sizes if label is not None])
    starts = group_starts(np.array([sizes[label] for label in labels]), least)
    return [labels[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True) if labels]


def in_order(labels: list[Label]) -> list[Label]:
    """By time, if they are dates in any spelling."""
    if any(isinstance(label, str) and not is_day(label) for label in labels):
        with suppress(CannotCheck):
            dates = converted(pd.Series(labels, dtype=object), DATES, None, Dialect())[0]
            return [labels[k] for k in np.argsort(dates.to_numpy(), kind="stable")]
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def period_column(columns: dict[str, Variable], given: str | None) -> str | None:
    """By default the date column with the fewest days, of those with enough to serve as periods."""
    if given is not None:
        if given not in columns:
            raise CannotCheck(
                f"X has no column {given!r} for period. {choices(given, [*columns][1:])}"
            )
        return given
    days = {name: len(period_labels(v)[1]) for name, v in columns.items() if is_date(v)}
    several = [name for name in days if days[name] > 1]
    return min(several, key=lambda name: (days[name] < LEAST_PERIODS, days[name]), default=None)


def is_date(column: Variable) -> bool:
    levels = [level for level in column.levels or () if level != MISSING_LEVEL]
    return column.is_date or (bool(levels) and all(map(_DATE.match, levels)))


def is_day(label: Label) -> bool:
    return isinstance(label, str) and bool(_ISO_DAY.match(label))


def text_of(label: Label) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)
