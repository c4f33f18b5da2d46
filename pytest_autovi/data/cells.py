"""A column of text as the numbers, dates or categories that it holds."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pytest_autovi.data.dialect import CATEGORIES, DATES, LABELS, NUMBERS, Dialect
from pytest_autovi.data.layout import CURRENCIES
from pytest_autovi.errors import CannotCheck
from pytest_autovi.wording import printable

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat")
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:\b|T)"
    r"|\d{1,2}[ -][A-Za-z]{3,9}\.?[ ,-]+\d{2,4}\b"
    r"|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}\b"
)
_ZONE = r"(?<=:\d\d)(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$"
_ISO = re.compile(r"[12]\d{3}-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d\S*( UTC)?)?)?")
_SHORT_YEAR = re.compile(r"^(\d{1,2}[-/. ]\w{1,9}[-/. ])(\d\d)\b")


def are_iso_dates(texts: Any) -> bool:
    """Whether every text is a date with its year first, or a year and a month."""
    return len(texts) > 0 and all(_ISO.fullmatch(str(text)) for text in texts)


def converted(
    column: Any, kind: str | None, decimal: str | None, dialect: Dialect
) -> tuple[Any, str | None]:
    """The column as `kind`, or as what most of it holds; and that kind. Its index gives lines."""
    codes, uniques = pd.factorize(column)
    text = pd.Series(np.asarray(uniques, object), dtype=object).astype(str).str.strip()
    rows = np.bincount(codes[codes >= 0], minlength=len(text))
    present = ~(text.str.lower().isin(_MISSING) | text.isin(dialect.missing)).to_numpy()
    if kind is None and not present.any():
        return pd.Series(np.nan, column.index), None

    def refuse(wrong: Any, why: str) -> None:
        if np.any(wrong):
            first = int(np.flatnonzero(np.append(wrong, False)[codes])[0])
            value = printable(text[codes[first]], 40)
            raise CannotCheck(
                f"on line {column.index[first]:,}, column {column.name!r} holds {value!r}, {why}"
            )

    def is_most(found: Any) -> bool:
        return bool(2 * rows[found.notna().to_numpy()].sum() >= rows[present].sum())

    text, values = text.where(text != ""), None
    if kind is None and are_iso_dates(text[present]):
        kind = DATES
    if kind == DATES or (kind is None and is_most(text.where(text.str.match(_DATE, na=False)))):
        readings = _dates(text.where(present), dialect.day_first)
        values = max(readings, key=lambda dates: int(dates.count()))
        kind = DATES if kind or is_most(values) else None
    if kind == DATES and values is not None:
        refuse(present & values.isna(), "which isn't a date like the others")
        for other in (other for other in readings if other.count() == values.count()):
            refuse(
                present & (other != values),
                "which could be day first or month first. Say which with "
                f"{dialect.option('day_first')}",
            )
    elif kind in (None, NUMBERS):
        values = _numbers(text.where(present, ""), decimal or ".", truths=kind == NUMBERS)
        kind = NUMBERS if kind or is_most(values) else CATEGORIES
    if kind == NUMBERS and values is not None:
        if decimal is None:
            refuse(
                text.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", na=False),
                "where the mark could be a decimal mark or group thousands. Say which is "
                f"decimal with {dialect.option('decimal')}",
            )
        if values.isna().all():
            refuse(
                present,
                "which isn't a number. Write an outcome of two values as 1 and 0, or yes and no",
            )
        refuse(
            present & values.isna(),
            "which isn't a number. If it marks a missing value, name it in "
            f"{dialect.option('missing')}; "
            f"if the column holds categories, name that in {dialect.option('categories')}",
        )
    elif kind != DATES:
        # "NA" may be a country, but not a plot's label.
        text = text.where(present if kind == LABELS else ~text.isin(dialect.missing))
        # Spellings that differ only by case or width are one level, under the most common of them.
        folded = text.where(text.str.len() < 2, text.str.normalize("NFKC").str.casefold())
        usual = text[np.argsort(-rows, kind="stable")].groupby(folded).transform("first")
        usual = usual if dialect.folds_case else text
        values = usual.reindex(text.index).astype("category")
    assert values is not None
    return pd.Series(values.array.take(codes, allow_fill=True), column.index), kind


def _numbers(text: Any, decimal: str, *, truths: bool) -> Any:
    text = text.str.normalize("NFKC").str.replace("\u2212", "-")
    if truths:
        text = text.str.lower().replace({"true": "1", "yes": "1", "false": "0", "no": "0"})
    used = [sign for sign in CURRENCIES if text.str.contains(sign, regex=False).any()]
    if len(used) == 1:  # amounts in several currencies aren't one column of numbers
        text = text.str.replace(f" ?[{used[0]}] ?", "", regex=True)
    text = text.str.replace(r"^\((\d[^()]*)\)$", r"-\1", regex=True)  # as accountants write a loss
    groups = "[,' \u2019]" if decimal == "." else "[.' \u2019]"
    grouped = text.str.fullmatch(
        rf"[-+]?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:{re.escape(decimal)}\d*)?"
    )
    text = text.where(~grouped, text[grouped].str.replace(groups, "", regex=True))
    if decimal == ",":
        text = text.where(~text.str.contains(".", regex=False)).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(np.float64)


def _dates(text: Any, day_first: bool | None) -> list[Any]:
    """Every way of reading the column. A time is that of its own clock, whatever its zone."""
    text = text.str.replace(_ZONE, r"\1", regex=True)
    examples = text[text.str.match(_DATE, na=False)].head(50)
    formats = set()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a guess goes against dayfirst
        for example in examples[~examples.str.match(r"\d{4}-")]:
            whole, short = _SHORT_YEAR.subn(r"\g<1>20\2", example)  # it can't guess a short year
            for first in (False, True) if day_first is None else (day_first,):
                if (found := guess_datetime_format(whole, first)) and not re.match(r"%Y.%d", found):
                    formats.add(found.replace("%Y", "%y") if short else found)
    if day_first is not None:
        formats = {f for f in formats if f.startswith("%d") == day_first} or formats
    return [pd.to_datetime(text, format=f, errors="coerce") for f in sorted(formats) or ["ISO8601"]]
