"""A column of text as the numbers, dates or categories that it holds."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from pytest_autovi.errors import CannotCheck
from pytest_autovi.wording import printable

NUMBERS, DATES, CATEGORIES = "numbers", "dates", "categories"

_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "nat")
_TRUTHS = {"true": "1", "false": "0"}
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b"
    r"|\d{1,2}[ -][A-Za-z]{3,9}\.?[ ,-]+\d{2,4}\b"
    r"|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}\b"
)


def converted(
    column: "pd.Series[Any]", kind: str | None, decimal: str | None, place: Callable[[int], str]
) -> tuple["pd.Series[Any]", str | None]:
    """The column as `kind`, or as what most of it holds; and that kind.

    `place` says where a row of the column's index is in the file.
    """
    codes, uniques = pd.factorize(column)
    text = pd.Series(np.asarray(uniques, object), dtype=object).astype(str).str.strip()
    rows = np.bincount(codes[codes >= 0], minlength=len(text))
    present = ~text.str.lower().isin(_MISSING).to_numpy()
    if kind is None and not present.any():
        return pd.Series(np.nan, column.index), None

    def refuse(wrong: Any, why: str) -> CannotCheck:
        first = int(np.flatnonzero(np.append(wrong, False)[codes])[0])
        value = printable(text[codes[first]], 40)
        return CannotCheck(
            f"{place(column.index[first])}, column {column.name!r} holds {value!r}, {why}"
        )

    values: Any = (
        None if kind == CATEGORIES else _numbers(text, decimal or ".", truths=kind == NUMBERS)
    )
    if kind is None:
        half = rows[present].sum() / 2
        is_date = rows[text.str.match(_DATE).to_numpy(bool)].sum() > half
        kind = (
            DATES
            if is_date
            else NUMBERS
            if rows[values.notna().to_numpy()].sum() >= half
            else CATEGORIES
        )
    if kind == NUMBERS:
        if (
            decimal is None
            and (commas := text.str.contains(",").to_numpy(bool) & values.notna()).any()
        ):
            raise refuse(
                commas,
                "where the comma could be a decimal mark or group thousands. Save the file with "
                "decimal points and no grouping",
            )
        if (stray := present & values.isna().to_numpy()).any():
            raise refuse(
                stray,
                "which isn't a number. Mend or empty that cell, or name the column in "
                "categories if it holds those",
            )
    elif kind == DATES:
        readings = _dates(text.where(present))
        values = min(readings, key=lambda dates: int(dates.isna().sum()))
        if (stray := present & values.isna().to_numpy()).any():
            raise refuse(stray, "which isn't a date like the others")
        for other in readings:
            if other.count() == values.count() and (differs := present & (other != values)).any():
                raise refuse(
                    differs, "which could be day first or month first. Write dates as 2024-12-31"
                )
    else:
        # Spellings that differ only by case or width are one level, under the most common of them.
        folded = text.where(text.str.len() < 2, text.str.normalize("NFKC").str.casefold())
        usual = text[np.argsort(-rows, kind="stable")].groupby(folded).transform("first")
        values = usual.sort_index().where(text != "").astype("category")
    return pd.Series(values.array.take(codes, allow_fill=True), column.index), kind


def _numbers(text: "pd.Series[Any]", decimal: str, *, truths: bool) -> "pd.Series[Any]":
    text = text.str.normalize("NFKC").str.replace("\u2212", "-")
    if truths:
        text = text.str.lower().replace(_TRUTHS)
    groups = "[,' \u2019]" if decimal == "." else "[.' \u2019]"
    grouped = text.str.fullmatch(
        rf"[-+]?[1-9]\d{{0,2}}(?:{groups}\d{{3}})+(?:{re.escape(decimal)}\d*)?"
    )
    text = text.where(~grouped, text[grouped].str.replace(groups, "", regex=True))
    if decimal == ",":
        text = text.where(~text.str.contains(".", regex=False)).str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").astype(np.float64)


def _dates(text: "pd.Series[Any]") -> list["pd.Series[Any]"]:
    """Every way of reading the column."""
    examples = text[text.str.match(_DATE, na=False)].head(50)
    if not len(examples) or re.match(r"\d{4}-", examples.iloc[0]):
        return [pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when a guess goes against dayfirst
        formats = {
            guess_datetime_format(e, dayfirst=first) for e in examples for first in (False, True)
        }
    known = sorted(f for f in formats if f and not re.match(r"%Y.%d", f))
    return [pd.to_datetime(text, format=f, errors="coerce", utc=True) for f in known or ["ISO8601"]]
