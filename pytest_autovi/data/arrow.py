"""Tables whose columns keep their own types: Feather, JSON Lines and Stata."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pytest_autovi.data.cells import are_iso_dates, converted
from pytest_autovi.data.dialect import CATEGORIES, DATES, LABELS, NUMBERS, Dialect
from pytest_autovi.data.reader import DataFile, Upload, opened
from pytest_autovi.errors import CannotCheck

BATCH_ROWS = 500_000


def _feather(file: Any) -> Any:
    from pyarrow import feather

    return feather.read_table(file)


def _json_lines(file: Any) -> Any:
    from pyarrow import json

    return json.read_json(file)


def _stata(file: Any) -> Any:
    """A column is of categories only if each of its values has a label."""
    content = file.read()
    frame = pd.read_stata(io.BytesIO(content), convert_categoricals=False)
    for name, labelled in pd.read_stata(io.BytesIO(content)).select_dtypes("category").items():
        if all(isinstance(label, str) for label in labelled.cat.categories):
            frame[name] = labelled
    return pa.Table.from_pandas(frame, preserve_index=False)


_READERS: dict[str, Callable[[Any], Any]] = {
    "Feather": _feather,
    "JSON Lines": _json_lines,
    "Stata": _stata,
}


class TypedFile(DataFile):
    def __init__(self, data: Path | Upload, dialect: Dialect, format: str) -> None:
        super().__init__(data, dialect)
        with self.reading(), opened(data) as file:
            self._table = _READERS[format](file)
        self.names = self._table.column_names

    def _frames(
        self, places: dict[str, int], kinds: dict[str, str | None]
    ) -> Iterator[pd.DataFrame]:
        for start in range(0, len(self._table), BATCH_ROWS):
            batch = self._table.slice(start, BATCH_ROWS)
            columns = {
                name: typed(name, batch[place], kinds[name], self.dialect, start + 1)
                for name, place in places.items()
            }
            yield pd.DataFrame(columns, copy=False)


def typed(name: str, array: Any, kind: str | None, dialect: Dialect, first: int = 1) -> Any:
    """An Arrow array as a column. `first` is the number of its first row, for messages."""
    if pa.types.is_nested(array.type):
        raise CannotCheck(f"column {name!r} holds lists or records, not one value a row")
    if isinstance(array.type, pa.BaseExtensionType):  # such as a UUID
        array = pa.array([None if cell is None else str(cell) for cell in array.to_pylist()])
    if kind in (CATEGORIES, LABELS) or pa.types.is_dictionary(array.type):
        array = array.cast(pa.string())  # or a null would turn 1 into 1.0
    elif pa.types.is_integer(array.type) and array.type.bit_width < 64:
        array = array.cast(pa.int64())  # or a formula's square would overflow
    elif pa.types.is_decimal(array.type) or pa.types.is_null(array.type):
        array = array.cast(pa.string()).cast(pa.float64())  # a direct cast isn't the nearest
    column = array.to_pandas(strings_to_categorical=True, date_as_object=False)
    column.index += first
    column = dialect.without_marks(column)
    is_text = isinstance(column.dtype, pd.CategoricalDtype)
    if is_text:
        column = column.cat.reorder_categories(sorted(column.cat.categories))
    if is_text and kind is None and are_iso_dates(column.cat.categories):
        kind = DATES
    if is_text and kind in (NUMBERS, DATES):
        return converted(column.rename(name), kind, ".", dialect)[0]
    return column
