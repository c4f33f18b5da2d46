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
from pytest_autovi.web.assessment import Assessment, assess, dialect_of, in_page_words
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
        use_example("Passing example", examples.passing_plot())

    @reactive.effect
    @reactive.event(input.lineup_example)
    def _lineup() -> None:
        use_example("Example lineup", examples.lineup(), str(examples.TRUE_PLOT))

    @reactive.effect
    def _read() -> None:
        """Again whenever the file's format is changed."""
        file, settings = upload(), values(DIALECT_KEYS)
        with reactive.isolate(), showing_errors():
            before = table()
            table.set(None)
            if file:
                read = Preview(file, dialect_of(settings))
                table.set(read)
                if not (before and before.upload is file and before.columns == read.columns):
                    shown.set(None)
                    _offer_columns(read)

    @reactive.effect
    def _offer_features() -> None:
        read, kind = table(), input.kind()
        taken = input.outcome() if kind == "predictions" else input.resid(), input.fitted()
        others = [name for name in read.columns if name not in taken] if read else []
        is_ready = kind == "predictions" and read and len(others) == len(read.columns) - 2
        selected = read.features(*taken) if read and is_ready else []
        ui.update_checkbox_group("features", choices=_named(others), selected=selected, inline=True)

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
            shown.set(assess(table() or Preview(file, dialect_of(values())), values()))

    @render.text
    def status() -> str:
        read = table()
        return f"{read.upload}: {counted(read.rows, 'row')}" if read else "No data yet."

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


def _offer_columns(table: Preview) -> None:
    columns = _named(table.columns)
    ui.update_radio_buttons("kind", selected=table.kind())
    for role in ROLES:
        ui.update_select(role, choices={"": "Choose...", **columns}, selected=table.guess(role))
    for role in form.OPTIONAL_COLUMNS:
        ui.update_select(role, choices={"": "None", **columns}, selected="")
    for role in ("categories", *form.MORE_COLUMNS):
        ui.update_checkbox_group(role, choices=columns, selected=[], inline=True)


def _named(names: list[str]) -> dict[str, str]:
    return {name: printable(name) for name in names}


app = App(form.PAGE, _server)
