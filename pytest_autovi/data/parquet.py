"""A Parquet file, or a folder or glob of them. Columns keep their own types."""

from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from pytest_autovi.data.arrow import BATCH_ROWS, typed
from pytest_autovi.data.dialect import Dialect
from pytest_autovi.data.folders import data_files, folder_keys
from pytest_autovi.data.reader import DataFile, Upload
from pytest_autovi.errors import CannotCheck

_PART_ROWS = 2_000_000  # about as many as one task reads


class ParquetFiles(DataFile):
    def __init__(self, data: Path | Upload, dialect: Dialect) -> None:
        super().__init__(data, dialect)
        # Each piece is a file, the columns that its folders' names give, and its row groups.
        self._pieces: list[tuple[Any, dict[str, Any], list[int] | None]] = []
        with self.reading():
            if isinstance(data, Upload) or data.is_file():
                self._pieces = [
                    (pa.py_buffer(data.content) if isinstance(data, Upload) else data, {}, None)
                ]
            else:
                files = data_files(data)
                self._pieces = [
                    (path, keys, None) for path, keys in zip(files, folder_keys(files), strict=True)
                ]
            if not self._pieces:
                raise FileNotFoundError
            names: dict[str, None] = {}
            for path, keys, _ in self._pieces:
                with _opened(path) as file:
                    names |= dict.fromkeys([*file.schema_arrow.names, *keys])
            self.names = list(names)

    def parts(self) -> Iterator["ParquetFiles"]:
        """The same table in parts that can be read apart, in order."""
        for path, keys, _ in self._pieces:
            with self.reading(), _opened(path) as file:
                count, rows = file.num_row_groups, file.metadata.num_rows
            step = max(round(_PART_ROWS * count / max(rows, 1)), 1)
            for start in range(0, count, step):
                part = copy(self)
                part._pieces = [
                    (Path(path).resolve(), keys, list(range(start, min(start + step, count))))
                ]
                yield part

    def _frames(
        self, places: dict[str, int], kinds: dict[str, str | None]
    ) -> Iterator[pd.DataFrame]:
        own = {name: self.names[place] for name, place in places.items()}
        for path, keys, groups in self._pieces:
            with _opened(path) as file:
                if not file.metadata.num_rows:
                    continue
                stored = {*own.values()} & {*file.schema_arrow.names}
                if lacking := {*own.values()} - stored - {*keys}:
                    raise CannotCheck(
                        f"{path} has no column {lacking.pop()!r}, as the other files do"
                    )
                for batch in file.iter_batches(BATCH_ROWS, groups, [*stored], use_threads=False):
                    arrays = {
                        name: batch[k] if k in stored else pa.repeat(keys[k], len(batch))
                        for name, k in own.items()
                    }
                    yield pd.DataFrame(
                        {
                            name: typed(name, array, kinds[name], self.dialect)
                            for name, array in arrays.items()
                        },
                        copy=False,
                    )


def _opened(path: Any) -> Any:
    # Read as it is needed, so that one huge row group takes no more memory than small ones.
    try:
        return ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
    except pa.ArrowInvalid:
        name = path if isinstance(path, Path) else "it"
        raise CannotCheck(f"{name} isn't a Parquet file, or is cut short") from None
