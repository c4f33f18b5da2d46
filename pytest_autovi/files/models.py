"""A source -> what the checks take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pytest_autovi.data.columns import OF_PREDICTIONS
from pytest_autovi.data.dialect import CATEGORIES, LABELS, NUMBERS
from pytest_autovi.data.reader import DataFile, open_table
from pytest_autovi.errors import CannotCheck
from pytest_autovi.files import formulas
from pytest_autovi.files.exports import require_least_squares
from pytest_autovi.files.source import Source
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds.predictions import from_predictions
from pytest_autovi.fits.kinds.residuals import from_residuals
from pytest_autovi.fits.partitions import Partitions
from pytest_autovi.fits.registry import as_fits
from pytest_autovi.fits.several import Several
from pytest_autovi.options import MULTINOMIAL, names_in
from pytest_autovi.result import Result

Kinds = dict[str, str | None]

_CONNECT_SECONDS = 10


def check_source(
    source: Source, options: dict[str, Any], progress: Callable[[int], None] = lambda rows: None
) -> Result:
    from pytest_autovi.fixes.search import check_with_fix

    source.require_labels()
    source, file, kinds = _open(source)
    frame = file.read(kinds, progress=progress)
    if not (source.formula or source.prediction):
        require_least_squares(source, _open(source)[1], frame)
    columns = {
        "extra": list(source.extra),
        "coords": list(source.coords),
        "time": source.time,
        "groups": source.groups,
    }
    given: dict[str, Any] = {option: frame[names] for option, names in columns.items() if names}
    plain = partial(_as_pandas_reads, source.data)
    return check_with_fix(_model(source, file, frame), frame=plain, **given, **options)


def _as_pandas_reads(path: Any) -> pd.DataFrame | None:
    """With no options, as someone who pastes a fix would."""
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet}.get(Path(str(path)).suffix.lower())
    try:
        return read(path) if read and isinstance(path, Path) else None  # type: ignore[operator]
    except (OSError, ValueError):
        return None


def read_lineup(source: Source, label: str) -> dict[str, Any]:
    """As the columns that `score_lineup` takes."""
    kinds = {source.fitted: NUMBERS, source.resid: NUMBERS, label: LABELS}
    frame = open_table(source.data, kinds, source.dialect).read(kinds)
    return {".fitted": frame[source.fitted], ".resid": frame[source.resid], ".sample": frame[label]}


def like_baseline(source: Source, baseline: Path, options: dict[str, Any]) -> Source:
    """The source with the baseline's features, unless it names its own, and read as they were."""
    from pytest_autovi.compare.baseline import Baseline

    documents = Baseline.load(baseline).documents
    stored = documents[0]
    axes = {view.name: view.axis for view in stored.views[1:] if view.name not in OF_PREDICTIONS}
    optional = [] if source.features else list(axes)
    optional += [stored.periods.column] if stored.periods else []
    factors = [name for name in source.features or axes if name in axes and not axes[name].bounds]
    source = replace(source, optional=tuple(optional), categories=(*source.categories, *factors))
    made = stored.made_from
    if source.prediction and not (source.quantile or source.interval or source.family):
        quantile, interval = (
            tuple(dict.fromkeys(filter(None, (getattr(d.made_from, k) for d in documents)))) or None
            for k in ("quantile", "interval")
        )
        family = MULTINOMIAL if made.classes else None
        source = replace(source, quantile=quantile, interval=interval, family=family)
    source = replace(source, quantile=source.quantile or made.quantile)
    if source.y and options.get("late_labels"):
        file = open_table(source.data, [*_spellings(source), *axes], source.dialect)
        has_labels = any(file.find(name) is not None for name in _named(source.y, file))
        return source if has_labels else replace(source, y=None)
    return source


