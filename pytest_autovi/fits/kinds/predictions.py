"""Held-out predictions from any tool."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Ints
from pytest_autovi.data.columns import is_lazy
from pytest_autovi.data.rows import Table
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import Fit
from pytest_autovi.options import Options, quantile_level
from pytest_autovi.patterns import SPREAD_AND_SHAPE


def from_predictions(
    y_true: Any,
    y_pred: Any,
    *,
    X: Any = None,
    family: str | None = None,
    weights: Any = None,
    quantile: float | None = None,
    row_id: Any = None,
) -> Any:
    """Predictions for rows that the model was not trained on, as a `Fit`.

    Parameters
    ----------
    y_true : the outcome; None if there are no labels yet, for `check_drift`
    y_pred : its expected value, exposure included
    X : features, each of which becomes a view
    family : "normal", "poisson", "binomial", "gamma", "negative binomial" or "tweedie". Without
        one, the predictions are only held to being right on average at every point.
    weights : inverse variances; trials, for a binomial share
    quantile : the quantile of the outcome that `y_pred` is, such as 0.9, if it isn't the mean
    row_id : a key for each row, or its columns' names in X, by which a no-worse check pairs rows

    Rows with a missing outcome, prediction or weight are left out and counted. Dask columns give
    partitions that are not yet read, for `Baseline.of`, `check_drift` and `check_no_worse`.

    Examples
    --------
    >>> from_predictions([0, 2, 1], [0.4, 1.7, 1.1], family="poisson")
    <Fit: poisson predictions, 3 rows>
    """
    family, quantile = Options.of({"family": family}).family, quantile_level(quantile)
    if is_lazy(y_pred):
        from pytest_autovi.fits.partitions import Partitions

        options = {"family": family, "quantile": quantile}
        return Partitions.of_dask(
            from_predictions, y_true, y_pred, X, {"weights": weights, "row_id": row_id}, options
        )
    chosen = Family.named(family) if family else None
    name = f"{quantile:g} quantile " if quantile else f"{chosen.name} " if chosen else ""
    fit = predictions_fit(
        y_true, y_pred, X, chosen, f"{name}predictions", weights=weights, quantile=quantile
    )
    if row_id is None or fit.given is None:
        return fit
    ids = fit.given.rows.ids(row_id, fit.given.features)
    return replace(fit, given=replace(fit.given, ids=ids))


def predictions_fit(
    y_true: Any,
    y_pred: Any,
    X: Any,
    family: Family | None,
    name: str,
    weights: Any = None,
    **fields: Any,
) -> Fit:
    if y_pred is None:
        raise CannotCheck("y_pred is None. Give the predictions; it is y_true that may be None.")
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
