"""An uploaded table, and a guess at what its columns are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pytest_autovi.errors import CannotCheck
from pytest_autovi.files.cells import CATEGORIES, NUMBERS, converted
from pytest_autovi.files.layout import simplified
from pytest_autovi.files.reader import DataFile

MAX_MEGABYTES = 50
_MAX_CELLS = 20_000_000  # a small gzipped file can hold a great many
_MAX_COLUMNS = 500

# The page's column pickers, with the names that each is matched to, the likeliest first.
ROLES = {
    "fitted": (
        "fitted",
        "fitted_values",
        "fittedvalues",
        "fit",
        "prediction",
        "predicted",
        "pred",
        "y_pred",
        "yhat",
    ),
    "resid": ("resid", "residual", "residuals", "error"),
    "outcome": ("y", "y_true", "outcome", "actual", "observed", "target"),
    "sample": ("sample", "plot", "label"),
}


@dataclass(frozen=True)
class Upload:
    name: str
    frame: pd.DataFrame  # as text, until a column is given a role
    decimal: str | None = "."

    @classmethod
    def read(cls, path: Path, name: str) -> "Upload":
        """Read the file, and delete it."""
        try:
            if name.lower().endswith(".gz"):
                path = path.rename(path.with_suffix(".gz"))
            known = [
                prefix + alias
                for aliases in ROLES.values()
                for alias in aliases
                for prefix in ("", ".")
            ]
            file = DataFile(path, known, name)
            columns = [column for column in file.names if column]
            if not 2 <= len(columns) <= _MAX_COLUMNS:
                raise CannotCheck(
                    f"{name} must have 2 to {_MAX_COLUMNS} columns, but has {len(columns)}."
                )
            frame = file.read(dict.fromkeys(columns, CATEGORIES), _MAX_CELLS // len(columns))
            return cls(name, frame, file.decimal)
        finally:
            path.unlink(missing_ok=True)

    def guess(self, role: str) -> str:
        plain = {simplified(column).lstrip("."): column for column in self.frame.columns}
        return next((plain[alias] for alias in ROLES[role] if alias in plain), "")

    def numbers(self, column: str) -> "pd.Series[Any]":
        values = self.frame[column]
        if values.dtype.kind == "f":
            return values
        return converted(values, NUMBERS, self.decimal, lambda line: f"On line {line:,}")[0]

    def labels(self, column: str) -> list[str]:
        found = self.frame[column].dropna().astype(str).unique()[:1000]
        return sorted(found, key=lambda label: (len(label), label))
