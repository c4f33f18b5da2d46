"""Put a test's records on its report, where xdist, JUnit and pytest-html will find them."""

import pytest

from pytest_autovi.plugin import names, settings
from pytest_autovi.reports.junit import MARKER
from pytest_autovi.reports.records import Record, worst_first


def attach(item: pytest.Item, report: pytest.TestReport, records: list[Record]) -> None:
    chosen = item.config.stash[settings.KEY]
    marker = (MARKER, names.digest(item.nodeid))
    if chosen.junit and marker not in item.user_properties:
        item.user_properties.append(marker)
        report.user_properties.append(marker)
    if chosen.html:
        from pytest_html import extras

        # Its own images are thumbnails, in files that two reports in one folder would share.
        shown = [extras.html(_as_html(item, record)) for record in worst_first(records)]
        report.extras = [*getattr(report, "extras", []), *shown]  # type: ignore[attr-defined]
    report.autovi = list(map(vars, records))  # type: ignore[attr-defined]


def with_verdicts(cells: list[str], records: list[Record]) -> list[str]:
    """A row of pytest-html's table, with each check's verdict in its last cell."""
    from pytest_autovi.reports import html

    verdicts = [
        ": ".join(filter(None, [r.shown_verdict, r.cells[-1]])) for r in worst_first(records)
    ]
    lines = html.part("test_verdicts", verdicts)
    return [*cells[:-1], cells[-1].replace("</td>", f"{lines}</td>")] if cells else cells


def _as_html(item: pytest.Item, record: Record) -> str:
    from pytest_autovi.reports import html

    data = ""
    if record.plot:
        try:
            data = html.encoded((item.config.rootpath / record.plot).read_bytes())
        except OSError as error:
            record.plot_error = str(error)
    return html.part("test_check", record, record.label, data)
