"""Figures of a `Result`. Each is a plain matplotlib `Figure`, and pyplot never hears of it."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Picture
from pytest_autovi.reports.figures import comparisons, residuals, scores
from pytest_autovi.reports.figures.canvas import blank_figure, with_fonts
from pytest_autovi.reports.figures.colours import INK, MUTED, NULL, REAL
from pytest_autovi.reports.figures.grid import guide_of, lineup_of
from pytest_autovi.reports.figures.style import PLAIN
from pytest_autovi.reports.text import figures, headline, ratio
from pytest_autovi.wording import number

if TYPE_CHECKING:
    from pytest_autovi.result import Result

Panel = Callable[[Axes], None]

# The report's measures, in inches.
_WIDTH, _MAIN, _SMALL, _LINE = 12.8, 4.5, 2.6, 0.22
_LEFT, _RIGHT, _ABOVE, _BELOW = 0.8, 0.25, 0.55, 0.55


def plot_report(result: Result) -> Figure:
    """The figure of the reports: the panel that fits the first finding, and smaller ones."""
    main, *others = panels_of(_checked(result))
    has_lineup = result.kind == "residuals"
    top: list[Panel] = (
        [main, partial(_lineup, result=result)] if has_lineup else [main, *others[:1]]
    )
    bottom: list[Panel] = (others if has_lineup else others[1:]) + (
        [partial(scores.density, result=result)] if has_lineup else []
    )
    lines = _header(result)
    header = 0.25 + _LINE * len(lines)
    height = header + _MAIN + (_SMALL if bottom else 0)
    figure = blank_figure(_WIDTH, height)
    mark, colour = ("PASSED", NULL) if result.passed else ("FAILED", REAL)
    badge = {"boxstyle": "round,pad=0.35", "fc": colour, "lw": 0}
    figure.text(
        0.018, 1 - 0.33 / height, mark, color="white", fontsize=11, fontweight="bold", bbox=badge
    )
    for k, (line, size, ink) in enumerate(lines):
        figure.text(
            0.09,
            1 - (0.33 + _LINE * k + 0.04 * bool(k)) / height,
            line,
            color=ink,
            fontsize=size,
            **PLAIN,
        )
    for row, base, inches in ((top, height - header - _MAIN, _MAIN), (bottom, 0, _SMALL)):
        width = _WIDTH / max(len(row), 1)
        for k, panel in enumerate(row):
            left, below = (0.2, 0.2) if has_lineup and panel is top[-1] else (_LEFT, _BELOW)
            box = (k * width + left) / _WIDTH, (base + below) / height
            panel(
                figure.add_axes(
                    (*box, (width - left - _RIGHT) / _WIDTH, (inches - below - _ABOVE) / height)
                )
            )
    return with_fonts(figure)


def panels_of(result: Result) -> list[Panel]:
    """One for each of the first findings, then any other that a comparison has."""
    plot_data = result.plot_data
    pictures = [*(plot_data.pictures or [plot_data.plot]), *filter(None, [result.trend])]
    distinct: dict[tuple[str | None, ...], Picture] = {}
    for picture in pictures:
        distinct.setdefault((picture.code, *map(picture.data.get, ("name", "metric"))), picture)
    return [picture.draw for picture in distinct.values()]


def single(panel: Panel, width: float = 7.2, height: float = 4.8) -> Figure:
    figure = blank_figure(width, height)
    size = (width - _LEFT - _RIGHT - 0.2) / width, (height - _BELOW - _ABOVE - 0.05) / height
    panel(figure.add_axes((_LEFT / width, _BELOW / height, *size)))
    return with_fonts(figure)


def plot_resid(result: Result) -> Figure:
    """The residual plot that stands out most, with its smooth and its null band."""
    return single(_checked(result).plot_data.plot.draw)


def plot_pair(result: Result) -> Figure:
    """The residual plot beside one null plot, or beside the baseline."""
    plot_data, plot = _checked(result).plot_data, result.plot_data.plot
    if plot.code in ("distribution", "segments"):
        return plot_resid(result)  # it has both sides already
    figure = blank_figure(11, 4.8)
    real, other = (figure.add_axes((left, 0.12, 0.41, 0.76)) for left in (0.08, 0.57))
    if plot.code == "scatter" and plot.rates:
        residuals.scatter(real, plot, "Observed")
        residuals.rates(other, plot, plot.rates.lineup[1], "A correct model")
    elif plot.code == "scatter":
        residuals.scatter(real, plot, "Observed")
        residuals.plain_scatter(
            other, plot, plot_data.lineup[1].astype(float) * plot.scale, "A correct model", NULL
        )
    else:
        comparisons.bands(real, plot, "Today")
        comparisons.bands(other, plot, "Baseline", today=False)
    both = [*real.get_ylim(), *other.get_ylim()]
    for ax in (real, other):
        ax.set(ylim=(min(both), max(both)), xlim=real.get_xlim())
    return with_fonts(figure)


def plot_lineup(result: Result, *, reveal: bool = True) -> Figure:
    """The real plot among 19 nulls.

    With ``reveal=False`` nothing marks it, for a human viewer. It is in the same place either way.
    """
    if not _checked(result).null_vss:
        return _of_the_test(scores.rank, result)
    figure = blank_figure(10, 7.8)
    _lineup(figure.add_axes((0.02, 0.01, 0.97, 0.92)), result, reveal=reveal)
    return with_fonts(figure)


def plot_density(result: Result) -> Figure:
    """The null scores and any bootstrap scores, with the observed score and the one to beat."""
    title = f"p = {number(_checked(result).p_value or 1, 2)}"
    title += f", likelihood ratio {ratio(result)}" if result.boot_vss else ""
    return _of_the_test(partial(scores.density, title=title), result)


def plot_rank(result: Result) -> Figure:
    """Every plot's score in order, with the real plot's place among them."""
    return _of_the_test(scores.rank, result)


def plot_attention(result: Result) -> Figure:
    """Where the score comes from: how far it falls when a patch is made to look as it should."""
    return _of_the_test(scores.attention, result)


def plot_features(result: Result) -> Figure:
    """The first two principal components of the network's features, for every kind of plot."""
    return _of_the_test(scores.features, result)


