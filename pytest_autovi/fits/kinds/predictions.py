"""Held-out predictions from any tool."""

from collections.abc import Sequence
from typing import Any

from pytest_autovi.data.columns import is_lazy
from pytest_autovi.data.predicted import has_several
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.families import Family
from pytest_autovi.fits.kinds import columns
from pytest_autovi.fits.kinds.held_out import predictions_fit
from pytest_autovi.options import MULTINOMIAL, Options, levels_of


def from_predictions(
    y_true: Any,
    y_pred: Any,
    *,
    X: Any = None,
    family: str | None = None,
    weights: Any = None,
    quantile: float | Sequence[float] | None = None,
    interval: float | Sequence[float] | None = None,
    row_id: Any = None,
) -> Any:
    """Predictions for rows that the model was not trained on, as a `Fit`.

    Parameters
    ----------
    y_true : the outcome; None if there are no labels yet, for `check_drift`
    y_pred : its expected value, exposure included. For several outputs, both have a column each.
    X : features, each of which becomes a view
    family : "normal", "poisson", "binomial", "gamma", "negative binomial" or "tweedie". Without
        one, the predictions are only held to being right on average at every point. With
        "multinomial", `y_pred` has each class's probabilities, under its name.
    weights : inverse variances; trials, for a binomial share
    quantile : the quantile of the outcome that `y_pred` is, such as 0.9, if it isn't the mean;
        or a list, with a column of `y_pred` for each
    interval : the coverage of a central interval, such as 0.8, or a list of them. `y_pred` has each
        one's lower and upper bound, or is what MAPIE or statsforecast gave.
    row_id : a key for each row, or its columns' names in X, by which a no-worse check pairs rows

    Rows with a missing outcome, prediction or weight are left out and counted. Dask columns give
    partitions that are not yet read, for `Baseline.of`, `check_drift` and `check_no_worse`.

    Examples
    --------
    >>> from_predictions([0, 2, 1], [0.4, 1.7, 1.1], family="poisson")
    <Fit: poisson predictions, 3 rows>
    """
    family = Options.of({"family": family}).family
    quantiles, coverages = levels_of("quantile", quantile), levels_of("interval", interval)
    if sum(map(bool, (family, quantiles, coverages))) > 1:
        raise CannotCheck(
            "A family is about the mean, so give only one of family, quantile and interval."
        )
    if is_lazy(y_pred):
        from pytest_autovi.fits.partitions import Partitions

        options = {"family": family, "quantile": quantile, "interval": interval}
        return Partitions.of_dask(
            from_predictions, y_true, y_pred, X, {"weights": weights, "row_id": row_id}, options
        )
    more = {"weights": weights, "row_id": row_id}
    if y_pred is None:
        raise CannotCheck("y_pred is None. Give the predictions; it is y_true that may be None.")
    if coverages:
        return columns.of_intervals(y_true, y_pred, X, coverages, **more)
    if quantiles[1:]:
        name = f"predictions of {len(quantiles)} quantiles"
        return columns.of_quantiles(y_true, y_pred, X, quantiles, name, **more)
    if family == MULTINOMIAL:
        return columns.of_classes(y_true, y_pred, X, "probabilities", **more)
    chosen, more["quantile"] = Family.named(family) if family else None, next(iter(quantiles), None)
    name = f"{quantiles[0]:g} quantile " if quantiles else f"{chosen.name} " if chosen else ""
    make = columns.of_outputs if has_several(y_pred) else predictions_fit
    return make(y_true, y_pred, X, chosen, f"{name}predictions", **more)
