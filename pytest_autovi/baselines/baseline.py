"""A model's errors at one time, kept to compare later errors with."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_autovi.baselines import storage
from pytest_autovi.baselines.axes import Axis, why_left_out
from pytest_autovi.baselines.sample import sample_of, scale_of
from pytest_autovi.baselines.storage import Stored
from pytest_autovi.baselines.tally import Tally, batches, rereadable
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.variables import FITTED
from pytest_autovi.lineup.case import require_predictions, require_residuals, require_rows
from pytest_autovi.lineup.views import MAX_VIEWS
from pytest_autovi.options import Options
from pytest_autovi.wording import counted, number, printable

MIN_ROWS = 30


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """Counts of a model's errors, by prediction and by feature. It holds no rows.

    Examples
    --------
    >>> import numpy as np
    >>> from pytest_autovi import from_predictions
    >>> rng = np.random.default_rng(0)
    >>> predicted = rng.normal(size=500)
    >>> Baseline.of(from_predictions(predicted + rng.normal(size=500), predicted)).n
    500
    """

    stored: Stored

    @classmethod
    def of(
        cls, model: Any, X: Any = None, y: Any = None, *, family: str | None = None
    ) -> "Baseline":
        """`model` is anything that `check` takes, or an iterable of `from_predictions` batches.

        Batches are read twice, so those of a generator are held in memory.
        """
        family = Options.of({"family": family}).family
        fits = rereadable(model, X, y, family)
        sample = sample_of(batches(fits, None, None, family))
        require_rows(len(sample.errors) if sample else 0, sample.dropped if sample else 0, MIN_ROWS)
        assert sample is not None
        prediction = sample.variables[FITTED].values
        require_residuals(prediction + sample.errors, prediction)

        axes: dict[str, Axis] = {}
        notes = []
        for name, variable in sample.variables.items():
            reason = None if name == FITTED else why_left_out(name, variable)
            if reason or len(axes) == MAX_VIEWS:
                notes.append(
                    f"Left out of the baseline: {printable(name)} ({reason or 'too many'})."
                )
            else:
                axes[name] = Axis.of(variable)
        tally = Tally(axes, scale_of(prediction, sample.errors), clamp=True)
        for fit in batches(fits, None, None, family):
            tally.add(fit)
        require_predictions(tally.rows, tally.unpredicted)
        if tally.rows < len(prediction):
            raise CannotCheck("The batches ran out when read a second time. Pass them as a list.")
        # Through the file's own rounding, so that it acts the same before and after a save.
        return cls(storage.parse(storage.document(tally, sample.made_from, notes)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Baseline":
        return cls(storage.read(Path(path)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the file atomically. A file that isn't a readable baseline is never replaced."""
        storage.write(self.stored.text, Path(path))

    @property
    def n(self) -> int:
        return self.stored.rows

    @property
    def notes(self) -> tuple[str, ...]:
        return self.stored.notes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Baseline) and self.stored.text == other.stored.text

    def __hash__(self) -> int:
        return hash(self.stored.text)

    def __str__(self) -> str:
        stored = self.stored
        mean = 0 if abs(stored.mean_error) < 1e-6 * stored.rmse else stored.mean_error
        return f"{counted(self.n, 'row')}, RMSE {number(stored.rmse, 4)}, mean error {number(mean)}"

    def __repr__(self) -> str:
        return f"<Baseline: {self}>"
