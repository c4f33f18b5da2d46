"""The residual plot beside a null plot, in characters, for logs and job summaries."""

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact, Rates
from pytest_autovi.findings import PlotData
from pytest_autovi.wording import number, printable
from pytest_autovi.words.sentences import value_label

_WIDTH, _HEIGHT = 36, 11
_INK = " .:+#"


def text_plots(plot_data: PlotData) -> list[str]:
    """None where the first finding's picture is apart from this plot, which doesn't show it."""
    plot = plot_data.plot
    if plot.code != "scatter" or any(
        "is_apart" in picture.data for picture in plot_data.pictures[:1]
    ):
        return []
    if plot.rates:
        return _of_rates(plot, plot.rates)
    x = placed(plot.x)
    real, null = (
        (x, plot.y),
        (x[: len(plot_data.x)], plot_data.lineup[1].astype(np.float64) * plot.scale),
    )
    # Far points are drawn at the edge, or they would flatten the rest.
    reach = max(float(np.quantile(np.abs(np.r_[real[1], null[1]]), 0.995)), 1e-300)
    ends = float(x.min()), float(x.max())
    low, high = (place_label(plot, end, ends[1] - ends[0])[: _WIDTH // 2 - 2] for end in ends)
    foot = f"+{f' {low} ':-<{_WIDTH // 2}}{f' {high} ':->{_WIDTH // 2}}+"
    title = f"observed, against {printable(plot.name, _WIDTH - 17)}"
    labels = {0: number(reach, 2), _HEIGHT // 2: "0", _HEIGHT - 1: number(-reach, 2)}
    panels = zip(*(_panel(*points, ends, reach) for points in (real, null)), strict=True)
    return [
        f"  {title:<{_WIDTH + 2}}  what a correct model gives",
        *(f"  |{a}|  |{b}| {labels.get(row, '')}".rstrip() for row, (a, b) in enumerate(panels)),
        f"  {foot}  {foot}",
    ]


def _of_rates(plot: Fact, rates: Rates) -> list[str]:
    """A line for each bin: its figures, then observed (o) against the null band ([ ])."""
    ends = rates.predicted + 1.96 * np.array([[-1], [1]]) * rates.sds
    figures = np.vstack([ends.clip(0, None if rates.what == "mean" else 1), rates.observed])
    places = np.rint((figures - figures.min()) / (np.ptp(figures) or 1) * _WIDTH).astype(int)
    lines = [f"  {printable(plot.name, 16):>16}  predicted   observed  {rates.what}"]
    span = float(np.ptp(rate_places(plot)))
    for k, (low, high, seen) in enumerate(places.T.tolist()):
        track = [*" " * low, *("[" + "-" * (high - low - 1) + "]")[: high - low + 1]]
        track += " " * (_WIDTH + 1 - len(track))
        track[seen] = "o"
        said, found = (
            number(v[k]) if rates.what == "mean" else f"{v[k]:.1%}"
            for v in (rates.predicted, rates.observed)
        )
        label = place_label(plot, float(rates.x[k]), span)[:16]
        lines.append(f"  {label:>16} {said:>10} {found:>10}  {''.join(track)}".rstrip())
    return lines


def rate_places(plot: Fact) -> Floats:
    """Of the bins along the axis."""
    return placed(plot.rates.x) if plot.levels is None else np.arange(len(plot.rates.x)) * 1.0


def placed(x: Floats) -> Floats:
    """With missing values a little to the left of the others."""
    known = x[~np.isnan(x)]
    if len(known) == len(x):
        return np.asarray(x, np.float64)
    return np.nan_to_num(x, nan=known.min() - (np.ptp(known) / 10 or 1) if len(known) else 0)


def place_label(plot: Fact, value: float, span: float) -> str:
    if plot.levels is not None:
        return printable(plot.levels[round(value)] or "(rare)", 30)
    if not value >= np.fmin.reduce(plot.x):
        return "missing"
    return value_label(value, span / 100, is_date=plot.is_date)


def _panel(x: Floats, y: Floats, ends: tuple[float, float], reach: float) -> list[str]:
    across = (x - ends[0]) / ((ends[1] - ends[0]) or 1) * (_WIDTH - 1)
    down = (1 - np.clip(y / reach, -1, 1)) / 2 * (_HEIGHT - 1)
    cells = np.rint(down).astype(np.intp) * _WIDTH + np.rint(across).astype(np.intp)
    counts = np.bincount(cells, minlength=_WIDTH * _HEIGHT).reshape(_HEIGHT, _WIDTH)
    shade = np.searchsorted(np.array([0, 1, 2, 4]) * max(len(x) / 300, 1), counts)
    lines = ["".join(_INK[s] for s in row) for row in shade]
    lines[_HEIGHT // 2] = lines[_HEIGHT // 2].replace(" ", "-")
    return lines
