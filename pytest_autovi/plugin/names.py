"""File names for a test's figures and baselines: safe, distinct, and the same on every run."""

import hashlib
import re
from pathlib import Path
from typing import Any

import pytest

BASELINES = "__autovi__"

_LONGEST = 100
_SIMPLE = re.compile(r"[A-Za-z0-9_]+")


def file_stem(parts: list[str], name: str | None, count: int, *, hashed: bool = False) -> str:
    """`count` is 1 for a test's first check of this name, 2 for its second, and so on.

    Names that had to be changed, or that differ only by letter case, get a hash to tell them apart.
    """
    stem = "-".join(parts) + (f"--{name}" if name else "")
    simple = all(map(_SIMPLE.fullmatch, [*parts, *filter(None, [name])]))
    ending = parts[-1] + (name or "")
    if hashed or not simple or len(stem) > _LONGEST or ending != ending.lower():
        short = re.sub(r"[^A-Za-z0-9_]+", "-", stem)[:_LONGEST].strip("-")
        stem = f"{short or 'check'}-{digest(repr((parts, name)))}"
    return stem if count == 1 else f"{stem}.{count}"


def figure_name(nodeid: str, name: str | None, count: int) -> str:
    file, _, test = nodeid.partition("::")
    parts = [*file.removesuffix(".py").split("/"), *test.split("::")]
    return file_stem(parts, name, count, hashed=nodeid != nodeid.lower()) + ".png"


def baseline_path(item: pytest.Item, name: str | None, count: int) -> Path:
    """From the test's own names, since xdist may add to its id."""
    chain = item.listchain()
    nodes = chain[max(k for k, node in enumerate(chain) if isinstance(node, pytest.File)) + 1 :]
    parts = "::".join(node.name for node in nodes).split("::")
    folder = item.path.parent / BASELINES / item.path.stem
    hashed = any(map(_has_twin, nodes))
    path = folder / f"{file_stem(parts, name, count, hashed=hashed)}.yaml"
    # A committed file keeps its name: from before a twin was added, or from the id with its group.
    earlier = parts, item.nodeid.partition("::")[2].split("::")
    kept = {file.name for file in folder.glob("*.yaml")}
    names = [path.name, *(f"{file_stem(p, name, count)}.yaml" for p in earlier)]
    return folder / next((name for name in names if name in kept), path.name)


def _has_twin(node: Any) -> bool:
    """Whether a sibling's name differs only by case, which some file systems ignore."""
    siblings = dir(getattr(node.parent, "obj", None))
    return sum(name.lower() == node.name.lower() for name in siblings) > 1


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:10]


def shown(path: Path, root: Path) -> str:
    """Relative to the root, where it lies under it."""
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
