"""Where a lineup's points go, when all its plots are laid out in one unit grid."""

import zlib
from collections.abc import Sequence

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact
from pytest_autovi.findings import PlotData
from pytest_autovi.reports.text_plot import placed, rate_places

ACROSS = 5
CELL = 0.95  # of a unit; the rest is the gap
_LINE_POINTS = 200

Plot = tuple[Floats, Floats]


def lineup_of(plot_data: PlotData) -> tuple[list[Plot], int]:
    """The plots of a result's lineup, and the real one's place, which its data decides."""
    plot, values = plot_data.plot, plot_data.lineup.astype(np.float64)
    x = all_x = placed(plot_data.x)
    real = x, values[0]
    nulls = [(x, null) for null in values[1:]]
    if guide_of(plot_data):
        real, *nulls = (_line(plot, observed) for observed in plot.rates.lineup)
    elif plot.code == "scatter":
        all_x, count = placed(plot.x), len(x)
        if plot.levels is not None:
            all_x = all_x + np.random.default_rng(0).uniform(-0.25, 0.25, len(all_x))
        # A sample would miss outliers, so those that no null of this size has are put back.
        extra = plot.y[count:] / plot.scale
        far = np.abs(extra) > max(1.2 * np.abs(values[1:]).max(), np.sqrt(2 * np.log(100 * plot.n)))
        x = all_x[:count]
        nulls = [(x, null) for null in values[1:]]
        real = np.r_[x, all_x[count:][far]], np.r_[values[0], extra[far]]
    place = zlib.crc32(np.round(values[0]).clip(-99, 99).astype(np.int8).tobytes()) % len(values)
    return [*nulls[:place], real, *nulls[place:]], place


def guide_of(plot_data: PlotData) -> Plot | None:
    """The predicted rates, where a lineup's plots are of the observed ones."""
    rates = plot_data.plot.data.get("rates")
    return _line(plot_data.plot, rates.predicted) if rates else None


def _line(plot: Fact, values: Floats) -> Plot:
    """As close points, about the middle of the lineup's range."""
    x, every = rate_places(plot), np.vstack([plot.rates.lineup, plot.rates.predicted])
    steps = np.linspace(0, len(x) - 1, _LINE_POINTS)
    x, y = (np.interp(steps, np.arange(len(x)), v) for v in (x, values))
    return x, y - (every.min() + every.max()) / 2


def laid_out(plots: Sequence[Plot], across: int, beside: Sequence[Plot] = ()) -> list[Floats]:
    """Each plot's points (2, n), on one scale, with y running down from 0 as rows of cells do.

    The scale also holds the plots `beside` them.
    """
    every_x, every_y = (np.concatenate([p[axis] for p in (*plots, *beside)]) for axis in (0, 1))
    low, span = every_x.min(), np.ptp(every_x) or 1
    height = float(np.abs(every_y).max()) or 1
    return [
        np.array(
            [
                k % across + 0.05 + 0.85 * (x - low) / span,
                k // across + CELL / 2 - 0.43 * y / height,
            ]
        )
        for k, (x, y) in enumerate(plots)
    ]
