"""File names for a test's figures and baselines: safe, distinct, and the same on every run."""

import hashlib
import re
from pathlib import Path

BASELINES = "__autovi__"

_LONGEST = 100
_SIMPLE = re.compile(r"[A-Za-z0-9_]+")


def file_stem(parts: list[str], name: str | None, count: int) -> str:
    """`count` is 1 for a test's first check of this name, 2 for its second, and so on.

    Names that had to be changed, or that differ only by letter case, get a hash to tell them apart.
    """
    stem = "-".join(parts) + (f"--{name}" if name else "")
    simple = all(map(_SIMPLE.fullmatch, [*parts, *filter(None, [name])]))
    ending = parts[-1] + (name or "")
    if not simple or len(stem) > _LONGEST or ending != ending.lower():
        short = re.sub(r"[^A-Za-z0-9_]+", "-", stem)[:_LONGEST].strip("-")
        stem = f"{short or 'check'}-{digest(repr((parts, name)))}"
    return stem if count == 1 else f"{stem}.{count}"


def figure_name(nodeid: str, name: str | None, count: int) -> str:
    file, _, test = nodeid.partition("::")
    return (
        file_stem([*file.removesuffix(".py").split("/"), *test.split("::")], name, count) + ".png"
    )


def baseline_path(test_file: Path, nodeid: str, name: str | None, count: int) -> Path:
    stem = file_stem(nodeid.partition("::")[2].split("::"), name, count)
    return test_file.parent / BASELINES / test_file.stem / f"{stem}.yaml"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]


def shown(path: Path, root: Path) -> str:
    """Relative to the root, where it lies under it."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
