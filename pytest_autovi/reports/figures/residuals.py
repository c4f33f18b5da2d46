"""The residual plot, as points or as rates by bin."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.facts import Fact
from pytest_autovi.reports.figures.colours import INK, NULL, REAL
from pytest_autovi.reports.figures.style import (
    axis_name,
    jittered,
    label_places,
    legend,
    points,
    remark,
    style,
)
from pytest_autovi.reports.text_plot import place_label, placed, rate_places
from pytest_autovi.views.bins import BINS
from pytest_autovi.words.sentences import value_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_FEW_VALUES = 10


def plain_scatter(ax: Axes, plot: Fact, y: Floats, title: str, colour: str = INK) -> Floats:
    """The first rows of a plot, with these residuals. Gives each bin's place along the axis."""
    style(ax, title, axis_name(plot.name), plot.unit)
    filled = plot.totals > 0
    centres = plot.x_sums[filled] / plot.totals[filled]
    if plot.levels is not None:
        codes = np.rint(centres).astype(np.intp)
        place = np.full(len(plot.levels), np.nan)
        place[codes] = np.arange(len(codes))
        points(ax, jittered(place[plot.x[: len(y)]]), y, colour)
        label_places(ax, range(len(codes)), [plot.levels[code] or "(rare)" for code in codes])
        return np.arange(len(codes)) * 1.0
    x = placed(plot.x)
    points(ax, x[: len(y)], y, colour)
    missing = bool(np.isnan(plot.x).any())
    if plot.is_date or missing:
        ticks = np.linspace(x.min(), x.max(), 4)
        labels = [value_label(t, np.ptp(x) / 50, is_date=plot.is_date) for t in ticks]
        label_places(ax, ticks.tolist(), ["missing" if missing else labels[0], *labels[1:]])
    return np.asarray(np.nan_to_num(centres, nan=x.min()))


def scatter(ax: Axes, plot: Fact, title: str = "Residuals") -> None:
    """With its smooth, and the band that a correct model's smooth stays in."""
    if plot.rates:
        rates(
            ax,
            plot,
            plot.rates.observed,
            "Observed and predicted" if title == "Residuals" else title,
        )
        return
    x = plain_scatter(ax, plot, plot.y, title)
    filled = np.flatnonzero(plot.totals)
    totals, limits = plot.totals[filled], ax.get_ylim()
    means, noise = plot.y_sums[filled] / totals, plot.variances[filled] / totals**2
    apart = np.isnan(plot.x_sums[filled]) | (plot.levels is not None or len(filled) <= _FEW_VALUES)
    if apart.any():
        half, bar = 1.96 * np.sqrt(noise[apart]), min(11, 150 / len(filled))
        ax.vlines(
            x[apart], -half, half, color=NULL, alpha=0.4, lw=bar, label="95% null band", zorder=3
        )
        ax.plot(x[apart], means[apart], "D", color=REAL, ms=6, mec="white", label="mean", zorder=4)
    if (~apart).any():
        at, smoother = _smoother(x[~apart], filled[~apart], totals[~apart])
        half = 1.96 * np.sqrt(smoother**2 @ noise[~apart])
        label = None if apart.any() else "95% null band"
        ax.fill_between(at, -half, half, color=NULL, alpha=0.3, lw=0, label=label, zorder=3)
        ax.plot(at, smoother @ means[~apart], color=REAL, lw=2.2, label="smooth", zorder=4)
    if "squares" in plot.data:
        sds = plot.squares[filled] / totals
        at, sds = (x, sds) if apart.any() else (at, (smoother @ sds).clip(sds.min()))
        line: dict[str, Any] = {"marker": "_", "ms": 14, "ls": ""} if apart.any() else {"ls": "--"}
        for side, label in ((2, "± 2 SD"), (-2, None)):
            ax.plot(at, side * np.sqrt(sds), color=REAL, label=label, zorder=4, **line)
    ax.set_ylim(*limits)
    legend(ax)
    cut = (
        [f"{len(plot.x):,} of {plot.n:,} rows, with the most extreme; means use all"]
        if len(plot.x) < plot.n
        else []
    )
    if plot.levels is not None and len(plot.levels) > BINS:
        cut.append(f"the {len(filled)} of {len(plot.levels):,} levels that stand out most")
    if cut:
        remark(ax, "; ".join(cut))


def rates(ax: Axes, plot: Fact, observed: Floats, title: str) -> None:
    """By bin, with the band in which a correct model's observed figures stay."""
    found, x = plot.rates, rate_places(plot)
    units = {"coverage": "coverage, in % (ties count as predicted)", "rate": "rate, in %"}
    scale, top = (100, 1) if found.what in units else (1, None)
    style(ax, title, axis_name(plot.name), units.get(found.what, "mean outcome"))
    low, high = (scale * (found.predicted + z * found.sds).clip(0, top) for z in (-1.96, 1.96))
    band: dict[str, Any] = {"color": NULL, "alpha": 0.3, "label": "95% null band"}
    is_apart = plot.levels is not None or bool(np.isnan(found.x).any())
    if is_apart:
        ax.vlines(x, low, high, lw=min(11, 150 / len(x)), **band)
    else:
        ax.fill_between(x, low, high, lw=0, **band)
    line = "" if is_apart else "-"
    ax.plot(x, scale * found.predicted, f"o{line}", color=NULL, ms=4, label="predicted")
    ax.plot(x, scale * observed, f"D{line}", color=REAL, ms=6, mec="white", label="observed")
    if plot.levels is not None or plot.is_date or is_apart:
        label_places(ax, x.tolist(), [place_label(plot, v, np.ptp(x)) for v in found.x.tolist()])
    legend(ax)


def _smoother(x: Floats, bins: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """Local linear, over a window that narrows as rows allow."""
    width = np.clip(BINS * 0.3 * totals.sum() ** -0.22, 0.6, 6)
    weight = totals * np.exp(-0.5 * ((bins - bins[:, None]) / width) ** 2)
    weight /= weight.sum(axis=1, keepdims=True)
    gap = (x - x[:, None]) / (np.ptp(x) or 1)
    centre = (weight * gap).sum(axis=1, keepdims=True)
    variance = (weight * (gap - centre) ** 2).sum(axis=1, keepdims=True)
    smoother = weight * (1 - centre * (gap - centre) / (variance + 1e-9))
    # A lone point at either end would only pull the line to itself.
    inner = np.minimum(totals.cumsum(), totals[::-1].cumsum()[::-1]) >= 3
    return x[inner], smoother[inner]
