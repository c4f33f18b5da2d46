"""The `autovi` command: a thin door to the same functions. Heavy imports wait until needed."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pytest_autovi.errors import CannotCheck
from pytest_autovi.files.source import Source
from pytest_autovi.options import CHECK_OPTIONS, DRIFT_OPTIONS, FROM_TEXT, Options, from_text
from pytest_autovi.wording import inert, printable

if TYPE_CHECKING:
    from pytest_autovi.lineup.result import Result

_FAILED, _COULD_NOT_CHECK = 1, 2
_EXIT_CODES = "Exit code: 0 passed, 1 failed, 2 could not check."
_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_COLUMN_HELP = {
    "formula": "Fit this model, such as 'price ~ area + rooms'. A formula is code.",
    "y": "The outcome's column.",
    "prediction": "The column of its predictions.",
    "weights": "A column of inverse variances; trials, for a binomial share.",
    "offset": "A column to add to a formula's linear predictor.",
    "features": "Columns to plot against, comma-separated.",
    "extra": "Further columns to plot against, such as a date.",
    "categories": "Columns that hold categories, though they look like numbers.",
}
_LISTS = ("features", "extra", "categories", "allow", "against")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Let a list be written with spaces too: `--features age region`."""
        spelled: list[str] = []
        option, has_file = None, False
        takes_value = {
            name for p in self.params if not getattr(p, "is_flag", True) for name in p.opts
        }
        for arg in args:
            if arg.startswith("-"):
                option = arg
            elif not spelled or spelled[-1] not in takes_value:
                if has_file and option and option[2:] in _LISTS:
                    spelled.append(option)
                has_file = True
            spelled.append(arg)
        return super().parse_args(ctx, spelled)

    def invoke(self, ctx: click.Context) -> Any:
        """Any error is "could not check": exit code 1 must only ever mean a failed check."""
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
        except Exception as error:
            kind = "" if isinstance(error, CannotCheck) else f"{type(error).__name__}: "
            click.echo(f"Could not check: {kind}{inert(str(error))}", err=True)
        raise click.exceptions.Exit(_COULD_NOT_CHECK)


def _options(*names: str) -> _Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for name in reversed(
            [k for k in dict.fromkeys(names) if k in _COLUMN_HELP or k in FROM_TEXT]
        ):
            text = (
                _COLUMN_HELP.get(name)
                or f"{FROM_TEXT[name][1][0].upper()}{FROM_TEXT[name][1][1:]}."
            )
            metavar = (
                "NAMES"
                if name in _LISTS
                else "COLUMN"
                if name in _COLUMN_HELP and name != "formula"
                else "VALUE"
            )
            flag = f"--{name.replace('_', '-')}"
            command = click.option(flag, multiple=name in _LISTS, metavar=metavar, help=text)(
                command
            )
        return command

    return decorate


_file = click.argument("file", type=click.Path(path_type=Path))
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_report = click.option(
    "--report", type=click.Path(path_type=Path), help="Write one self-contained HTML page here."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]}, epilog=_EXIT_CODES)
