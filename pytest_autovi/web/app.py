"""The page's form, and what happens when it is used."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from shiny import App, Inputs, Outputs, Session, reactive, render, req, ui

from pytest_autovi.errors import CannotCheck
from pytest_autovi.web import examples
from pytest_autovi.web.assessment import MAX_DRAWS, Assessment, assess, problem
from pytest_autovi.web.uploads import MAX_MEGABYTES, ROLES, Upload
from pytest_autovi.wording import counted, printable

_KINDS = {"residuals": "Residuals", "predictions": "Predictions", "lineup": "A lineup"}
_FORM = ("kind", *ROLES, "true", "null_draws", "boot_draws", "seed")

# Refuse an oversized file before it is sent; the server would only cut it off.
_SIZE_GUARD = f"""
document.addEventListener("change", event => {{
  const file = event.target.id === "file" && event.target.files[0];
  if (file && file.size > {MAX_MEGABYTES}e6) {{
    event.stopImmediatePropagation();
    event.target.value = "";
    Shiny.setInputValue("too_large", file.name, {{priority: "event"}});
  }}
}}, true);
"""


def _step(number: int, title: str, *content: Any) -> ui.Tag:
    return ui.tags.section(ui.h2(ui.span(number, class_="step"), title), *content, class_="panel")


def _picker(role: str, label: str, shown_if: str = "true") -> ui.Tag:
    return ui.panel_conditional(
        shown_if, ui.input_select(role, label, {"": "Choose..."}, width="100%")
    )


_PAGE = ui.page_fluid(
    ui.head_content(
        ui.tags.style(ui.HTML(Path(__file__).with_name("page.css").read_text("utf-8"))),
        ui.tags.script(ui.HTML(_SIZE_GUARD)),
        ui.tags.link(rel="icon", href="data:,"),
    ),
    ui.tags.header(
        ui.h1("autovi"), ui.p("Does your residual plot stand out from those of a correct model?")
    ),
    ui.div(
        ui.div(
            _step(
                1,
                "Data",
                ui.input_file(
                    "file", f"A CSV file, up to {MAX_MEGABYTES} MB. It isn't kept.", width="100%"
                ),
                ui.div(
                    ui.input_action_button("single_example", "Example plot"),
                    ui.input_action_button("lineup_example", "Example lineup"),
                    class_="row-of",
                ),
                ui.output_text("status"),
            ),
            _step(
                2,
                "Columns",
                ui.input_radio_buttons("kind", "The file holds", _KINDS, inline=True),
                _picker("fitted", "Fitted or predicted values"),
                _picker("resid", "Residuals", "input.kind != 'predictions'"),
                _picker("outcome", "Outcomes", "input.kind == 'predictions'"),
                _picker("sample", "Plot labels", "input.kind == 'lineup'"),
                _picker("true", "The true plot", "input.kind == 'lineup'"),
            ),
            _step(
                3,
                "Check",
                ui.div(
                    ui.input_numeric(
                        "null_draws", "Null draws", 199, min=19, max=MAX_DRAWS["null_draws"]
                    ),
                    ui.input_numeric(
                        "boot_draws", "Bootstraps", 100, min=0, max=MAX_DRAWS["boot_draws"]
                    ),
                    ui.input_numeric("seed", "Seed", 0, min=0),
                    class_="row-of",
                ),
                ui.input_action_button("run", "Run", class_="btn-primary", width="100%"),
            ),
        ),
        ui.tags.main(ui.output_ui("results")),
        class_="layout",
    ),
    ui.tags.footer("The method of autovi, by Li, Cook, Tanaka, VanderPlas and Ackermann."),
    title="autovi",
    lang="en",
)

_WELCOME = ui.tags.section(
    ui.h2("How it works"),
    ui.p(
        "A good model leaves residuals that look like noise. Your plot is hidden among plots drawn "
        "as if the model were right, and a small neural network scores how much each one stands "
        "out."
    ),
    ui.p("Upload a file with fitted values and residuals, or pick an example. Then press Run."),
    class_="panel welcome",
)


def _own_upload(value: Any, session: Any) -> tuple[Path, str] | None:
    """The path and name of a file, if it was uploaded in this connection.

    A client can set any input to any value, so the path that it names proves nothing.
    """
    try:
        path, name = Path(value[0]["datapath"]).resolve(), printable(value[0]["name"])
        folder = Path(session._file_upload_manager._basedir).resolve()
        return (path, name) if path.is_relative_to(folder) and path.is_file() else None
    except (LookupError, TypeError, ValueError, OSError):
        return None


def _server(input: Inputs, output: Outputs, session: Session) -> None:
    upload: reactive.Value[Upload | None] = reactive.Value(None)
    shown: reactive.Value[Assessment | str | None] = reactive.Value(None)  # a str is a problem
    example_answer: reactive.Value[str] = reactive.Value("")

    def load(read: Callable[[], Upload], true: str = "") -> None:
        upload.set(None)
        example_answer.set(true)
        try:
            loaded = read()
        except CannotCheck as error:
            shown.set(str(error))
            return
        upload.set(loaded)
        shown.set(None)
        guesses = {role: loaded.guess(role) for role in ROLES}
        kind = "predictions" if guesses["outcome"] and not guesses["resid"] else "residuals"
        ui.update_radio_buttons(
            "kind", selected="lineup" if guesses["sample"] and guesses["resid"] else kind
        )
        for role, guess in guesses.items():
            ui.update_select(
                role,
                choices={"": "Choose...", **{c: printable(c) for c in loaded.frame.columns}},
                selected=guess,
            )

    @reactive.effect
    @reactive.event(input.file)
    def _uploaded() -> None:
        if file := _own_upload(input.file(), session):
            load(lambda: Upload.read(*file))

    @reactive.effect
    @reactive.event(input.too_large)
    def _too_large() -> None:
        upload.set(None)
        shown.set(
            f"{printable(input.too_large())} is over {MAX_MEGABYTES} MB. Use `autovi check` on it."
        )

    @reactive.effect
    @reactive.event(input.single_example)
    def _single() -> None:
        load(lambda: Upload("Example plot", examples.single_plot()))

    @reactive.effect
    @reactive.event(input.lineup_example)
    def _lineup() -> None:
        load(lambda: Upload("Example lineup", examples.lineup()), str(examples.TRUE_PLOT))

    @reactive.effect
    def _offer_labels() -> None:
        loaded, column = upload(), input.sample()
        labels = loaded.labels(column) if loaded and column in loaded.frame else []
        ui.update_select(
            "true",
            choices={"": "I don't know", **{k: printable(k) for k in labels}},
            selected=example_answer(),
        )

    @reactive.effect
    @reactive.event(input.run)
    def _run() -> None:
        try:
            if (loaded := upload()) is None:
                raise CannotCheck("Upload a file or pick an example first.")
            shown.set(assess(loaded, {key: input[key]() for key in _FORM}))
        except CannotCheck as error:
            shown.set(str(error))

    @render.text
    def status() -> str:
        loaded = upload()
        return f"{loaded.name}: {counted(len(loaded.frame), 'row')}" if loaded else "No data yet."

    @render.ui
    def results() -> Any:
        now = shown()
        if not isinstance(now, Assessment):
            return _WELCOME if now is None else ui.HTML(problem(now))
        return ui.TagList(ui.HTML(now.body), ui.download_button("report", "Download the report"))

    @render.download_button(filename="autovi-report.html", media_type="text/html")
    def report() -> Iterator[str]:
        now = shown()
        req(isinstance(now, Assessment))
        assert isinstance(now, Assessment)
        yield now.report()


app = App(_PAGE, _server)
