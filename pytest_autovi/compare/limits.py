"""Users' own ceilings, which hold whatever the baseline says."""

from collections.abc import Mapping

from pytest_autovi.compare.verdict import Departure
from pytest_autovi.data.columns import FITTED
from pytest_autovi.errors import CannotCheck, choices
from pytest_autovi.facts import Fact
from pytest_autovi.options import ROW_LIMITS
from pytest_autovi.patterns import OVER_LIMIT


def past_limits(
    limits: Mapping[str, float], rows: int, metrics: dict[str, float] | None
) -> list[Departure]:
    """Of the rows and the metrics. Without labels there are no metrics to hold."""
    found = []
    for name, limit in limits.items():
        if "." in name or not (metrics or name in ROW_LIMITS):
            continue
        values = {**dict.fromkeys(ROW_LIMITS, rows), **(metrics or {})}
        if name not in values:
            raise CannotCheck(f"This check has no {name!r} to limit. {choices(name, values)}")
        if values[name] < limit if name == "min_rows" else abs(values[name]) > limit:
            effect = Fact("past_limit", name=name, value=values[name], limit=limit)
            found.append(Departure.certain(OVER_LIMIT, FITTED, effect))
    return found
