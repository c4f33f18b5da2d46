"""The data files of a folder or glob, and the columns that its folders' names give."""

import glob
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from pytest_autovi.data.reader import is_parquet
from pytest_autovi.errors import CannotCheck

# These keep replaced files beside the live ones, and only their own logs tell which is which.
_TABLE_FORMATS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")  # a leading zero makes a code


def data_files(data: Path) -> list[Path]:
    """Every file but writers' own marks, whose names start with `_` or `.`, as `_SUCCESS` does."""
    root = _root(data)
    found = [data] if data.is_dir() else map(Path, glob.glob(str(data), recursive=True))  # noqa: PTH207
    paths = {path.absolute() for top in found for path in _files_under(top)}
    for folder in {parent for path in paths for parent in path.parents}:
        for mark, name in _TABLE_FORMATS.items():
            if any(folder.glob(mark)):
                raise CannotCheck(
                    f"{folder} is a {name} table, whose folder also holds rows that were replaced "
                    "or deleted. Export its current rows as Parquet"
                )
    files: dict[Path, Path] = {}  # by their targets, so that a link adds no file twice
    for path in sorted(paths):
        parts = path.relative_to(root).parts
        if not any(part.startswith(("_", ".")) and "=" not in part for part in parts):
            files.setdefault(path.resolve(), path)
        elif is_parquet(path.name):
            raise CannotCheck(
                f"{path} may be data, or a writer's leftover, since a name in its path starts with "
                "'_' or '.'. Rename it, or delete it"
            )
    return list(files.values())


def folder_keys(files: list[Path]) -> list[dict[str, Any]]:
    """For each file, the values that folders such as `day=2024-01-01` give, as Arrow scalars."""
    texts = []
    for file in files:
        parts = (part.partition("=") for part in file.parent.parts)
        texts.append({unquote(name): unquote(value) for name, is_key, value in parts if is_key})
    types = {}
    for name in {name for keys in texts for name in keys}:
        values = {keys.get(name, _NULL_KEY) for keys in texts} - {_NULL_KEY}
        if all(map(_PLAIN_NUMBER.fullmatch, values)):
            types[name] = pa.float64() if any("." in value for value in values) else pa.int64()
    return [
        {
            name: pa.scalar(None if text == _NULL_KEY else text, pa.string()).cast(
                types.get(name, pa.string())
            )
            for name, text in keys.items()
        }
        for keys in texts
    ]


def _files_under(top: Path) -> list[Path]:
    walk = os.walk(top, followlinks=True)
    return [Path(at, name) for at, _, names in walk for name in names] if top.is_dir() else [top]


def _root(data: Path) -> Path:
    """The folder that the user named: all of a glob before its first wildcard."""
    path = data.absolute()
    return next(folder for folder in (path, *path.parents) if folder.is_dir())
