"""Flags and ini keys. A flag beats the ini key of the same name."""

import os
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.options import (
    SHARED_FROM_TEXT,
    Options,
    from_text,
    limits_in,
    names_in,
    truth_of,
)

PLOTS = ("auto", "all", "failed", "none")

_TEXTS = {
    **{name: text for name, (_, text) in SHARED_FROM_TEXT.items()},
    "suite_size": "share alpha among this many checks; a run with more is an error",
    "dir": "folder for figures and results.json (default autovi-results)",
}
_PLOTS_HELP = (
    "which checks get a figure: auto (failures, and passes if there is a report), all, failed, none"
)
_WARN_ONLY_HELP = "report failed checks without failing their tests"


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("autovi", "residual checks of regression models")
    for name, text in _TEXTS.items():
        flag = f"--autovi-{name.replace('_', '-')}"
        if _convert(name) is truth_of:
            group.addoption(flag, action="store_const", const="true", help=text)
            opposite = flag.replace("autovi", "autovi-no")
            group.addoption(
                opposite,
                action="store_const",
                const="false",
                dest=f"autovi_{name}",
                help=f"the opposite of {flag}",
            )
        else:
            group.addoption(flag, metavar=name.upper(), help=text)
        parser.addini(f"autovi_{name}", text, _ini_type(name), default=None)
    group.addoption("--autovi-plots", nargs="?", const="all", metavar="WHICH", help=_PLOTS_HELP)
    parser.addini("autovi_plots", _PLOTS_HELP, default=None)
    group.addoption("--autovi-warn-only", action="store_true", help=_WARN_ONLY_HELP)
    parser.addini("autovi_warn_only", _WARN_ONLY_HELP, type="bool", default=False)
    # No ini key: a run that always updated would compare nothing.
    group.addoption(
        "--autovi-update", action="store_true", help="write the baselines of no-worse checks"
    )


def spell_out_bare_flag(config: pytest.Config, args: list[str]) -> None:
    """In `--autovi-plots tests`, the flag is bare and `tests` is a path."""
    for k, (flag, following) in enumerate(pairwise(args)):
        path = config.invocation_params.dir / following.partition("::")[0]
        if flag == "--autovi-plots" and following not in PLOTS and path.exists():
            args[k] = "--autovi-plots=all"
            config.known_args_namespace.file_or_dir.append(following)


def folder(config: pytest.Config) -> Path:
    """Where results go. It is known even before conftest files are loaded."""
    if flag := getattr(config.known_args_namespace, "autovi_dir", None):
        return config.invocation_params.dir / Path(flag).expanduser()
    return config.rootpath / Path(config.getini("autovi_dir") or "autovi-results").expanduser()


@dataclass(frozen=True)
class Settings:
    options: dict[str, Any]
    suite_size: int | None
    folder: Path
    plots: str  # one of PLOTS; "auto" only where there is a report
    warn_only: bool
    update: bool
    junit: Path | None
    html: bool

    @classmethod
    def of(cls, config: pytest.Config) -> "Settings":
        here = config.invocation_params.dir

        def given(name: str) -> Any:
            flag = config.getoption(f"autovi_{name}")
            value = _ini(config, f"autovi_{name}") if flag is None else flag
            if value is not None and name in ("vss_model", "history"):
                return str((config.rootpath if flag is None else here) / Path(value).expanduser())
            return value

        try:
            options = {
                k: from_text(k, text) for k in SHARED_FROM_TEXT if (text := given(k)) is not None
            }
            for name, value in options.items():
                Options.of({name.removeprefix("drift_"): value})
            size, plots = given("suite_size"), given("plots") or "auto"
            if size is not None and not (size.isdecimal() and int(size)):
                raise CannotCheck(f"suite_size must be a whole number from 1, not {size!r}.")
            if plots not in PLOTS:
                raise CannotCheck(f"plots can't be {plots!r}. {choices(plots, PLOTS)}")
            warn_only = config.getoption("autovi_warn_only") or config.getini("autovi_warn_only")
        except ValueError as error:
            raise pytest.UsageError(f"An autovi flag or ini key is wrong: {error}") from None
        junit, html = config.getoption("xmlpath", None), bool(config.getoption("htmlpath", None))
        return cls(
            options,
            size and int(size),
            folder(config),
            "failed" if plots == "auto" and not (junit or html) else plots,
            warn_only,
            config.getoption("autovi_update"),
            here / Path(os.path.expandvars(junit)).expanduser() if junit else None,
            html,
        )


KEY = pytest.StashKey[Settings]()


def _convert(name: str) -> Any:
    return int if name == "suite_size" else SHARED_FROM_TEXT.get(name, (str,))[0]


def _ini_type(name: str) -> Any:
    """So that pyproject.toml can hold numbers, lists and booleans."""
    types: dict[Any, str] = {
        names_in: "linelist",
        limits_in: "linelist",
        truth_of: "bool",
        float: "float",
        int: "int",
    }
    return types.get(_convert(name), "string")


def _ini(config: pytest.Config, name: str) -> str | None:
    """As the text that a flag would hold."""
    try:
        value = config.getini(name)
    except (TypeError, ValueError) as error:
        raise CannotCheck(f"{name}: {error}") from None
    return (
        None
        if value is None
        else (",".join(value) if isinstance(value, list) else str(value)) or None
    )
