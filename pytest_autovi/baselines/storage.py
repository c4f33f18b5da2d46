"""The baseline file: read in any released format, and written atomically."""

import os
import secrets
import stat
from functools import lru_cache
from pathlib import Path

import msgspec
import yaml

from pytest_autovi.baselines.document import FORMAT_VERSION, Document
from pytest_autovi.baselines.format_1 import migrate
from pytest_autovi.errors import CannotCheck

MAX_BYTES = 50_000_000

_HEADER = "# A pytest-autovi baseline: a model's errors in sum, and no rows. Don't edit it.\n"
_TABLES = "# The rest is for the checks. `autovi diff OLD NEW` compares two baselines.\n"
_READABLE = (
    "format_version",
    "rows",
    "metrics",
    "made_from",
    "rows_without_prediction",
    "left_out",
)


def text_of(document: Document) -> str:
    """The figures that a reviewer reads come first, one to a line."""
    data = msgspec.json.decode(msgspec.json.encode(document))
    head = {key: data.pop(key) for key in _READABLE if key in data}
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    head_text, tables = (
        yaml.dump(
            part,
            Dumper=dumper,
            default_flow_style=flow,
            sort_keys=False,
            width=100_000,
            allow_unicode=True,
        )
        for part, flow in ((head, False), (data, None))
    )
    return f"{_HEADER}{head_text}{_TABLES}{tables}"


def read(path: Path) -> tuple[Document, str]:
    """The document, and the file's text."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes")
        text = path.read_text("utf-8-sig")
        parsed = _parse(text)
    except FileNotFoundError:
        raise CannotCheck(
            f"There is no baseline at {path}. Make one with `autovi baseline`, or with "
            "Baseline.of(model).save(path)."
        ) from None
    except OSError as error:
        raise CannotCheck(f"The baseline {path} can't be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        # YAML's own messages quote the file, which may be someone's data.
        cause = getattr(error, "problem", None) or " ".join(str(error).split())
        raise CannotCheck(
            f"{path} is damaged, or isn't a baseline: {cause}. It was left as it is. Restore it "
            "from version control, or delete it and make a new one."
        ) from None
    if isinstance(parsed, int):
        raise CannotCheck(
            f"{path} is from a newer pytest-autovi: it has format {parsed}, and this one reads up "
            f"to {FORMAT_VERSION}. It was left as it is. Upgrade pytest-autovi."
        )
    return parsed, text


@lru_cache(maxsize=8)
def _parse(text: str) -> Document | int:
    """Or the version of a format that is too new."""
    data = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    version = data.get("format_version") if isinstance(data, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("it has no format_version")
    if version > FORMAT_VERSION:
        return version
    return migrate(data) if version == 1 else msgspec.convert(data, Document)


def write(text: str, path: Path) -> None:
    """A file that isn't a readable baseline is never replaced."""
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size):
            read(path)
        replace_atomically(text, path)
    except OSError as error:
        raise CannotCheck(f"The baseline {path} can't be written: {error.strerror}.") from None


def replace_atomically(text: str, path: Path) -> None:
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as file:
            if path.exists():
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
