"""An uploaded table, and a guess at what its columns are."""

from contextlib import suppress

import numpy as np
import pandas as pd

from pytest_autovi.data.dialect import LABELS, NUMBERS, Dialect
from pytest_autovi.data.layout import simplified
from pytest_autovi.data.reader import Upload, open_table
from pytest_autovi.errors import CannotCheck

MAX_MEGABYTES = 50
_MAX_CELLS = 20_000_000  # a small gzipped file can hold a great many
_MAX_COLUMNS = 500
_MOST_LABELS = 1000
# A column whose ranks follow the outcome's or the error's this closely was made from them.
_DERIVED, _RANKED_ROWS = 0.995, 2000

# The page's column pickers, with the names that each is matched to, the likeliest first.
ROLES = {
    "fitted": "fitted fitted_values fittedvalues fit prediction predicted pred y_pred yhat",
    "resid": "resid residual residuals",
    "outcome": "y y_true outcome actual observed target",
    "sample": "sample plot label",
}
_NOT_FEATURES = {"id", "error", "err", "diff", "loss", "ape", "unnamed:", *ROLES["resid"].split()}


class Preview:
    def __init__(self, upload: Upload, dialect: Dialect) -> None:
        self.upload = upload
        known = [
            dot + name for names in ROLES.values() for name in names.split() for dot in ("", ".")
        ]
        self._file = open_table(upload, known, dialect)
        self.columns = [
            name for name in self._file.names if self._file.names.count(name) == 1 and name
        ]
        if not 2 <= len(self.columns) <= _MAX_COLUMNS:
            raise CannotCheck(
                f"{upload} must have 2 to {_MAX_COLUMNS} columns, but has {len(self.columns)}."
            )
        self.rows = len(self._file.read({self.columns[0]: LABELS}, _MAX_CELLS // len(self.columns)))

    def guess(self, role: str) -> str:
        plain = {simplified(column).lstrip("."): column for column in self.columns}
        return next((plain[alias] for alias in ROLES[role].split() if alias in plain), "")

    def kind(self) -> str:
        if not self.guess("resid"):
            return "predictions"
        return "lineup" if self.guess("sample") and self._is_lineup() else "residuals"

    def labels(self, column: str) -> list[str]:
        found = self._file.read({column: LABELS})[column].dropna().astype(str).unique()
        return sorted(found[:_MOST_LABELS], key=lambda label: (len(label), label))

    def features(self, outcome: str, prediction: str) -> list[str]:
        """The other columns, but for identifiers and those that were made from the outcome."""
        names = [
            name
            for name in self.columns
            if name not in (outcome, prediction)
            and not name.startswith(".")
            and not _NOT_FEATURES & {*simplified(name).split("_")}
        ]
        with suppress(CannotCheck):  # Run will say what is wrong
            kinds = {**dict.fromkeys(names), outcome: NUMBERS, prediction: NUMBERS}
            frame = next(self._file.batches(kinds)).head(_RANKED_ROWS)
            y, error = frame[outcome], frame[outcome] - frame[prediction]
            numbers = frame[names].select_dtypes("number").rank()
            with np.errstate(all="ignore"):
                made = (y, error, error.abs(), error / y, (error / y).abs())
                follows = pd.concat([numbers.corrwith(m.rank()).abs() for m in made], axis=1)
            return [name for name in names if not follows.max(axis=1).get(name, 0) > _DERIVED]
        return names

    def _is_lineup(self) -> bool:
        """The plots of a lineup share their fitted values, and rows that share an ID don't."""
        label, fitted = self.guess("sample"), self.guess("fitted")
        if label.startswith("."):
            return True
        with suppress(CannotCheck):
            frame = self._file.read({label: LABELS, fitted: NUMBERS})
            plots = frame.groupby(label, observed=True)[fitted].agg(["size", "min", "max"])
            return len(plots) > 1 and plots["size"].min() >= 8 and len(plots.drop_duplicates()) == 1
        return False
