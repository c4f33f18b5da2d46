"""Held-out predictions from any tool."""

from dataclasses import replace
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.fit import MEAN_ONLY, Fit, Origin
from pytest_autovi.fits.outcomes import outcome_fit
from pytest_autovi.fits.rows import Rows, paired
from pytest_autovi.fits.variables import Variable, vector
from pytest_autovi.options import Options


def from_predictions(
    y_true: Any, y_pred: Any, *, X: Any = None, family: str | None = None, weights: Any = None
) -> Fit:
    """Predictions for rows that the model was not trained on.

    Parameters
    ----------
    y_true, y_pred : the outcome and its expected value, exposure included
    X : features, each of which becomes a view
    family : "normal", "poisson", "binomial" or "gamma". Without one, the predictions are only
        held to being right on average at every point.
    weights : inverse variances; trials, for a binomial share

    Rows with a missing outcome, prediction or weight are left out and counted.

    Examples
    --------
    >>> from_predictions([0, 2, 1], [0.4, 1.7, 1.1], family="poisson")
    <Fit: poisson predictions, 3 rows>
    """
    chosen = Options.of({"family": family}).family
    return predictions_fit(y_true, y_pred, X, Family(chosen) if chosen else None, weights)


def labelled(
    y_true: Any, y_pred: Any, X: Any, weights: Any = None
) -> tuple[dict[str, Floats], dict[str, Variable], Rows]:
    """The complete rows of a set of predictions."""
    columns, features, rows = paired(X, y_true=y_true, y_pred=y_pred, weights=weights)
    y = columns["y_true"]
    if rows.dropped:
        labels = int((~np.isnan(vector(y_true, "y_true"))).sum())
        rows = replace(rows, unpredicted=labels - len(y))
    # A frame often still holds the outcome, and residuals always rise with that.
    varies = len(y) > 1 and y.min() < y.max()
    features = {
        name: feature
        for name, feature in features.items()
        if not (
            (name == target_of(y_true) or (varies and feature.levels is None))
            and np.array_equal(feature.values, y)
        )
    }
    return columns, features, rows


def target_of(y_true: Any) -> str | None:
    name = getattr(y_true, "name", None)
    return name if isinstance(name, str) and name else None


def predictions_fit(
    y_true: Any,
    y_pred: Any,
    X: Any,
    family: Family | None,
    weights: Any = None,
    name: str | None = None,
    claims: tuple[frozenset[str], tuple[str, ...]] = (frozenset(), ()),
) -> Fit:
    columns, features, rows = labelled(y_true, y_pred, X, weights)
    y, mu, precision = columns["y_true"], columns["y_pred"], columns.get("weights")
    if precision is not None and (precision < 1e-50).any():
        raise CannotCheck(
            f"weights must be above 0, but one is {precision.min():g}. Leave such rows out."
        )
    if family and np.ndim(family.alpha) and rows.kept is not None:
        family = replace(family, alpha=np.asarray(family.alpha)[rows.kept])
    allowed, notes = claims if family else (MEAN_ONLY, ())
    origin = Origin(
        y=y,
        rows=rows,
        weights=precision,
        target=target_of(y_true),
        family=family.name if family else None,
        in_sample=False,
        allowed=allowed,
        notes=notes,
    )

    def resample(rows: Ints) -> Fit:
        again = family
        if family and np.ndim(family.alpha):
            again = replace(family, alpha=np.asarray(family.alpha)[rows])
        kept = None if precision is None else precision[rows]
        return predictions_fit(y[rows], mu[rows], None, again, kept, claims=claims)

    name = name or (f"{family.name} predictions" if family else "predictions")
    return outcome_fit(name, mu, features, family, origin, resample)
