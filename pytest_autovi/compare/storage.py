"""The baseline file: read in any released format, and written atomically."""

import os
import secrets
import stat
from pathlib import Path

import msgspec
import yaml

from pytest_autovi.compare import format_1, format_2
from pytest_autovi.compare.document import FORMAT_VERSION, Document
from pytest_autovi.errors import CannotCheck

MAX_BYTES = 50_000_000
_MIGRATIONS = {1: format_1.migrate, 2: format_2.migrate}

_HEADER = "# A pytest-autovi baseline: a model's errors in sum. Don't edit it.\n"
_TABLES = "# The rest is for the checks. `autovi diff OLD NEW` compares two baselines.\n"
_READABLE = (
    "format_version",
    "output",
    "rows",
    "metrics",
    "made_from",
    "rows_without_prediction",
    "left_out",
    "notes",
)


def text_of(documents: tuple[Document, ...]) -> str:
    return _HEADER + "---\n".join(map(_text_of_one, documents))


def _text_of_one(document: Document) -> str:
    """The figures that a reviewer reads come first, one to a line."""
    data = msgspec.json.decode(msgspec.json.encode(document))
    head = {key: data.pop(key) for key in _READABLE if key in data}
    if document.errors and document.errors.capped:
        head_note = "# It had wild rows, so its metrics are of capped errors.\n"
    else:
        head_note = ""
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
    return f"{head_note}{head_text}{_TABLES}{tables}"


def text_at(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes")
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        raise CannotCheck(
            f"There is no baseline at {path}. Make one with `autovi baseline`, or with "
            "Baseline.of(model).save(path)."
        ) from None
    except OSError as error:
        raise CannotCheck(f"The baseline {path} can't be read: {error.strerror}.") from None
    except ValueError as error:
        raise _damaged(path, error) from None


def parsed(text: str, path: Path) -> tuple[Document, ...]:
    """A file of any released format, as a document of today's for each output."""
    try:
        data, *others = [*yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))] or [
            None
        ]
        version = data.get("format_version") if isinstance(data, dict) else None
        if not isinstance(version, int) or version < 1:
            raise ValueError("it has no format_version")
        if version == FORMAT_VERSION:
            documents = msgspec.convert([data, *others], tuple[Document, ...])
            outputs = {document.output for document in documents} - {None}
            if len(outputs) != (len(documents) if others else 0):
                raise ValueError("its outputs don't add up")
            return documents
        if version < FORMAT_VERSION:
            return (_MIGRATIONS[version](data),)
    except (yaml.YAMLError, ValueError, LookupError, ArithmeticError, RecursionError) as error:
        raise _damaged(path, error) from None
    raise CannotCheck(
        f"{path} is from a newer pytest-autovi: it has format {version}, and this one reads up "
        f"to {FORMAT_VERSION}. It was left as it is. Upgrade pytest-autovi."
    )


def _damaged(path: Path, error: Exception) -> CannotCheck:
    # YAML's own messages quote the file, which may be someone's data.
    cause = getattr(error, "problem", None) or " ".join(str(error).split())
    return CannotCheck(
        f"{path} is damaged, or isn't a baseline: {cause}. It was left as it is. Restore it "
        "from version control, or delete it and make a new one."
    )


def write(text: str, path: Path) -> None:
    """A file that isn't a readable baseline is never replaced."""
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size):
            parsed(text_at(path), path)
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
