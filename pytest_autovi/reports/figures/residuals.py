"""Panels of a model's residuals, one for each kind of picture that a finding asks for."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from pytest_autovi.arrays import Floats
from pytest_autovi.data.columns import FITTED
from pytest_autovi.facts import Fact
from pytest_autovi.reports.figures.colours import BOOT, INK, MUTED, NULL, OTHER, REAL
from pytest_autovi.reports.figures.style import PLAIN, label_places, legend, remark, style
from pytest_autovi.reports.text_plot import place_label, placed, rate_places
from pytest_autovi.views.bins import BINS
from pytest_autovi.wording import printable
from pytest_autovi.words.sentences import column, extent, value_label

_ROWS_LABELLED = 6
_FEW_VALUES = 10


def axis_name(name: str) -> str:
    return "fitted value" if name == FITTED else printable(name)


def points(ax: Axes, x: Floats, y: Floats, colour: str = INK, **more: Any) -> None:
    size, alpha = (4.2, 0.7) if len(x) < 150 else (3.2, 0.45) if len(x) < 600 else (2.8, 0.35)
    ax.axhline(0, color=MUTED, linewidth=0.8, zorder=1)
    ax.plot(x, y, "o", ms=size, mew=0, color=colour, alpha=alpha, zorder=2, **more)


def jittered(x: Floats) -> Floats:
    """A factor's points, moved sideways so that they don't hide each other."""
    return np.asarray(x + np.random.default_rng(0).uniform(-0.25, 0.25, len(x)))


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


def qq(ax: Axes, plot: Fact) -> None:
    style(ax, "Shape (QQ plot)", "normal quantile", plot.unit)
    shares = (plot.ranks + 0.5) / plot.n
    z = ndtri(shares)
    half = 1.96 * np.sqrt(shares * (1 - shares) / plot.n * 2 * np.pi) * np.exp(z**2 / 2)
    ax.fill_between(
        z,
        (z - half) * plot.sd,
        (z + half) * plot.sd,
        color=NULL,
        alpha=0.3,
        lw=0,
        label="normal errors, 95%",
    )
    ax.plot(z, plot.values, "o", ms=3.5, mew=0, color=REAL, label="residuals")
    legend(ax)
    if len(z) < plot.n:
        remark(ax, f"{len(z)} quantiles of {plot.n:,} rows")


def leverage(ax: Axes, plot: Fact) -> None:
    x, name = (plot.fitted, "prediction") if plot.leverage is None else (plot.leverage, "leverage")
    style(ax, "Outliers", name, "t, against the other rows' fit")
    points(ax, x[~plot.marked], plot.t[~plot.marked])
    ax.plot(
        x[plot.marked],
        plot.t[plot.marked],
        "D",
        color=REAL,
        ms=6,
        mec="white",
        label="outliers, by position",
    )
    farthest = np.flatnonzero(plot.marked)[np.argsort(-np.abs(plot.t[plot.marked]))]
    for k, row in enumerate(farthest[:_ROWS_LABELLED]):
        side = {"xytext": (-6, 0), "ha": "right"} if k % 2 == 0 else {"xytext": (6, 0)}
        ax.annotate(
            str(plot.positions[row]),
            (x[row], plot.t[row]),
            textcoords="offset points",
            va="center",
            fontsize=8.5,
            color=REAL,
            **side,
        )
    if np.abs(plot.t).max() > 50:
        ax.set_yscale("symlog", linthresh=5)
    ax.margins(0.08)
    legend(ax)
    if len(x) < plot.n:
        remark(ax, f"{len(x):,} of {plot.n:,} rows, with the outliers")


def lines(ax: Axes, plot: Fact) -> None:
    style(
        ax,
        f"Mean error, by {column(plot.lines[0].view)}",
        axis_name(plot.along),
        "outcome - prediction",
    )
    ax.axhline(0, color=MUTED, linewidth=0.8)
    for region, means, colour, marker in zip(
        plot.lines, plot.means, (REAL, NULL, BOOT, OTHER), "osD^", strict=False
    ):
        ax.plot(
            np.flatnonzero(~np.isnan(means)),
            means[~np.isnan(means)],
            marker=marker,
            color=colour,
            label=" " + printable(extent(region), 18),
        )
    label_places(ax, range(len(plot.points)), [extent(region) for region in plot.points])
    legend(ax)


def correlogram(ax: Axes, plot: Fact) -> None:
    style(ax, "Correlogram", f"lag in {printable(plot.name)}", "autocorrelation")
    lags, half = np.arange(1, len(plot.values) + 1), 1.96 * np.sqrt(plot.pairs) / plot.pairs[0]
    ax.fill_between(
        np.r_[0.5, lags, lags[-1] + 0.5],
        -np.r_[half[0], half, half[-1]],
        np.r_[half[0], half, half[-1]],
        color=NULL,
        alpha=0.3,
        lw=0,
        label="independent rows, 95%",
    )
    ax.bar(lags, plot.values, 0.6, color=REAL, label="residuals")
    ax.axhline(0, color=MUTED, linewidth=0.8)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    legend(ax)


def groups(ax: Axes, plot: Fact) -> None:
    what = (
        f"mean {plot.unit}"
        if plot.slope is None
        else f"residuals' slope in {printable(plot.slope, 20)}"
    )
    style(ax, "Groups", "groups, in order", what)
    places = np.arange(len(plot.values))
    ax.vlines(
        places,
        -1.96 * plot.errors,
        1.96 * plot.errors,
        color=NULL,
        alpha=0.35,
        lw=min(9, 200 / len(places)),
        label="independent rows, 95%",
    )
    ax.plot(places, plot.values, "D", color=REAL, ms=5, mec="white", label="each group")
    ax.axhline(0, color=MUTED, linewidth=0.8)
    ax.set_xticks([])
    legend(ax)
    if len(places) < plot.count:
        remark(ax, f"{len(places)} of {plot.count:,} groups")


def on_map(ax: Axes, plot: Fact) -> None:
    style(ax, "Residuals in space", "first coordinate", "second coordinate")
    sizes = 4 + 40 * (np.abs(plot.values) / (np.quantile(np.abs(plot.values), 0.95) or 1)).clip(
        0, 1.5
    )
    for side, colour, marker, label in (
        (plot.values > 0, REAL, "^", "above"),
        (plot.values <= 0, NULL, "v", "below"),
    ):
        ax.scatter(
            plot.coords[side, 0],
            plot.coords[side, 1],
            s=sizes[side],
            c=colour,
            marker=marker,
            lw=0,
            alpha=0.75,
            label=f"{label} the prediction",
        )
    legend(ax)
    if len(sizes) < plot.n:
        remark(ax, f"{len(sizes):,} of {plot.n:,} rows")


def counts(ax: Axes, plot: Fact) -> None:
    """The rows with each count, beside those that the model expects."""
    style(ax, "Counts", "count (the last bar holds all above)", "rows")
    ax.bar(
        plot.starts, plot.observed, 0.8 * plot.starts[1], color=REAL, alpha=0.75, label="observed"
    )
    ax.plot(plot.starts, plot.expected.clip(0), "o-", color=NULL, ms=3.5, label="the model")
    legend(ax)
    for label in ax.get_xticklabels():
        label.set(**PLAIN)