@contextmanager
def batches(source: Source, progress: Callable[[int], None] = lambda rows: None) -> Iterator[Any]:
    """A source's rows as a model, to be read here or, with a scheduler, by its workers."""
    if source.prediction:  # to the model that made them, "oslo" was not "Oslo"
        source = replace(source, dialect=replace(source.dialect, folds_case=False))
    if not source.scheduler:
        yield _Batches(source, progress)
        return
    from pytest_autovi.data.parquet import ParquetFiles

    source, file, kinds = _open(source)
    if not (isinstance(file, ParquetFiles) and source.prediction):
        raise CannotCheck("A scheduler's workers read predictions from Parquet files only.")
    if not find_spec("distributed"):
        raise CannotCheck("A scheduler needs Dask. Install the dask extra, pytest-autovi[dask].")
    from dask.delayed import delayed
    from distributed import Client

    try:
        client = Client(source.scheduler, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise CannotCheck(f"There is no Dask scheduler at {source.scheduler}: {error}") from None
    with client:
        yield Partitions([delayed(_Part(source, part, kinds))() for part in file.parts()])


@dataclass(frozen=True)
class _Batches:
    """Its fits, as often as they are asked for. Predictions are read a part at a time."""

    source: Source
    progress: Callable[[int], None]

    def __iter__(self) -> Iterator[Fit | Several]:
        source, file, kinds = _open(self.source)
        for frame in file.batches(kinds) if source.prediction else [file.read(kinds)]:
            yield as_fits(_model(source, file, frame))
            self.progress(len(frame))


class _Part:
    """What a worker runs. It isn't a dataclass, since Dask would take that apart."""

    def __init__(self, source: Source, file: DataFile, kinds: Kinds) -> None:
        self._source, self._file, self._kinds = source, file, kinds

    def __call__(self) -> Fit | Several:
        frames = list(self._file.batches(self._kinds)) or [
            pd.DataFrame(dict.fromkeys(self._kinds, np.empty(0)))
        ]
        return as_fits(_model(self._source, self._file, _joined(frames)))


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Categories stay categories, though each batch has its own levels."""

    def column(name: Any) -> Any:
        parts = [frame[name] for frame in frames]
        if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
            return pd.api.types.union_categoricals(parts, sort_categories=True)
        return pd.concat(parts, ignore_index=True)

    return pd.DataFrame({name: column(name) for name in frames[0]}, copy=False)


def _open(source: Source) -> tuple[Source, DataFile, Kinds]:
    """Also gives the source as the file's own columns settle it."""
    is_export = not (source.formula or source.prediction)
    numbers = [source.fitted, source.resid] if is_export else []
    kinds: Kinds = dict.fromkeys(
        filter(None, [*source.features, *source.extra, source.time, source.period, *source.row_id])
    )
    kinds |= dict.fromkeys(
        filter(None, [*numbers, source.weights, source.offset, *source.coords]), NUMBERS
    )
    wanted = [
        *kinds,
        *_spellings(source),
        *source.optional,
        *formulas.words_in(source.formula or ""),
    ]
    file = open_table(source.data, wanted, source.dialect)
    if is_export and file.find(source.resid) is None:
        raise CannotCheck(
            f"{source.data} has no {source.resid} column, so say what to check: "
            "give a formula, or y "
            f"and prediction. Its columns are {', '.join(map(repr, file.names[:20]))}."
        )
    if source.prediction:
        y, prediction = (_named(names, file) for names in (source.y, source.prediction))
        source = replace(source, y=y or None, prediction=prediction)
        kinds |= dict.fromkeys(y, CATEGORIES if source.family == MULTINOMIAL else NUMBERS)
        kinds |= dict.fromkeys(prediction, NUMBERS)
    present = [name for name in source.optional if file.find(name) is not None]
    if not source.formula:
        features = dict.fromkeys(filter(None, [*source.features, *present, source.period]))
        source = replace(source, features=tuple(features))
    else:
        source = replace(source, formula=formulas.with_quoted_names(source.formula, file.names))
        in_formula = formulas.columns_in(source.formula or "")
        found = {name: kind for name, kind in in_formula.items() if file.find(name) is not None}
        kinds = (found or in_formula) | kinds  # with none found, reading will say which is missing
    kinds |= {name: None for name in present if name not in kinds}
    kinds |= {source.groups: None} if source.groups and source.groups not in kinds else {}
    factors = [name for name in source.categories if name in kinds or name not in source.optional]
    return source, file, kinds | dict.fromkeys(factors, CATEGORIES)


def _spellings(source: Source) -> list[str]:
    """Every name that the outcomes and predictions may stand for."""
    names = [*source.outcomes, *source.predictions]
    return list(dict.fromkeys(part for name in names for part in (name, *names_in(name))))


def _named(names: str | tuple[str, ...] | None, file: DataFile) -> tuple[str, ...]:
    """Commas part several names, unless one column has them all in its own."""
    if not isinstance(names, str):
        return names or ()
    return (names,) if file.find(names) is not None else tuple(names_in(names) or [names])


def _model(source: Source, file: DataFile, frame: pd.DataFrame) -> Any:
    if source.formula:
        return formulas.fitted(source, frame, file.names)
    X = frame[list(source.features)] if source.features else None
    if not source.prediction:
        return from_residuals(fitted=frame[source.fitted], resid=frame[source.resid], X=X)
    y, prediction = (
        frame[list(names) if names[1:] else names[0]] if names else None
        for names in (source.outcomes, source.predictions)
    )
    return from_predictions(
        y,
        prediction,
        X=X,
        family=source.family,
        weights=frame[source.weights] if source.weights else None,
        quantile=source.quantile,
        interval=source.interval,
        row_id=frame[list(source.row_id)] if source.row_id else None,
    )
