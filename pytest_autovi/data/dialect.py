"""How a file was saved, as far as the user says. Imports nothing heavy."""

import re
from dataclasses import dataclass, field
from typing import Any

NUMBERS, DATES, CATEGORIES, LABELS = "numbers", "dates", "categories", "labels"


@dataclass(frozen=True)
class Dialect:
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] = ()  # marks of a missing value, beside the usual ones
    header_row: int | None = None  # its line, counted from 1
    day_first: bool | None = None
    sheet: str | None = None  # of a workbook
    folds_case: bool = True  # whether levels that differ only by letter case are one
    # How messages name these options, which depends on where they are set.
    spelling: str = field(default="{name}:", compare=False)

    def without_marks(self, column: Any) -> Any:
        """A pandas column, with each mark of a missing value, such as -999, made missing."""
        if not self.missing or column.dtype.kind not in "fiuO":
            return column
        numbers = [float(mark) for mark in self.missing if re.fullmatch(r"-?\d+\.?\d*", mark)]
        column = column.mask(column.isin([*self.missing, *numbers]))
        return column.cat.remove_unused_categories() if column.dtype == "category" else column

    def option(self, name: str) -> str:
        label = name.replace("_", " ").capitalize()
        return self.spelling.format(name=name, flag=name.replace("_", "-"), label=label)
