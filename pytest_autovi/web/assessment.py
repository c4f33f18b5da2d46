"""Run what the page's form asks for, by the same path as the command."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pytest_autovi.checks.ready_made import LineupScores, plots_of, score_lineup
from pytest_autovi.data.dialect import Dialect
from pytest_autovi.errors import CannotCheck
from pytest_autovi.files.models import check_source, read_lineup
from pytest_autovi.files.source import DIALECT_KEYS, KEYS, Source
from pytest_autovi.findings import POINTS
from pytest_autovi.options import FROM_TEXT, Options, from_text
from pytest_autovi.reports.page import Page, ranking
from pytest_autovi.web.form import LABELS, MAX_DRAWS, MORE_COLUMNS
from pytest_autovi.web.uploads import Preview
from pytest_autovi.wording import counted, listed, number, printable

_ROLES = {
    "residuals": ("fitted", "resid"),
    "predictions": ("fitted", "outcome"),
    "lineup": ("fitted", "resid", "sample"),
}
_OPTIONS = ("alpha", "allow", "min_severity", "null_draws", "boot_draws", "seed")
_MOST_PLOTS = 100  # of a lineup that are drawn and listed
_SPELLING = "“{label}”"
_AS_IN_PYTHON = re.compile(
    r"^(?:alpha|quantile|interval|seed|header_row|time|groups|weights)(?= must| is missing)"
    r"|\b(?:null_draws|boot_draws)\b=?|\b(?:alpha|allow|time|groups|family|interval|quantile)="
)


@dataclass(frozen=True)
class Assessment:
    page: Page
    checked: dict[str, str]
    form: Mapping[str, Any]  # as it was, to tell when it has changed

    def report(self) -> str:
        return self.page.document(self.checked["Data"], self.checked)


def dialect_of(form: Mapping[str, Any]) -> Dialect:
    return Source.of(None, _values(form, DIALECT_KEYS), _SPELLING).dialect


def assess(table: Preview, form: Mapping[str, Any], derived: Mapping[str, str]) -> Assessment:
    """`derived` holds the columns that were made from the outcome, each with how."""
    kind = form["kind"]
    roles = _ROLES.get(kind, ())
    for role in roles:
        if form[role] not in table.columns:
            raise CannotCheck(f"Choose a column under “{LABELS[role]}”.")
    if len({form[role] for role in roles}) < max(len(roles), 1):
        raise CannotCheck("One column is chosen twice. Choose a different one for each.")
    options = _values(form, _OPTIONS)
    for name, most in MAX_DRAWS.items():
        if not 0 <= options.get(name, 0) <= most:
            raise CannotCheck(f"{name} must be a whole number up to {most:,}.")

    columns = {"fitted": form["fitted"], "resid": form["resid"]}
    if kind == "predictions":
        more = _values(form, MORE_COLUMNS)
        columns = {
            "y": tuple(dict.fromkeys([form["outcome"], *more.get("more_outcomes", ())])),
            "prediction": tuple(dict.fromkeys([form["fitted"], *more.get("more_fitted", ())])),
        }
        columns |= _values(form, ("family", "quantile", "interval", "weights"))
    source = replace(Source.of(table.upload, columns), dialect=dialect_of(form))
    if kind == "lineup":
        alpha = Options.of(options).alpha
        page = _of_lineup(read_lineup(source, form["sample"]), form["true"] or None, alpha)
        return Assessment(page, source.described({"alpha": alpha}), form)

    chosen = _values(form, ("features", "categories", "time", "groups"))
    used = {*(form[role] for role in roles), *source.outcomes, *source.predictions}
    chosen["features"] = tuple(name for name in chosen.get("features", ()) if name not in used)
    source = replace(source, **chosen)
    result = check_source(source, options)
    viewed = [name for name in source.features if name in result.views]
    spare = [name for name in table.columns if name not in (*used, *viewed, *derived)]
    lines = [f"Features used: {listed(viewed) or 'none'}.", unticked(derived, source.features)]
    lines.append(f"Not used: {listed(spare)}." if spare else "")
    if blamed := [finding.view for finding in result.findings if finding.view in viewed]:
        lines.append(f"If {printable(blamed[0])} is known only after the outcome, untick it.")
    page = Page.of(result, "page")
    page = replace(page, lines=[*page.lines, " ".join(filter(None, lines))])
    return Assessment(page, source.described(options), form)


def unticked(derived: Mapping[str, str], ticked: Collection[str]) -> str:
    reasons = [
        f"{printable(name)} ({printable(how)})"
        for name, how in derived.items()
        if name not in ticked
    ]
    return f"Left out, as made from the outcome: {', '.join(reasons)}." if reasons else ""


def in_page_words(message: str) -> str:
    """With each option under the name that the form gives it."""

    def label(found: re.Match[str]) -> str:
        name = _SPELLING.format(label=LABELS[found[0].rstrip("=")])
        is_value = found[0].endswith("=") and re.match(r"[\w'\"]", message[found.end() :])
        return f"{name} = " if is_value else name

    return _AS_IN_PYTHON.sub(label, message)


def _values(form: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Those that are filled in. The command's own converters read their text."""
    values: dict[str, Any] = {}
    for name in filter(form.get, names):
        given = form[name]
        if isinstance(given, str):
            values[name] = from_text(name, given, (KEYS | FROM_TEXT)[name][0])
        else:
            values[name] = tuple(given)
    return values


def _of_lineup(lineup: dict[str, Any], true: str | None, alpha: float) -> Page:
    scores, by_label = score_lineup(lineup, true), plots_of(lineup)
    vss = {plot.label: plot.vss for plot in scores.plots}
    best = {*[*vss][:_MOST_PLOTS], scores.true}
    labels = [label for label in by_label if label in best]
    points = [by_label[label].iloc[:: -(-len(by_label[label]) // POINTS)] for label in labels]
    remarks = []
    if len(labels) < len(vss):
        remarks.append(f"The {len(labels)} highest of {len(vss):,} plots are shown.")
    if any(len(by_label[label]) > POINTS for label in labels):
        remarks.append(f"At most {POINTS:,} rows of each plot are drawn.")
    shown = ranking(
        [(plot[".fitted"].to_numpy(), plot[".resid"].to_numpy()) for plot in points],
        labels,
        [vss[label] for label in labels],
        None if scores.true is None else labels.index(scores.true),
        " ".join(remarks),
    )
    dropped = f"Dropped {counted(scores.n_dropped, 'row')} with missing values."
    kind, title, figures = _lineup_verdict(scores, alpha)
    lines = [dropped] if scores.n_dropped else []
    return Page(kind, kind.capitalize(), title, [figures], lines=lines, lineup=shown)


def _lineup_verdict(scores: LineupScores, alpha: float) -> tuple[str, str, str]:
    count = len(scores.plots)
    if scores.true is None or scores.p_value is None:
        top = [plot.label for plot in scores.plots if plot.rank == scores.plots[0].rank]
        title = f"Plots {listed(top, 5)} tie" if top[1:] else f"Plot {listed(top)} stands out most"
        return "ranked", title, "Choose the true plot to get a p-value."
    place = (
        f"In your lineup, plot {printable(scores.true)} ranks {round(scores.p_value * count)} of "
        f"{count}: p = {number(scores.p_value, 2)}, alpha = {number(alpha)}."
    )
    if count * alpha < 1:
        return "ranked", f"Too few plots for a verdict at alpha = {number(alpha)}", place
    if scores.stands_out(alpha):
        return "failed", "The true plot stands out, so its model misses a pattern", place
    return "passed", "The true plot looks like those of a correct model", place
