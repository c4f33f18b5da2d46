"""Put a test's records on its report, where xdist, JUnit and pytest-html will find them."""

import base64

import pytest

from pytest_autovi.plugin import names, settings
from pytest_autovi.reports.junit import MARKER
from pytest_autovi.reports.records import Record, worst_first


def attach(item: pytest.Item, report: pytest.TestReport, records: list[Record]) -> None:
    report.autovi = records  # type: ignore[attr-defined]
    chosen = item.config.stash[settings.KEY]
    marker = (MARKER, names.digest(item.nodeid))
    if chosen.junit and marker not in item.user_properties:
        item.user_properties.append(marker)
        report.user_properties.append(marker)
    if chosen.html:
        _add_pictures(item, report, records)


def _add_pictures(item: pytest.Item, report: pytest.TestReport, records: list[Record]) -> None:
    from pytest_html import extras

    for record in worst_first(records):
        if record["plot"]:
            try:
                picture = (item.config.rootpath / record["plot"]).read_bytes()
            except OSError as error:
                record["plot_error"] = str(error)
                continue
            # pytest-html doesn't escape a name, so it holds none of the user's text.
            extra = extras.png(base64.b64encode(picture).decode(), f"autovi: {record['verdict']}")
            report.extras = [*getattr(report, "extras", []), extra]  # type: ignore[attr-defined]
