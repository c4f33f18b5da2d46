"""The figure of a history file."""

import os
from pathlib import Path

from matplotlib.figure import Figure

from pytest_autovi.compare.history import Entry, read, trend
from pytest_autovi.errors import CannotCheck
from pytest_autovi.reports.figures import comparisons
from pytest_autovi.reports.figures.canvas import blank_figure, with_fonts
from pytest_autovi.reports.figures.colours import MUTED
from pytest_autovi.reports.figures.style import PLAIN
from pytest_autovi.wording import printable


def plot_history(history: str | os.PathLike[str]) -> Figure:
    """Each night's RMSE and verdict against the baseline's band, from a `check_drift` history.

    There is a panel for each baseline that the file has entries of.
    """
    entries = read(Path(history))
    if not entries:
        raise CannotCheck(f"The history {history} has no entries yet.")
    models: list[list[Entry]] = []
    for entry in entries:
        if own := next((model for model in models if entry.is_of_same_model(model[-1])), None):
            own.append(entry)
        else:
            models.append([entry])
    names = ["/".join(filter(None, [model[-1].folder, model[-1].baseline])) for model in models]
    outputs = (model[-1].output for model in models)
    names = [": ".join(filter(None, pair)) for pair in zip(names, outputs, strict=True)]
    figure = blank_figure(10, 4.4 * len(names))
    for k, name in enumerate(names):
        ax = figure.add_axes((0.08, (len(names) - k - 0.86) / len(names), 0.89, 0.7 / len(names)))
        comparisons.history(ax, trend(models[k]))
        ax.set_xlabel(printable(name), fontsize=9.5, color=MUTED, **PLAIN)
    return with_fonts(figure)
