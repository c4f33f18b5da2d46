"""A source -> what the checks take."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from pytest_autovi.baselines.baseline import Baseline
from pytest_autovi.errors import CannotCheck
from pytest_autovi.files import formulas
from pytest_autovi.files.cells import CATEGORIES, NUMBERS
from pytest_autovi.files.reader import DataFile
from pytest_autovi.files.source import Source
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import as_fit
from pytest_autovi.fits.predictions import from_predictions
from pytest_autovi.fits.residuals import from_residuals
from pytest_autovi.lineup.check import check
from pytest_autovi.lineup.result import Result

FITTED, RESID = ".fitted", ".resid"


def check_source(source: Source, options: dict[str, Any]) -> Result:
    file, kinds = _open(source)
    frame = file.read(kinds)
    extra = frame[list(source.extra)] if source.extra else None
    return check(_fit(source, file, frame), extra=extra, **options)


def like_baseline(source: Source, baseline: Path) -> Source:
    """The source with the baseline's features, unless it names its own, and read as they were."""
    axes = dict(list(Baseline.load(baseline).stored.axes.items())[1:])
    features = source.features or tuple(axes)
    factors = (name for name in features if name in axes and axes[name].levels)
    return replace(source, features=features, categories=(*source.categories, *factors))


@dataclass(frozen=True)
class Batches:
    """A source's fits, as often as they are asked for. Predictions are read a part at a time."""

    source: Source
    progress: Callable[[int], None] = lambda rows: None

    def __iter__(self) -> Iterator[Fit]:
        file, kinds = _open(self.source)
        for frame in file.batches(kinds) if self.source.prediction else [file.read(kinds)]:
            yield _fit(self.source, file, frame)
            self.progress(len(frame))


def _open(source: Source) -> tuple[DataFile, dict[str, str | None]]:
    in_formula = formulas.columns_in(source.formula or "")
    numbers = [source.y, source.prediction] if source.formula or source.y else [FITTED, RESID]
    kinds: dict[str, str | None] = dict.fromkeys((*source.features, *source.extra))
    kinds |= dict.fromkeys(filter(None, [*numbers, source.weights, source.offset]), NUMBERS)
    file = DataFile(source.data, [*kinds, *in_formula])
    if RESID in numbers and file.find(RESID) is None:
        raise CannotCheck(
            f"{source.data} has no {RESID} column, so say what to check: give a formula, or y and "
            f"prediction. Its columns are {', '.join(map(repr, file.names[:20]))}."
        )
    kinds = {k: kind for k, kind in in_formula.items() if file.find(k) is not None} | kinds
    return file, kinds | dict.fromkeys(source.categories, CATEGORIES)


def _fit(source: Source, file: DataFile, frame: pd.DataFrame) -> Fit:
    if source.formula:
        return as_fit(formulas.fitted(source, frame, file.names))
    X = frame[list(source.features)] if source.features else None
    if not source.y:
        return from_residuals(fitted=frame[FITTED], resid=frame[RESID], X=X)
    weights = frame[source.weights] if source.weights else None
    return from_predictions(
        frame[source.y], frame[source.prediction], X=X, family=source.family, weights=weights
    )
