"""Run what the page's form asks for, and lay the results out as HTML."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.predictions import from_predictions
from pytest_autovi.fits.residuals import from_residuals
from pytest_autovi.lineup.check import check
from pytest_autovi.lineup.ready_made import plots_of, score_lineup
from pytest_autovi.lineup.result import Result
from pytest_autovi.lineup.sketch import POINTS
from pytest_autovi.reports import page, panels, plots
from pytest_autovi.reports.text import verdict
from pytest_autovi.web.uploads import Upload
from pytest_autovi.wording import counted, number

MAX_DRAWS = {"null_draws": 10_000, "boot_draws": 1000}
_LABELS = {
    "fitted": "fitted values",
    "resid": "residuals",
    "outcome": "outcomes",
    "sample": "plot labels",
}
_MOST_PLOTS = 40  # of a lineup that are drawn and listed


@dataclass(frozen=True)
class Assessment:
    name: str
    body: str
    result: Result | None
    lineup: str  # an uploaded lineup's own table and picture

    def report(self) -> str:
        if self.result is None:
            return page.document(self.name, page.paragraphs([self.name]) + self.lineup)
        return page.page(self.result, self.name, self.lineup)


def assess(upload: Upload, form: Mapping[str, Any]) -> Assessment:
    kind = form["kind"]
    roles = {"residuals": ("fitted", "resid"), "predictions": ("fitted", "outcome")}.get(
        kind, ("fitted", "resid", "sample")
    )
    for role in roles:
        if form[role] not in upload.frame:
            raise CannotCheck(f"Choose the column that holds the {_LABELS[role]}.")
    if len({form[role] for role in roles}) < len(roles):
        raise CannotCheck("One column is chosen twice. Choose a different one for each.")
    for key, most in MAX_DRAWS.items():
        if not isinstance(form[key], int) or not 0 <= form[key] <= most:
            raise CannotCheck(
                f"{key.replace('_', ' ').capitalize()} must be a whole number up to {most:,}."
            )
    options = {key: form[key] for key in ("null_draws", "boot_draws", "seed")}
    fitted, values = (upload.numbers(form[role]) for role in roles[:2])
    if kind == "lineup":
        frame = {".fitted": fitted, ".resid": values, ".sample": upload.frame[form["sample"]]}
        return _of_lineup(upload.name, frame, form["true"] or None, options)
    fit = (
        from_predictions(values, fitted)
        if kind == "predictions"
        else from_residuals(fitted=fitted, resid=values)
    )
    result = check(fit, **options)
    shown, real = panels.lineup_of(result)
    scores = list(result.null_vss[: len(shown) - 1])
    scores.insert(real, result.vss)
    ranked = sorted(enumerate(scores), key=lambda plot: -plot[1])
    table = _ranked(
        [(rank, str(k + 1), vss) for rank, (k, vss) in enumerate(ranked, 1)], str(real + 1)
    )
    picture = page.image(plots.plot_lineup(result), "The real plot among null plots")
    return Assessment(
        upload.name, _verdict(result) + _side_by_side(table, picture) + _details(result), result, ""
    )


def _of_lineup(
    name: str, frame: dict[str, Any], true: str | None, options: dict[str, Any]
) -> Assessment:
    scores, by_label = score_lineup(frame, true), plots_of(frame)
    listed = [p for p in scores.plots if p.rank <= _MOST_PLOTS or p.label == scores.true]
    labels = sorted((p.label for p in listed), key=lambda label: (len(label), label))
    points = [
        by_label[label].dropna().iloc[:: -(-len(by_label[label]) // POINTS)].to_numpy().T
        for label in labels
    ]
    figure = plots.blank_figure(10, 0.4 + 1.8 * -(-len(labels) // 5))
    real = None if scores.true is None else labels.index(scores.true)
    axes = figure.add_axes((0.02, 0.01, 0.97, 0.98))
    panels.lineup(axes, [(x, y) for x, y in points], real, labels, "")
    table = _ranked([(p.rank, p.label, p.vss) for p in listed], scores.true)
    both = _side_by_side(table, page.image(figure, "The plots of the lineup"))
    if scores.true is None or scores.p_value is None:
        title = f"Plot {scores.plots[0].label} stands out most"
        return Assessment(
            name,
            _banner("neutral", "Ranked", title, "Choose the true plot to get a p-value.") + both,
            None,
            both,
        )
    plot = by_label[scores.true]
    result = check(from_residuals(fitted=plot[".fitted"], resid=plot[".resid"]), **options)
    rank = round(scores.p_value * len(scores.plots))
    place = (
        f"In your lineup, plot {scores.true} ranks {rank} of {len(scores.plots)}: p = "
        f"{number(scores.p_value, 2)}."
    )
    body = _verdict(result, place) + both + _details(result)
    return Assessment(name, body, result, page.paragraphs([place]) + both)


def _card(title: str, content: str, kind: str = "") -> str:
    return f'<section class="panel {kind}"><h2>{title}</h2>{content}</section>'


def _banner(kind: str, badge: str, title: str, detail: str, more: str = "") -> str:
    return (
        f'<section class="panel verdict {kind}" role="status"><h2><span class="mark">{badge}</span>'
        f'{escape(title)}</h2><p class="figures">{escape(detail)}</p>{more}</section>'
    )


def problem(text: str) -> str:
    return _banner("problem", "Could not check", "", text)


def _verdict(result: Result, more: str = "") -> str:
    figures = (
        f"p = {number(result.p_value, 2)} from {counted(len(result.null_vss), 'null plot')} · "
        f"visual signal strength {result.vss:.2f} · {counted(result.n, 'row')}"
    )
    advice = [f"Try {finding.advice}." for finding in result.findings[:1]]
    text = page.findings(result) + page.paragraphs(filter(None, [more, *advice, *result.notes]))
    kind = "passed" if result else "failed"
    return _banner(kind, kind.capitalize(), verdict(result), figures, text)


def _ranked(rows: list[tuple[int, str, float]], true: str | None) -> str:
    cells = [(rank, label + " (real)" * (label == true), f"{vss:.2f}") for rank, label, vss in rows]
    return page.table(("Rank", "Plot", "VSS"), cells)


def _side_by_side(table: str, picture: str) -> str:
    return (
        f'<div class="split">{_card("Lineup", picture)}{_card("Ranking", table, "ranking")}</div>'
    )


def _details(result: Result) -> str:
    cards = []
    for title, plot, alt in (
        ("Scores", plots.plot_density, "Null, bootstrap and observed scores"),
        ("Attention", plots.plot_attention, "What the network responds to"),
    ):
        figure = plot(result)
        figure.set_size_inches(5.8, 4)  # about the card's width, so that its text stays legible
        figure.set_dpi(140)
        cards.append(_card(title, page.image(figure, alt)))
    return f'<div class="halves">{"".join(cards)}</div>'
