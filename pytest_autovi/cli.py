"""The `autovi` command, which calls the same functions as the rest. Heavy imports wait."""

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pytest_autovi.errors import CannotCheck
from pytest_autovi.files.source import ARRANGEMENT_KEYS, DIALECT_KEYS, KEYS, QUERY_KEYS, Source
from pytest_autovi.options import (
    CHECK_OPTIONS,
    DRIFT_OPTIONS,
    FROM_TEXT,
    NO_WORSE_OPTIONS,
    Options,
    from_text,
    names_in,
    truth_of,
)
from pytest_autovi.wording import counted, inert, printable

if TYPE_CHECKING:
    from pytest_autovi.result import Result

_FAILED, _COULD_NOT_CHECK = 1, 2
_EXIT_CODES = "Exit code: 0 passed, 1 failed, 2 could not check."
_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

_TEXTS = KEYS | FROM_TEXT
_SCORED = ("y", "prediction", "quantile", "interval", "weights", "features", "categories")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Let a list be written with spaces too: `--features age region`."""
        spelled: list[str] = []
        option, has_file = None, False
        takes_value = {
            name for p in self.params if not getattr(p, "is_flag", True) for name in p.opts
        }
        lists = {name for p in self.params if p.multiple for name in p.opts}
        for arg in args:
            if arg.startswith("--") or (arg.startswith("-") and spelled[-1:] != [option]):
                option = arg
            elif not spelled or spelled[-1] not in takes_value:
                spelled += [option] if has_file and option in lists and option else []
                has_file = True
            spelled.append(arg)
        return super().parse_args(ctx, spelled)

    def invoke(self, ctx: click.Context) -> Any:
        """Any error is "could not check": exit code 1 must only ever mean a failed check."""
        try:
            if report := ctx.params.get("report"):
                _clear_report(report)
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
    """Those named, and then those of a query and of a file."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for name in reversed(
            [k for k in dict.fromkeys([*names, *QUERY_KEYS, *DIALECT_KEYS]) if k in _TEXTS]
        ):
            (convert, text), flag = _TEXTS[name], name.replace("_", "-")
            text = f"{text[0].upper()}{text[1:]}."
            if convert is truth_of:
                option = click.option(f"--{flag}/--no-{flag}", default=None, help=text)
            else:
                is_list = convert is names_in
                option = click.option(
                    f"--{flag}",
                    multiple=is_list,
                    metavar="NAMES" if is_list else "VALUE",
                    help=text,
                )
            command = option(command)
        return command

    return decorate


_PATH = click.Path(path_type=Path)
_file = click.argument("file", type=_PATH, required=False)
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_report = click.option("--report", type=_PATH, help="Write one self-contained HTML page here.")
_baseline = click.option("--baseline", required=True, type=_PATH, help="From `autovi baseline`.")


