"""A real plot, a source of null plots, and the detectors that score them all alike."""

from collections.abc import Callable, Sequence

import numpy as np

from pytest_autovi.arrays import Floats, unit_scale
from pytest_autovi.detectors.detector import Detector

LINEUP = 20  # plots in a lineup, the real one included

# Plots are scored in batches of about this many residuals, to stay in cache.
_RESIDUALS_AT_ONCE = 100_000
_PLOTS_AT_ONCE = 40
_COSTLY_CELLS = 1000  # rows times statistics, below which ten more plots take next to no time


class Lineup:
    def __init__(
        self,
        real: Floats,
        draw: Callable[[int], Floats],
        detectors: Sequence[Detector],
        *,
        rescale: bool = False,
        every_row: Floats | None = None,
    ) -> None:
        """`draw(count)` gives nulls (count, rows) on the rows of `real`.

        With `rescale`, each plot is divided by its own root mean square. `every_row` is the real
        plot in full, where `real` is only a sample.
        """
        self._real, self._draw, self._rescale, self._every_row = real, draw, rescale, every_row
        self._detectors = detectors
        self.weights = [weight for detector in detectors for weight in detector.weights]
        self.names = [detector.name for detector in detectors for _ in detector.weights]
        self.is_costly = len(real) * len(self.weights) > _COSTLY_CELLS
        self._first_plots: list[Floats] = []  # in batches: the real plot, and the first nulls
        self._scored = 0
        most = min(_RESIDUALS_AT_ONCE // len(real), _PLOTS_AT_ONCE)
        self._at_once = most // LINEUP * LINEUP or max(most, 2)  # whole batches for the network

    def scores(self, count: int) -> Floats:
        """The scores (statistics, count) of that many more plots. The first of all is real."""
        if count > self._at_once:
            sizes = np.diff([*range(0, count, self._at_once), count])
            return np.concatenate([self.scores(int(size)) for size in sizes], axis=1)
        if self._scored:
            plots = self._draw(count)
        else:
            plots = np.concatenate([self._real[None], self._draw(count - 1)], dtype=np.float32)
        if self._rescale:
            plots = unit_scale(plots)
        parts = [detector.score(plots) for detector in self._detectors]
        if not self._scored and self._every_row is not None:
            for detector, part in zip(self._detectors, parts, strict=True):
                if (whole := detector.score_every_row(self._every_row)) is not None:
                    part[:, 0] = whole
        if self._scored < LINEUP:
            self._first_plots.append(plots[: LINEUP - self._scored])
        self._scored += count
        return np.concatenate(parts)

    def first_plots(self, *, whole: bool) -> Floats:
        """The real plot and its first nulls; with `whole`, made up to a whole lineup."""
        if whole and self._scored < LINEUP:
            plots = self._draw(LINEUP - self._scored)
            return np.concatenate(
                [*self._first_plots, unit_scale(plots) if self._rescale else plots]
            )
        return np.concatenate(self._first_plots)
