"""A result, or a ranked lineup, as a page with its pictures inside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from matplotlib.figure import Figure

from pytest_autovi.findings import Finding
from pytest_autovi.reports import html, text
from pytest_autovi.reports.figures import plots, scores
from pytest_autovi.reports.figures.canvas import blank_figure, png, with_fonts
from pytest_autovi.reports.figures.grid import ACROSS, Plot, guide_of, lineup_of
from pytest_autovi.wording import counted, number, printable

if TYPE_CHECKING:
    from pytest_autovi.result import Result

# About a panel's width on the page, so that its text stays legible.
_PANEL_INCHES, _PANEL_DPI = (5.6, 4.0), 130


@dataclass(frozen=True)
class RankedLineup:
    picture: str
    rows: list[tuple[int, str, float]]  # rank, label, score
    remark: str = ""


@dataclass(frozen=True)
class Page:
    kind: str  # "passed", "failed" or "ranked"
    badge: str
    title: str
    figures: Sequence[str]
    findings: Sequence[Finding] = ()
    lines: Sequence[str] = ()
    fix: str = ""
    panels: Sequence[str] = ()
    lineup: RankedLineup | None = None
    scores: Sequence[tuple[str, str]] = ()
    summary: str = ""
    segments: Sequence[Sequence[str]] = ()  # the worst, under a head
    is_comparison: bool = False

    @classmethod
    def of(cls, result: Result, interface: text.Interface = "python") -> Page:
        plot_data, panels = result.plot_data, plots.panels_of(result)
        is_lineup = result.kind == "residuals" and not plot_data.decisive
        if is_lineup and all(
            p is not plot_data.plot for p in plot_data.pictures or [plot_data.plot]
        ):
            panels.append(plot_data.plot.draw)
        counts = f"{printable(result.model)} · {counted(result.n, 'row')}"
        more: dict[str, Any] = {}
        if (p_value := text.shown_p_value(result)) is not None:
            nulls = f" from {counted(len(result.null_vss), 'null plot')}" if result.null_vss else ""
            nulls = "" if result.focus else nulls
            counts += f" · p = {number(p_value, 2)}{nulls}, alpha = {number(result.alpha)}"
        if is_lineup:
            shown, real = lineup_of(plot_data)
            vss = [*plot_data.lineup_vss[1:], *[None] * (len(shown) - len(plot_data.lineup_vss))]
            vss.insert(real, plot_data.lineup_vss[0])
            early = " The test stopped early, so not all were scored." * (None in vss)
            labels = [str(k + 1) for k in range(len(shown))]
            more["lineup"] = ranking(
                shown,
                labels,
                vss,
                real,
                f"Against {printable(plot_data.plot.name)}.{early}",
                guide_of(plot_data),
            )
            more["scores"] = [
                (_panel(partial(scores.density, result=result)), "Null and observed scores"),
                (_panel(partial(scores.attention, result=result)), "What the network responds to"),
            ]
        elif plot_data.decisive:  # the network's lineup would tell another story
            more["scores"] = [(_panel(partial(scores.density, result=result)), "The test's scores")]
        kind = "passed" if result else "failed"
        return cls(
            kind,
            kind.capitalize(),
            text.verdict(result),
            [*text.figures(result), counts],
            result.findings,
            [*text.ways_out(result, interface), *result.notes],
            str(result.fix or ""),
            [_panel(panel) for panel in panels],
            summary=text.scores(result),
            segments=text.segment_table(result),
            is_comparison=result.kind != "residuals",
            **more,
        )

    def body(self) -> str:
        return html.part("result", self)

    def document(self, title: str, checked: Mapping[str, str]) -> str:
        """One self-contained page. `checked` says what was checked, and how."""
        now = datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")
        checked = {**checked, "Date": now, "Version": f"pytest-autovi {version('pytest-autovi')}"}
        return html.part("document", self, title, checked, html.style())


def ranking(
    shown: Sequence[Plot],
    labels: Sequence[str],
    vss: Sequence[float | None],
    real: int | None,
    remark: str,
    guide: Plot | None = None,
) -> RankedLineup:
    across = ACROSS if len(shown) <= 30 else 2 * ACROSS
    figure = blank_figure(10, 9 / across * -(-len(shown) // across))
    scores.lineup(figure.add_axes((0.01, 0.01, 0.99, 0.98)), shown, real, "", labels, across, guide)
    rows = [
        (
            sum(other is not None and other >= score for other in vss),
            printable(label) + (" (real)" if k == real else ""),
            score,
        )
        for k, (label, score) in enumerate(zip(labels, vss, strict=True))
        if score is not None
    ]
    return RankedLineup(_encoded(with_fonts(figure)), sorted(rows, key=lambda row: row[0]), remark)


def fragment(result: Result) -> str:
    """For a notebook."""
    return html.part(
        "notebook", text.summary(result), _encoded(plots.plot_report(result)), text.headline(result)
    )


def _panel(panel: plots.Panel) -> str:
    figure = plots.single(panel, *_PANEL_INCHES)
    figure.set_dpi(_PANEL_DPI)
    return _encoded(figure)


def _encoded(figure: Figure) -> str:
    return html.encoded(png(figure))
