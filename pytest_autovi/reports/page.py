"""A result as HTML, with its pictures inside."""

import base64
from collections.abc import Iterable, Sequence
from html import escape

from matplotlib.figure import Figure

from pytest_autovi.lineup.result import Result
from pytest_autovi.reports.plots import plot_attention, plot_density, plot_report, png
from pytest_autovi.reports.text import headline, summary, ways_out

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 70rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.3rem; } h2 { font-size: 1.1rem; margin-top: 2rem; }
table { border-collapse: collapse; overflow-wrap: normal; display: block; overflow-x: auto; }
th, td { text-align: left; vertical-align: top; padding: .35rem 1rem .35rem 0;
         border-bottom: 1px solid #ddd; }
pre { background: #f6f6f6; padding: 1rem; overflow-x: auto; font-size: .85rem; }
.side { display: flex; flex-wrap: wrap; align-items: start; }
.side img { flex: 1 1 22rem; min-width: 0; }
"""


def image(figure: Figure, alt: str) -> str:
    data = base64.b64encode(png(figure)).decode()
    return f'<img src="data:image/png;base64,{data}" alt="{escape(alt)}" style="max-width:100%">'


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return f"<table><thead>{line('th', head)}</thead><tbody>{body}</tbody></table>"


def findings(result: Result) -> str:
    items = "".join(
        f"<li><strong>{f.severity.capitalize()} {f.pattern}</strong> against {escape(f.view)}: "
        f"{escape(f.description)}</li>"
        for f in result.findings
    )
    return f"<ul>{items}</ul>" if items else ""


def paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def fragment(result: Result) -> str:
    """For a notebook."""
    return f"<pre>{escape(summary(result))}</pre>{image(plot_report(result), headline(result))}"


def page(result: Result, title: str, more: str = "") -> str:
    """One self-contained page. `more` is HTML to add at its end."""
    body = (
        f"<h1>{escape(headline(result))}</h1>{paragraphs([title])}{findings(result)}"
        f"{paragraphs([*ways_out(result), *result.notes])}"
        f"{image(plot_report(result), 'The residuals, their scores and their lineup')}"
        f'<div class="side">{image(plot_density(result), "Null and observed scores")}'
        f"{image(plot_attention(result), 'What the network responds to')}</div>"
        f"<h2>Summary</h2><pre>{escape(summary(result))}</pre>{more}"
    )
    return document(title, body)


def document(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head><body>{body}</body></html>\n"
    )
