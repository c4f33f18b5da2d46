"""Print the tables of power, false alarms and accuracy."""

from pathlib import Path

import click

from benchmarks import (
    baselines,
    dependence,
    faults,
    focus,
    incidents,
    lasting,
    levels,
    nights,
    planted,
    pull_requests,
    referee,
    series,
    study,
    textbook,
    textbook_kinds,
)
from benchmarks.kinds import SEVERAL

_TABLES = {
    "pull-requests": lambda runs, data: pull_requests.report(),
    "referee": lambda runs, data: referee.report(runs),
    "nights": lambda runs, data: nights.report(),
    "incidents": lambda runs, data: incidents.report(),
    "lasting": lambda runs, data: lasting.report(),
    "series": lambda runs, data: series.report(),
    "textbook": lambda runs, data: textbook.causes(),
    "textbook-kinds": lambda runs, data: textbook_kinds.report(),
    "planted": lambda runs, data: planted.report(),
    "focus": lambda runs, data: focus.report(),
    "fixes": lambda runs, data: textbook.fixes(),
    "study": lambda runs, data: study.lineup_study(data),
    "outside": lambda runs, data: data and study.outside_data(data),
    "unseen": lambda runs, data: faults.unseen_faults(runs),
    "findings": lambda runs, data: faults.findings(runs),
    "interactions": lambda runs, data: faults.interactions(runs),
    "bootstrap": lambda runs, data: faults.bootstrap(runs),
    "dependence": lambda runs, data: dependence.levels(runs),
    "dependence-peers": lambda runs, data: dependence.beside_peers(runs),
    "severity": lambda runs, data: faults.severity(),
    "pictures": lambda runs, data: faults.pictures(runs),
    "designs": lambda runs, data: levels.designs(runs),
    "allow": lambda runs, data: levels.allowed(runs),
    "amounts": lambda runs, data: levels.amounts(runs),
    "kinds": lambda runs, data: levels.kinds(runs),
    "more-kinds": lambda runs, data: levels.more_kinds(runs),
    "columns": lambda runs, data: levels.kinds(runs, SEVERAL),
    "drift": lambda runs, data: baselines.drift(runs),
    "no-worse": lambda runs, data: baselines.no_worse(runs),
}


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(list(_TABLES)))
@click.option("--runs", default=2000, show_default=True, help="Runs behind a false-alarm rate.")
@click.option(
    "--data",
    type=click.Path(exists=True, path_type=Path),
    help="A folder with lineup_study.csv, simulated_plots.npz and examples/.",
)
def main(tables: tuple[str, ...], runs: int, data: Path | None) -> None:
    """Print all tables, or the named ones."""
    for name in tables or _TABLES:
        _TABLES[name](runs, data)


if __name__ == "__main__":
    main()