@click.group(context_settings={"help_option_names": ["-h", "--help"]}, epilog=_EXIT_CODES)
@click.version_option(package_name="pytest-autovi")
def main() -> None:
    """Check a regression model's residuals, from a data file or a database.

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
@_options("formula", *_SCORED, "offset", "extra", *ARRANGEMENT_KEYS, *CHECK_OPTIONS, "fix")
@_json
@_report
def check(file: Path | None, as_json: bool, report: Path | None, **given: Any) -> None:
    """Test whether residuals are consistent with the model.

    Give a formula; or --y and --prediction; or neither, for a file with .fitted and .resid.

    \b
    Examples:
      autovi check homes.csv --formula "price ~ area + rooms" --report report.html
      autovi check scored.parquet --y claims --prediction expected --family poisson
      autovi check augmented.csv --json
    """
    source, options = _split(file, given)
    with _progress(f"Reading {_shown(file)}") as advance:
        from pytest_autovi.files.models import check_source

        result = check_source(source, options, advance)
    _finish(result, source.described(options), as_json, report)


@main.command(cls=_Command)
@_file
@_options("formula", *_SCORED, "offset", "period", "row_id", "family", "metric", "scheduler")
@click.option("-o", "--output", required=True, type=_PATH, help="The file to write.")
@click.option("--force", is_flag=True, help="Replace the baseline that is there.")
def baseline(file: Path | None, output: Path, force: bool, **given: Any) -> None:
    """Record a model's errors and inputs, to compare later ones with.

    FILE may also be a folder or a quoted glob of Parquet files.

    \b
    Example:
      autovi baseline march.csv --y price --prediction predicted \\
          --features area,region --period day -o baselines/price.yaml
    """
    from pytest_autovi.compare.baseline import Baseline
    from pytest_autovi.files.models import batches

    source, options = _split(file, given)
    if output.exists() and not force:
        raise CannotCheck(f"{output} exists already. Add --force to replace it.")
    with _progress(f"Reading {_shown(file)} twice") as advance, batches(source, advance) as rows:
        made = Baseline.of(rows, period=source.period, **options)
    made.save(output)
    click.echo("\n".join([f"Wrote {output}: {made}", *(f"Note: {note}" for note in made.notes)]))


@main.command(cls=_Command, epilog=_EXIT_CODES)
@_file
@_baseline
@_options(*_SCORED, "period", *DRIFT_OPTIONS, "scheduler")
@_json
@_report
def drift(
    file: Path | None, baseline: Path, as_json: bool, report: Path | None, **given: Any
) -> None:
    """Test whether a frozen model's errors have drifted, or its inputs broken.

    The features are the baseline's, unless you name them. Without --y, only inputs are judged.
    FILE may also be a folder or a quoted glob of Parquet files.

    \b
    Example:
      autovi drift tonight.parquet --y price --prediction predicted \\
          --baseline baselines/price.yaml --history history.json --report drift.html
    """
    from pytest_autovi.checks.drift import check_drift
    from pytest_autovi.files.models import batches, like_baseline

    source, options = _split(file, given)
    if not source.prediction:
        raise CannotCheck("Drift is about a frozen model, so it needs --prediction.")
    with (
        _progress(f"Reading {_shown(file)}") as advance,
        batches(like_baseline(source, baseline, options), advance) as rows,
    ):
        result = check_drift(rows, baseline=baseline, period=source.period, **options)
    _finish(result, source.described(options) | {"Baseline": str(baseline)}, as_json, report)


@main.command("no-worse", cls=_Command, epilog=_EXIT_CODES)
@_file
@_baseline
@_options("formula", *_SCORED, "offset", "row_id", *NO_WORSE_OPTIONS, "scheduler")
@_json
@_report
def no_worse(
    file: Path | None, baseline: Path, as_json: bool, report: Path | None, **given: Any
) -> None:
    """Test whether a changed model is worse than its baseline.

    The features are the baseline's, unless you name them.

    \b
    Example:
      autovi no-worse holdout.csv --y price --prediction new --baseline baselines/price.yaml
    """
    from pytest_autovi.checks.no_worse import check_no_worse
    from pytest_autovi.files.models import batches, like_baseline

    source, options = _split(file, given)
    source.require_labels()
    with (
        _progress(f"Reading {_shown(file)}") as advance,
        batches(like_baseline(source, baseline, options), advance) as rows,
    ):
        result = check_no_worse(rows, baseline=baseline, **options)
    _finish(result, source.described(options) | {"Baseline": str(baseline)}, as_json, report)


@main.command(cls=_Command)
@click.argument("old", type=_PATH)
@click.argument("new", type=_PATH)
@click.option("--fail-on-loosened", is_flag=True, help="Exit with 1 if one asks less, or is gone.")
def diff(old: Path, new: Path, fail_on_loosened: bool) -> None:
    """Show how two baselines differ, or all those in two folders, as Markdown.

    \b
    Example:
      autovi diff .base . >> "$GITHUB_STEP_SUMMARY"
    """
    from pytest_autovi.compare.diff import diff

    text, loosened = diff(old, new)
    click.echo(text)
    sys.exit(_FAILED if loosened and fail_on_loosened else 0)


@main.command(cls=_Command)
@_file
@click.option("--true", metavar="LABEL", help="The real plot's .sample, to get a p-value.")
@_options("alpha", "vss_model")
@_json
def lineup(file: Path | None, true: str | None, as_json: bool, **given: Any) -> None:
    """Score a ready-made lineup: columns .fitted, .resid and .sample.

    With --true, the exit code is 1 if that plot stands out (p <= alpha).

    \b
    Example:
      autovi lineup lineup.csv --true 7
    """
    from pytest_autovi.checks.ready_made import score_lineup
    from pytest_autovi.files.models import read_lineup

    source, given = _split(file, given)
    options = Options.of(given)
    scores = score_lineup(read_lineup(source, ".sample"), true, vss_model=options.vss_model)
    lines = ["rank    VSS  plot"]
    for plot in scores.plots:
        mark = "  (true)" if plot.label == scores.true else ""
        lines.append(f"{plot.rank:>4}  {plot.vss:5.2f}  {printable(plot.label)}{mark}")
    lines += [f"p = {scores.p_value:.3g}"] if scores.p_value else []
    lines += (
        [f"Dropped {counted(scores.n_dropped, 'row')} with missing values."]
        if scores.n_dropped
        else []
    )
    click.echo(_as_json(scores.to_dict()) if as_json else "\n".join(lines))
    sys.exit(_FAILED if true and scores.stands_out(options.alpha) else 0)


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


def _split(file: Path | None, given: dict[str, Any]) -> tuple[Source, dict[str, Any]]:
    """The command's values, as a source and the options of a check."""
    values = {}
    for name, value in given.items():
        if value not in (None, ()):
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            values[name] = from_text(name, text, _TEXTS[name][0])
    options = {name: value for name, value in values.items() if name in FROM_TEXT}
    family = Options.of(options).family
    options.pop("family", None)
    columns = {name: value for name, value in values.items() if name in KEYS}
    if file is None and not columns.keys() & {*QUERY_KEYS}:
        raise click.UsageError("Give a data FILE, or --database and --sql.")
    return Source.of(file, columns | {"family": family}, "--{flag}"), options


def _shown(file: Path | None) -> str:
    return printable(file.name) if file and "@" not in str(file) else "the data"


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


def _finish(result: "Result", checked: dict[str, str], as_json: bool, report: Path | None) -> None:
    from pytest_autovi.reports.text import message, summary

    text = (summary if result.boot_vss else message)(result, "command")
    click.echo(_as_json(result.to_dict()) if as_json else text)
    if report:
        from pytest_autovi.reports.page import Page

        page = Page.of(result, "command").document(Path(checked["Data"]).name, checked)
        try:
            report.parent.mkdir(parents=True, exist_ok=True)
            with report.open(
                "x", encoding="utf-8", errors="replace"
            ) as file:  # never over the history
                file.write(page)
            click.echo(f"Report: {report}", err=as_json)
        except OSError as error:  # a report never changes a verdict
            click.echo(f"Couldn't write the report {report}: {error.strerror}.", err=True)
    sys.exit(0 if result.passed else _FAILED)
