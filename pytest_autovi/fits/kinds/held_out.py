"""One column of held-out predictions, as a `Fit`."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Ints
from pytest_autovi.data.rows import Table
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.patterns import SPREAD_AND_SHAPE


def predictions_fit(
    y_true: Any,
    y_pred: Any,
    X: Any,
    family: Family | None,
    name: str,
    weights: Any = None,
    row_id: Any = None,
    **fields: Any,
) -> Fit:
    if family and fields.get("quantile"):
        raise CannotCheck("A family is about the mean, so it doesn't go with a quantile.")
    given = Table.of(X, y_true=y_true, y_pred=y_pred, weights=weights)
    target = getattr(y_true, "name", None)
    target = target if isinstance(target, str) and target else None
    if y_true is None:
        table = Table(
            {"y_true": np.full(given.rows.given, np.nan), **given.numbers}, {}, given.rows
        )
    else:
        table = given = _without_outcome(given, target)
    if row_id is not None:
        given = replace(given, ids=given.rows.ids(row_id, given.features))
    table = table.complete()
    y, mu, precision = (table.numbers.get(key) for key in ("y_true", "y_pred", "weights"))
    assert y is not None
    assert mu is not None
    if precision is not None and (precision < 1e-50).any():
        raise CannotCheck(
            f"weights must be above 0, but one is {precision.min():g}. Leave such rows out."
        )
    if family:
        family = family if table.rows.kept is None else family.take(table.rows.kept)
        family.validate(y, mu, table.rows.as_given)
    else:
        fields["allow"] = fields.get("allow", frozenset()) | SPREAD_AND_SHAPE

    def resample(rows: Ints) -> Fit:
        kept = None if precision is None else precision[rows]
        again = family.take(rows) if family else None
        return predictions_fit(y[rows], mu[rows], None, again, name, kept, **fields)

    return Fit(
        fitted=mu,
        resid=y - mu if precision is None else (y - mu) * np.sqrt(precision),
        y=y,
        X=table.features,
        weights=precision,
        family=family,
        held_out=True,
        refit=resample,
        name=name,
        target=target,
        unit="residual" if precision is None else "weighted residual",
        rows=table.rows,
        given=given,
        **fields,
    )


def _without_outcome(table: Table, target: str | None) -> Table:
    """A frame often still holds the outcome, and residuals always rise with that."""
    y = table.numbers["y_true"]
    varies = len(y) > 1 and np.fmin.reduce(y) < np.fmax.reduce(y)
    features = {
        name: feature
        for name, feature in table.features.items()
        if not (
            (name == target or (varies and feature.levels is None))
            and np.array_equal(feature.values[:8], y[:8], equal_nan=True)
            and np.array_equal(feature.values, y, equal_nan=True)
        )
    }
    return Table(table.numbers, features, table.rows)
