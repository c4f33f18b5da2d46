"""The page's form."""

from pathlib import Path
from typing import Any

from shiny import ui

from pytest_autovi.options import FAMILIES
from pytest_autovi.patterns import ALLOWABLE, BROKEN_INPUT, NON_PROPORTIONAL, SEVERITIES
from pytest_autovi.reports import html
from pytest_autovi.web.uploads import MAX_MEGABYTES

MAX_DRAWS = {"null_draws": 10_000, "boot_draws": 1000}
# What the page calls each option, in the form and in messages.
LABELS = {
    "fitted": "Fitted or predicted values",
    "resid": "Residuals",
    "outcome": "Outcomes",
    "sample": "Plot labels",
    "true": "The true plot",
    "features": "Features",
    "categories": "Categories",
    "family": "Family",
    "quantile": "Quantile",
    "interval": "Interval",
    "more_fitted": "More predictions: an upper bound, quantiles, classes or outputs",
    "more_outcomes": "More outcomes, for several outputs",
    "weights": "Weights",
    "time": "Time",
    "groups": "Groups",
    "allow": "Allow",
    "alpha": "Alpha",
    "min_severity": "Least severity",
    "null_draws": "Null draws",
    "boot_draws": "Bootstraps",
    "seed": "Seed",
    "separator": "Separator",
    "decimal": "Decimal",
    "encoding": "Encoding",
    "missing": "Missing",
    "header_row": "Header row",
    "day_first": "Day first",
    "sheet": "Sheet",
}
FIELDS = ("kind", *LABELS)
MORE_COLUMNS = ("more_fitted", "more_outcomes")
OPTIONAL_COLUMNS = ("weights", "time", "groups")

# The settings that belong to one file, with the values that the next one starts from.
TEXTS = dict.fromkeys(("encoding", "missing", "header_row", "sheet", "quantile", "interval"), "")
TEXTS |= {"alpha": "", "null_draws": "", "boot_draws": "100", "seed": ""}
SELECTS = dict.fromkeys(("separator", "decimal", "day_first", "family"), "")
SELECTS |= {"min_severity": "moderate"}

_KINDS = {"residuals": "Residuals", "predictions": "Predictions", "lineup": "A lineup"}
_PREDICTIONS, _LINEUP = "input.kind == 'predictions'", "input.kind == 'lineup'"
_NOT_LINEUP = "input.kind != 'lineup'"


def _step(number: int, title: str, *content: Any) -> ui.Tag:
    return ui.tags.section(ui.h2(ui.span(number, class_="step"), title), *content, class_="panel")


def _select(name: str, choices: Any, selected: str | None = None) -> ui.Tag:
    return ui.input_select(name, LABELS[name], choices, selected=selected, width="100%")


def _picker(name: str, shown_if: str = "true") -> ui.Tag:
    return ui.panel_conditional(shown_if, _select(name, {"": "Choose..."}))


def _text(name: str, hint: str, value: str = "") -> ui.Tag:
    return ui.input_text(name, LABELS[name], value, placeholder=hint, width="100%")


def _row(*content: Any) -> ui.Tag:
    return ui.div(*content, class_="row-of")


def _folded(name: str, title: str, *content: Any) -> ui.Tag:
    return ui.tags.details(ui.tags.summary(title), *content, id=name)


def _own_file(name: str) -> ui.HTML:
    return ui.HTML(Path(__file__).with_name(name).read_text("utf-8"))


_DATA = _step(
    1,
    "Data",
    ui.input_file(
        "file",
        f"A table (CSV, Excel, Parquet and more), up to {MAX_MEGABYTES} MB. It isn't kept.",
        width="100%",
    ),
    _row(
        ui.input_action_button("single_example", "Failing example"),
        ui.input_action_button("passing_example", "Passing example"),
        ui.input_action_button("lineup_example", "Example lineup"),
    ),
    ui.output_text("status"),
    _folded(
        "file_format",
        "File format",
        _row(
            _select("separator", {"": "Automatic", ",": ",", ";": ";", "tab": "Tab", "|": "|"}),
            _select("decimal", {"": "Automatic", ".": "Point", ",": "Comma"}),
        ),
        _row(_text("encoding", "UTF-8"), _text("missing", "marks, such as ?")),
        _row(
            _text("header_row", "Automatic"),
            _select("day_first", {"": "Automatic", "true": "Yes", "false": "No"}),
        ),
        _text("sheet", "of a workbook that has several"),
    ),
)
_COLUMNS = _step(
    2,
    "Columns",
    ui.input_radio_buttons("kind", "The file holds", _KINDS, inline=True),
    _picker("fitted"),
    _picker("resid", "input.kind != 'predictions'"),
    _picker("outcome", _PREDICTIONS),
    _picker("sample", _LINEUP),
    _picker("true", _LINEUP),
    ui.panel_conditional(
        _NOT_LINEUP,
        ui.input_checkbox_group("features", "Features to plot against", [], inline=True),
        ui.output_text("left_out"),
    ),
)
_CHECK = _step(
    3,
    "Check",
    _folded(
        "more_options",
        "Options",
        _row(_text("alpha", "0.05"), _select("min_severity", SEVERITIES, "moderate")),
        ui.panel_conditional(
            _PREDICTIONS,
            _row(
                _select("family", {"": "None", **{name: name for name in FAMILIES}}),
                _text("quantile", "the mean"),
            ),
            _row(_text("interval", "a coverage, such as 0.8"), _picker("weights")),
            *(ui.input_checkbox_group(k, LABELS[k], [], inline=True) for k in MORE_COLUMNS),
        ),
        ui.panel_conditional(
            _NOT_LINEUP,
            _row(_picker("time"), _picker("groups")),
            ui.input_checkbox_group(
                "allow",
                LABELS["allow"],
                [p for p in ALLOWABLE if p not in (BROKEN_INPUT, *NON_PROPORTIONAL)],
                inline=True,
            ),
            ui.input_checkbox_group("categories", "Categories, though numbers", [], inline=True),
            _row(
                _text("null_draws", "as needed"),
                _text("boot_draws", "0", "100"),
                _text("seed", "0"),
            ),
        ),
    ),
    ui.input_action_button("run", "Run", class_="btn-primary", width="100%"),
)

PAGE = ui.page_fluid(
    ui.head_content(
        ui.tags.style(ui.HTML(html.style()), _own_file("page.css")),
        ui.tags.script(_own_file("page.js"), data_megabytes=MAX_MEGABYTES),
        ui.tags.link(rel="icon", href="data:,"),
    ),
    ui.tags.header(
        ui.h1("autovi"), ui.p("Does your residual plot stand out from those of a correct model?")
    ),
    ui.div(
        ui.div(_DATA, _COLUMNS, _CHECK),
        ui.tags.main(ui.output_ui("stale"), ui.output_ui("results")),
        class_="layout",
    ),
    ui.tags.footer("The method of autovi, by Li, Cook, Tanaka, VanderPlas and Ackermann."),
    title="autovi",
    lang="en",
)
WELCOME = ui.tags.section(
    ui.h2("How it works"),
    ui.p(
        "A residual is an outcome minus its prediction, and a good model leaves residuals that "
        "look like noise. Your plot of them is hidden among plots drawn as if the model were "
        "right, and a small neural network scores how much each one stands out."
    ),
    ui.p(
        "Upload a file with outcomes and predictions, or with fitted values and residuals, or pick "
        "an example. Then press Run."
    ),
    class_="panel welcome",
)
STALE = ui.p("The settings have changed since this result. Press Run again.", class_="stale")
