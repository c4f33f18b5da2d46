"""What happens when the page's form is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from shiny import App, Inputs, Outputs, Session, reactive, render, req, ui

from pytest_autovi.data.reader import Upload
from pytest_autovi.errors import CannotCheck
from pytest_autovi.files.source import DIALECT_KEYS
from pytest_autovi.reports import html
from pytest_autovi.web import examples, form
from pytest_autovi.web.assessment import Assessment, assess, dialect_of, in_page_words, unticked
from pytest_autovi.web.uploads import MAX_MEGABYTES, ROLES, Preview
from pytest_autovi.wording import counted, printable


def _own_upload(value: Any, session: Any) -> Upload | None:
    """A file's content, if it was uploaded in this connection. The file is deleted.

    A client can set any input to any value, so the path that it names proves nothing.
    """
    try:
        path, name = Path(value[0]["datapath"]).resolve(), printable(value[0]["name"], 255)
        if not path.is_relative_to(Path(session._file_upload_manager._basedir).resolve()):
            return None
        upload = Upload(name, path.read_bytes())
        path.unlink()
    except (LookupError, TypeError, ValueError, OSError):
        return None
    return upload


def _server(input: Inputs, output: Outputs, session: Session) -> None:
    upload: reactive.Value[Upload | None] = reactive.Value(None)
    table: reactive.Value[Preview | None] = reactive.Value(None)
    shown: reactive.Value[Assessment | CannotCheck | None] = reactive.Value(None)
    example_answer: reactive.Value[str] = reactive.Value("")
    file_format: reactive.Value[dict[str, Any]] = reactive.Value({})
    offered: dict[str, Any] = {}  # what the columns' and the features' choices were last made for

    def values(names: tuple[str, ...] = form.FIELDS) -> dict[str, Any]:
        return {name: input[name]() for name in names}

    @contextmanager
    def showing_errors() -> Iterator[None]:
        """An error that got through would end the connection."""
        try:
            yield
        except CannotCheck as error:
            shown.set(error)
        except Exception as error:
            shown.set(CannotCheck(f"{type(error).__name__}: {error}"))

    def use(new: Upload | None, true: str = "") -> None:
        """Settings belong to their file."""
        for name, value in form.TEXTS.items():
            ui.update_text(name, value=value)
        for name, value in form.SELECTS.items():
            ui.update_select(name, selected=value)
        ui.update_checkbox_group("allow", selected=[])
        offered.clear()
        file_format.set({})
        upload.set(new)
        example_answer.set(true)

    def use_example(name: str, frame: pd.DataFrame, true: str = "") -> None:
        use(Upload(name, frame.to_csv(index=False).encode()), true)

    @reactive.effect
    @reactive.event(input.file)
    def _uploaded() -> None:
        if own := _own_upload(input.file(), session):
            use(own)

    @reactive.effect
    @reactive.event(input.too_large)
    def _too_large() -> None:
        use(None)
        name = printable(input.too_large())
        shown.set(CannotCheck(f"{name} is over {MAX_MEGABYTES} MB. Use `autovi check` on it."))

    @reactive.effect
    @reactive.event(input.single_example)
    def _single() -> None:
        use_example("Failing example", examples.single_plot())

    @reactive.effect
    @reactive.event(input.passing_example)
    def _passing() -> None:
        use_example("Passing example", examples.single_plot(degree=2))

    @reactive.effect
    @reactive.event(input.lineup_example)
    def _lineup() -> None:
        use_example("Example lineup", examples.lineup(), str(examples.TRUE_PLOT))

    @reactive.effect
    def _format_changed() -> None:
        settings = {name: value for name, value in values(DIALECT_KEYS).items() if value}
        with reactive.isolate():
            if settings != file_format():
                file_format.set(settings)

    @reactive.effect
    def _read() -> None:
        """Again whenever the file's format is changed."""
        file, settings = upload(), file_format()
        with reactive.isolate(), showing_errors():
            table.set(None)
            if file:
                table.set(read := Preview(file, dialect_of(settings)))
                if offered.get("columns") != read.columns:
                    _offer_columns(read, values() if offered else {})
                    offered["columns"] = read.columns
                if not (isinstance(shown(), Assessment) and "ran" in offered):
                    shown.set(None)

    @reactive.calc
    def derived() -> dict[str, str]:
        read, is_resid = table(), input.kind() != "predictions"
        roles = input.fitted(), input.resid() if is_resid else input.outcome()
        return read.derived(*roles, is_resid=is_resid) if read else {}

    @reactive.effect
    def _offer_features() -> None:
        """All other columns start ticked, but for those that were made from the outcome."""
        read = table()
        taken = input.fitted(), input.outcome() if input.kind() == "predictions" else input.resid()
        if read is None or offered.get("features") == (taken, read.columns):
            return
        offered["features"] = taken, read.columns
        others = [name for name in read.columns if name not in taken]
        ticked = [name for name in others if name not in derived()]
        ticked = ticked if len(others) == len(read.columns) - 2 else []
        ui.update_checkbox_group("features", choices=_named(others), selected=ticked, inline=True)

    @render.text
    def left_out() -> str:
        return unticked(derived(), input.features())

    @reactive.effect
    def _offer_labels() -> None:
        read, column = table(), input.sample()
        with showing_errors():
            is_ready = read and input.kind() == "lineup" and column in read.columns
            labels = _named(read.labels(column) if read and is_ready else [])
            ui.update_select(
                "true", choices={"": "I don't know", **labels}, selected=example_answer()
            )

    @reactive.effect
    @reactive.event(input.run)
    def _run() -> None:
        with showing_errors():
            if (file := upload()) is None:
                raise CannotCheck("Upload a file or pick an example first.")
            offered["ran"] = True
            shown.set(assess(table() or Preview(file, dialect_of(values())), values(), derived()))

    @render.text
    def status() -> str:
        read = table()
        if read is None:
            return "No data yet."
        about = examples.ABOUT.get(read.upload.name, "")
        return f"{read.upload}: {counted(read.rows, 'row')}. {about}"

    @render.ui
    def stale() -> Any:
        now = shown()
        return form.STALE if isinstance(now, Assessment) and now.form != values() else None

    @render.ui
    def results() -> Any:
        now = shown()
        if isinstance(now, Assessment):
            download = ui.download_button("report", "Download the report")
            return ui.TagList(ui.HTML(now.page.body()), download)
        return ui.HTML(html.part("problem", in_page_words(str(now)))) if now else form.WELCOME

    @render.download_button(filename="autovi-report.html", media_type="text/html")
    def report() -> Iterator[str]:
        now = shown()
        req(isinstance(now, Assessment))
        assert isinstance(now, Assessment)
        yield now.report()


def _offer_columns(table: Preview, chosen: dict[str, Any]) -> None:
    """What is `chosen` stays, where the table still has such a column."""
    columns = _named(table.columns)
    kept = {
        role: chosen[role]
        for role in (*ROLES, *form.OPTIONAL_COLUMNS)
        if chosen.get(role) in columns
    }
    ui.update_radio_buttons("kind", selected=chosen["kind"] if kept else table.kind())
    for role in ROLES:
        selected = kept.get(role, table.guess(role))
        ui.update_select(role, choices={"": "Choose...", **columns}, selected=selected)
    for role in form.OPTIONAL_COLUMNS:
        ui.update_select(role, choices={"": "None", **columns}, selected=kept.get(role, ""))
    for role in ("categories", *form.MORE_COLUMNS):
        ticked = [name for name in chosen.get(role) or () if name in columns]
        ui.update_checkbox_group(role, choices=columns, selected=ticked, inline=True)


def _named(names: list[str]) -> dict[str, str]:
    return {name: printable(name) for name in names}


app = App(form.PAGE, _server)