@click.version_option(package_name="pytest-autovi")
def main() -> None:
    """Check a regression model's residuals, from a CSV, TSV or Parquet file.

    \b
    Examples:
      autovi check homes.csv --formula "price ~ area + rooms"
      autovi check scored.csv --y price --prediction predicted --features area,rooms
      autovi baseline scored.csv --y price --prediction predicted -o baseline.yaml
      autovi drift tonight.csv --y price --prediction predicted --baseline baseline.yaml
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that can't be shown is no error


@main.command(cls=_Command, epilog=_EXIT_CODES)
@_file
@_options(*_COLUMN_HELP, *CHECK_OPTIONS)
@_json
@_report
def check(file: Path, as_json: bool, report: Path | None, **given: Any) -> None:
    """Test whether residuals are consistent with the model.

    Give a formula; or --y and --prediction; or neither, for a file with .fitted and .resid.

    \b
    Examples:
      autovi check homes.csv --formula "price ~ area + rooms" --report report.html
      autovi check scored.parquet --y claims --prediction expected --family poisson
      autovi check augmented.csv --json
    """
    source, options = _split(file, given, report)
    with _progress(f"Checking {file}"):
        from pytest_autovi.files.models import check_source

        result = check_source(source, options)
    _finish(result, file, as_json, report)


@main.command(cls=_Command)
@_file
@_options(*(name for name in _COLUMN_HELP if name != "extra"), "family")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The file to write."
)
@click.option("--force", is_flag=True, help="Replace the baseline that is there.")
def baseline(file: Path, output: Path, force: bool, **given: Any) -> None:
    """Record a model's errors, to compare later ones with.

    \b
    Example:
      autovi baseline holdout.csv --y price --prediction predicted \\
          --features area,region -o baselines/price.yaml
    """
    source, _ = _split(file, given)
    if output.exists() and not force:
        raise CannotCheck(f"{output} exists already. Add --force to replace it.")
    with _progress(f"Reading {file} twice") as advance:
        from pytest_autovi.baselines.baseline import Baseline
        from pytest_autovi.files.models import Batches

        made = Baseline.of(Batches(source, advance))
    made.save(output)
    click.echo("\n".join([f"Wrote {output}: {made}", *(f"Note: {note}" for note in made.notes)]))


@main.command(cls=_Command, epilog=_EXIT_CODES)
@_file
@click.option(
    "--baseline", required=True, type=click.Path(path_type=Path), help="From `autovi baseline`."
)
@_options("y", "prediction", "weights", "features", "categories", *DRIFT_OPTIONS)
@_json
@_report
def drift(file: Path, baseline: Path, as_json: bool, report: Path | None, **given: Any) -> None:
    """Test whether a frozen model's errors have drifted.

    The features are the baseline's, unless you name them.

    \b
    Example:
      autovi drift tonight.parquet --y price --prediction predicted \\
          --baseline baselines/price.yaml --report drift.html
    """
    source, options = _split(file, given, report)
    if not source.prediction:
        raise CannotCheck("Drift is about a frozen model, so it needs --y and --prediction.")
    with _progress(f"Reading {file}") as advance:
        from pytest_autovi.baselines.drift import check_drift
        from pytest_autovi.files.models import Batches, like_baseline

        result = check_drift(
            Batches(like_baseline(source, baseline), advance), baseline=baseline, **options
        )
    _finish(result, file, as_json, report)


@main.command(cls=_Command)
@_file
@click.option("--true", metavar="LABEL", help="The real plot's .sample, to get a p-value.")
@_options("alpha", "vss_model")
@_json
def lineup(file: Path, true: str | None, as_json: bool, **given: Any) -> None:
    """Score a ready-made lineup: columns .fitted, .resid and .sample.

    With --true, the exit code is 1 if that plot stands out (p <= alpha).

    \b
    Example:
      autovi lineup lineup.csv --true 7
    """
    from pytest_autovi.files.cells import CATEGORIES, NUMBERS
    from pytest_autovi.files.reader import DataFile
    from pytest_autovi.lineup.ready_made import COLUMNS, score_lineup

    options = Options.of(_split(file, given)[1])
    frame = DataFile(file, COLUMNS).read(
        dict(zip(COLUMNS, (NUMBERS, NUMBERS, CATEGORIES), strict=True))
    )
    scores = score_lineup(frame, true, vss_model=options.vss_model)
    lines = ["rank    VSS  plot"]
    lines += [
        f"{p.rank:>4}  {p.vss:5.2f}  {printable(p.label)}{'  (true)' * (p.label == scores.true)}"
        for p in scores.plots
    ]
    lines += [f"p = {scores.p_value:.3g}"] if scores.p_value else []
    click.echo(_as_json(scores.to_dict()) if as_json else "\n".join(lines))
    if scores.p_value and 1 / len(scores.plots) > options.alpha:
        raise CannotCheck(
            f"With {len(scores.plots)} plots, p can't reach alpha = {options.alpha:g}. Raise "
            "--alpha."
        )
    sys.exit(_FAILED if scores.p_value and scores.p_value <= options.alpha else 0)


@main.command(cls=_Command)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The page has no login: keep it local."
)
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def serve(host: str, port: int) -> None:
    """Open the web page, which needs the web extra.

    \b
    Example:
      autovi serve --port 8080
    """
    from importlib.util import find_spec

    if not find_spec("shiny"):
        raise click.UsageError(
            "The page needs Shiny. Install the web extra, pytest-autovi[web], or: pip install shiny"
        )
    from pytest_autovi.web.server import serve

    serve(host, port)


def _split(
    file: Path, given: dict[str, Any], report: Path | None = None
) -> tuple[Source, dict[str, Any]]:
    """The command's values, as a source and the options of a check."""
    if report:
        _clear_report(report)
    values: dict[str, Any] = {
        name: tuple(from_text("against", ",".join(value)))
        if name in _LISTS
        else from_text(name, value)
        if name in FROM_TEXT
        else value
        for name, value in given.items()
        if value not in (None, ())
    }
    options = {name: value for name, value in values.items() if name in FROM_TEXT}
    Options.of(options)
    columns = {name: value for name, value in values.items() if name in _COLUMN_HELP}
    return Source(file, **columns, family=options.pop("family", None)), options


def _clear_report(path: Path) -> None:
    """Delete an earlier report now, so that it can't outlive a run that couldn't check."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(20).lstrip().lower()
    if start and not start.startswith((b"<!doctype html", b"<html")):
        raise CannotCheck(
            f"The report would overwrite {path}, which isn't an HTML page. Give it another name."
        )
    path.unlink()


@contextmanager
def _progress(doing: str) -> Iterator[Callable[[int], None]]:
    """A status line on a terminal, and nothing elsewhere. Gives a function to count rows with."""
    rows = 0

    def show(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\033[K{text}", nl=False, err=True)

    def advance(more: int) -> None:
        nonlocal rows
        rows += more
        show(f"{doing}: {rows:,} rows")

    show(f"{doing}...")
    try:
        yield advance
    finally:
        show("")


def _as_json(data: dict[str, Any]) -> str:
    """The same JSON, but with no `##`, which CI runners read as the start of a command."""
    return json.dumps(data).replace("##", "#\\u0023")


def _finish(result: "Result", file: Path, as_json: bool, report: Path | None) -> None:
    from pytest_autovi.reports.text import message, summary

    text = summary(result) if result.boot_vss else message(result)
    click.echo(_as_json(result.to_dict()) if as_json else text)
    if report:
        from pytest_autovi.reports.page import page

        try:
            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_text(page(result, file.name), "utf-8", "replace")
            click.echo(f"Report: {report}", err=as_json)
        except OSError as error:  # a report never changes a verdict
            click.echo(f"Couldn't write the report {report}: {error.strerror}.", err=True)
    sys.exit(0 if result.passed else _FAILED)