def _of_the_test(panel: Callable[[Axes, Result], None], result: Result) -> Figure:
    if _checked(result).null_vss:
        return single(lambda ax: panel(ax, result))
    figure = blank_figure(7.2, 1)
    figure.text(0.5, 0.5, "A comparison with a baseline has no lineup.", ha="center", va="center")
    return figure


def _lineup(ax: Axes, result: Result, *, reveal: bool = True) -> None:
    plots, real = lineup_of(result.plot_data)
    title = f"The real plot among {len(plots) - 1} from a correct model"
    if guide := guide_of(result.plot_data):
        title += ", by bin"
    elif len(result.plot_data.x) < 0.9 * result.n:
        title += f" ({len(result.plot_data.x):,} rows each)"
    scores.lineup(
        ax,
        plots,
        real if reveal else None,
        title if reveal else "Which plot is the most different?",
        guide=guide,
    )


def _header(result: Result) -> list[tuple[str, float, str]]:
    """Lines of text, each with its size and colour."""
    found = [f"{f.severity} {f.title}: {f.description}" for f in result.findings[:3]]
    more = [f"and {len(result.findings) - 3} more"] if result.findings[3:] else []
    details = [". ".join(figures(result)), *found, *more] + ([] if found else [*result.notes[:2]])
    lines = [(line, 12.5, INK) for line in textwrap.wrap(headline(result), 112)]
    return lines + [
        (line, 9.5, MUTED) for text in details for line in textwrap.wrap(text, 150, max_lines=3)
    ]


def _checked(result: Result) -> Result:
    if not hasattr(result, "plot_data"):
        raise CannotCheck(
            f"Plots are made from a Result, not a {type(result).__name__}: pass check(model)."
        )
    return result
