"""An uploaded table, and a guess at what its columns are."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.arrays import rms
from pytest_autovi.data.dialect import LABELS, NUMBERS, Dialect
from pytest_autovi.data.layout import simplified
from pytest_autovi.data.reader import Upload, open_table
from pytest_autovi.errors import CannotCheck

MAX_MEGABYTES = 50
_MAX_CELLS = 20_000_000  # a small gzipped file can hold a great many
_MAX_COLUMNS = 500
_MOST_LABELS = 1000
# A column whose ranks follow the outcome's or the error's this closely was made from them.
_DERIVED, _RANKED_ROWS = 0.9995, 2000
_PAIRED_COLUMNS = 30

# The page's column pickers, with the names that each is matched to, the likeliest first.
ROLES = {
    "fitted": "fitted fitted_values fittedvalues fit prediction predicted pred y_pred yhat",
    "resid": "resid residual residuals",
    "outcome": "y y_true outcome actual observed target",
    "sample": "sample plot label",
}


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
                f"{self._file.remark}"
            )
        self.rows = len(self._file.read({self.columns[0]: LABELS}, _MAX_CELLS // len(self.columns)))

    def guess(self, role: str) -> str:
        plain = {simplified(column).lstrip("."): column for column in self.columns}
        return next((plain[alias] for alias in ROLES[role].split() if alias in plain), "")

    def kind(self) -> str:
        """With an outcome too, residuals are taken for those of least squares only if they are."""
        if not self.guess("resid"):
            return "predictions"
        if self.guess("sample") and self._is_lineup():
            return "lineup"
        with suppress(CannotCheck):
            if self.guess("outcome") and self.guess("fitted"):
                names = [self.guess("fitted"), self.guess("resid")]
                fitted, resid = self._file.read(dict.fromkeys(names, NUMBERS)).dropna().to_numpy().T
                is_orthogonal = abs(fitted @ resid) <= 0.02 * rms(resid) * np.linalg.norm(fitted)
                return "residuals" if is_orthogonal else "predictions"
        return "residuals"

    def labels(self, column: str) -> list[str]:
        found = self._file.read({column: LABELS})[column].dropna().astype(str).unique()
        return sorted(found[:_MOST_LABELS], key=lambda label: (len(label), label))

    def derived(self, prediction: str, other: str, *, is_resid: bool) -> dict[str, str]:
        """The columns that were made from the outcome, each with how.

        `other` is the outcome's column, or the residuals'. Such a column would fail any model.
        """
        names = [name for name in self.columns if name not in (prediction, other)]
        found = {name: "a diagnostic of the fit" for name in names if name.startswith(".")}
        numbers: dict[str, Any] = {}
        for name in dict.fromkeys([prediction, other, *names]):
            with suppress(CannotCheck, StopIteration):  # Run will say what is wrong
                column = next(self._file.batches({name: None}))[name].head(_RANKED_ROWS)
                numbers |= {name: column * 1.0} if column.dtype.kind in "fiu" else {}
        if prediction not in numbers or other not in numbers:
            return found
        mu = numbers.pop(prediction)
        y = numbers.pop(other) + (mu if is_resid else 0)
        error = y - mu
        made = {"the outcome": y, "the error": error, "the error's size": error.abs()}
        made |= {"the relative error": error / y, "the relative error's size": (error / y).abs()}
        for name, x in list(numbers.items())[:_PAIRED_COLUMNS]:
            made |= {f"the outcome over {name}": y / x, f"the outcome less {name}": y - x}
        with np.errstate(all="ignore"):
            columns = [*made.values(), *numbers.values(), mu]
            ranks = pd.DataFrame(np.column_stack(columns)).rank()
            follows = np.nan_to_num(np.abs(np.corrcoef(ranks.fillna(ranks.mean()).to_numpy().T)))
        for k, name in enumerate(numbers):
            # What follows the prediction as closely is only a good predictor.
            own, chance = follows[len(made) + k], follows[len(made) + k, -1]
            hows = (how for how, r in zip(made, own, strict=False) if r > max(_DERIVED, chance))
            if how := next((how for how in hows if not how.endswith(f" {name}")), None):
                found.setdefault(name, f"it follows {how} exactly")
        return found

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
