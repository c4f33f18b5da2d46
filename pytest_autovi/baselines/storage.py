"""The baseline file. docs/baselines.md describes the format."""

import os
import secrets
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from pytest_autovi.arrays import Floats
from pytest_autovi.baselines.axes import MAX_LEVELS, Axis, rounded
from pytest_autovi.baselines.tally import BANDS, MadeFrom, Scale, Table, Tally
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.variables import FITTED

FORMAT_VERSION = 1
MAX_BYTES = 10_000_000

_HEADER = "# A pytest-autovi baseline: counts of a model's errors, and no rows. Don't edit it.\n"
_MEANS = ("mean_error", "rms_error", "mean_outcome")


@dataclass(frozen=True, eq=False)
class Stored:
    document: dict[str, Any]
    made_from: MadeFrom
    rows: int
    unpredicted: int
    rmse: float
    mean_error: float
    mean_outcome: float
    kurtosis: float
    never_negative: bool
    binary: bool
    notes: tuple[str, ...]
    scale: Scale
    axes: dict[str, Axis]
    tables: dict[str, Table]

    @cached_property
    def text(self) -> str:
        options: dict[str, Any] = {"sort_keys": False, "width": 10_000, "allow_unicode": True}
        head = {key: value for key, value in self.document.items() if key not in ("scale", "views")}
        body = {key: self.document[key] for key in ("scale", "views")}
        return str(
            _HEADER
            + yaml.safe_dump(head, default_flow_style=False, **options)
            + yaml.safe_dump(body, default_flow_style=None, **options)
        )


def document(tally: Tally, made_from: MadeFrom, notes: list[str]) -> dict[str, Any]:
    def near(value: float) -> float:
        """Fine against the errors, but coarse enough to hide the last bits of a fit."""
        return rounded(float(value), tally.rmse / 1e4)

    views = []
    for name, axis in tally.axes.items():
        table = tally.tables[name]
        error, squares, outcome = table.means
        views.append(
            {
                "name": name,
                **({"bounds": list(axis.bounds)} if axis.bounds else {"levels": list(axis.levels)}),
                **{
                    key: [near(v) for v in values]
                    for key, values in zip(_MEANS, (error, np.sqrt(squares), outcome), strict=True)
                },
                "counts": table.counts.tolist(),
            }
        )
    return {
        "format_version": FORMAT_VERSION,
        "summary": {
            "rows": tally.rows,
            "rows_without_prediction": tally.unpredicted,
            "rmse": near(tally.rmse),
            "mean_error": near(tally.moments[1] / tally.rows),
            "mean_outcome": near(tally.moments[0] / tally.rows),
            "kurtosis": round(tally.kurtosis, 2),
            "outcome": "binary" if tally.binary else "non-negative" if tally.lowest >= 0 else "any",
            "views": list(tally.axes),
        },
        "made_from": dict(vars(made_from)),
        "notes": notes,
        "scale": {key: list(values) for key, values in vars(tally.scale).items()},
        "views": views,
    }


def parse(data: dict[str, Any]) -> Stored:
    """Raises KeyError, TypeError or ValueError for anything that `document` couldn't have made."""
    summary, made = data["summary"], data["made_from"]
    rows = int(summary["rows"])
    knots = len(data["scale"]["prediction"])
    scale = Scale(
        *(
            tuple(_numbers(data["scale"][k], knots).tolist())
            for k in ("prediction", "centre", "spread")
        )
    )
    axes, tables = {}, {}
    for view in data["views"]:
        name = str(view["name"])
        bounds = _numbers(view.get("bounds", []))
        axes[name] = axis = Axis(tuple(bounds.tolist()), tuple(map(str, view.get("levels", ()))))
        counts = np.array(view["counts"])
        whole = (
            counts.shape == (axis.size, BANDS) and counts.dtype.kind == "i" and counts.min() >= 0
        )
        if (
            not whole
            or counts.sum() != rows
            or axis.size > MAX_LEVELS + 1
            or (np.diff(bounds) <= 0).any()
        ):
            raise ValueError(f"the table of {name!r} doesn't add up")
        error, rms, outcome = (_numbers(view[key], axis.size) for key in _MEANS)
        tables[name] = Table(counts, np.array([error, rms**2, outcome]) * counts.sum(axis=1))
    if list(axes) != summary["views"] or list(axes)[:1] != [FITTED] or not axes[FITTED].bounds:
        raise ValueError("some of its views are missing")
    rmse, mean_error, mean_outcome, kurtosis = _numbers(
        [summary[key] for key in ("rmse", "mean_error", "mean_outcome", "kurtosis")]
    ).tolist()
    if min(rows, rmse, *scale.spread) <= 0 or not knots:
        raise ValueError("its rows and spreads must be above 0")
    return Stored(
        data,
        MadeFrom(**made),
        rows,
        max(int(summary["rows_without_prediction"]), 0),
        rmse,
        mean_error,
        mean_outcome,
        kurtosis,
        summary["outcome"] != "any",
        summary["outcome"] == "binary",
        tuple(map(str, data["notes"])),
        scale,
        axes,
        tables,
    )


def read(path: Path) -> Stored:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes")
        data = yaml.load(path.read_text("utf-8-sig"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        version = data.get("format_version") if isinstance(data, dict) else None
        if not isinstance(version, int) or version < 1:
            raise ValueError("it has no format_version")
        if version <= FORMAT_VERSION:
            return parse(data)
    except FileNotFoundError:
        raise CannotCheck(
            f"There is no baseline at {path}. Make one with `autovi baseline`, or with "
            "Baseline.of(model).save(path)."
        ) from None
    except OSError as error:
        raise CannotCheck(f"The baseline {path} can't be read: {error.strerror}.") from None
    except (
        yaml.YAMLError,
        AttributeError,
        KeyError,
        TypeError,
        ValueError,
        OverflowError,
    ) as error:
        cause = (
            f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        )
        raise CannotCheck(
            f"{path} is damaged, or isn't a baseline: {cause}. It was left as it is. Restore it "
            "from version control, or delete it and make a new one."
        ) from None
    raise CannotCheck(
        f"{path} is from a newer pytest-autovi: it has format {version}, and this one reads up to "
        f"{FORMAT_VERSION}. It was left as it is. Upgrade pytest-autovi."
    )


def write(text: str, path: Path) -> None:
    path = path.resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size):
            read(path)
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
    except OSError as error:
        raise CannotCheck(f"The baseline {path} can't be written: {error.strerror}.") from None


def _numbers(values: Any, count: int | None = None) -> Floats:
    if not isinstance(values, list) or not all(isinstance(v, int | float) for v in values):
        raise ValueError("a list of numbers holds something else")
    array = np.array(values, np.float64)
    if not np.isfinite(array).all() or count not in (None, len(array)):
        raise ValueError("a list of numbers is the wrong length, or isn't finite")
    return array
