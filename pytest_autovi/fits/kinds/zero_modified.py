"""Zero-inflated and hurdle models of counts."""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.fits.families import LEAST_ALPHA, NegativeBinomial, Poisson, ZeroModified
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import glm, new_rows, stored
from pytest_autovi.nulls.design import Design


def in_sample(results: Any) -> Fit:
    model, params = results.model, np.asarray(results.params)
    is_hurdle, count = hasattr(model, "model2"), model.exog.shape[1]
    start = count + model.k_extra1 if is_hurdle else model.k_inflate
    fields = stored.common(results, model.exog_names[start : start + count])
    stored.require_converged(results)
    y, ones = np.asarray(model.endog, np.float64), np.ones(len(model.endog))
    base_mean = np.exp(model.exog @ params[start : start + count] + glm.offset_of(model))
    base = _base(model.model2 if is_hurdle else model, params[start + count :], base_mean)
    if is_hurdle:
        zero_columns = model.exog
        zero_mean = np.exp(model.exog @ params[:count])
        positive = _base(model.model1, params[count:start], zero_mean).above(0, zero_mean, ones)
        ratio = positive / base.above(0, base_mean, ones)
        zero_slope = -np.log1p(-positive.clip(1e-12, 1 - 1e-12)) * (1 - positive) / positive
    else:
        zero_columns = np.asarray(model.exog_infl)
        ratio = 1 - np.asarray(model.model_infl.predict(params[:start], zero_columns))
        zero_slope = 1 - ratio
    mu = ratio * base_mean
    # Estimation moves the counts' scores one way, and the zeros' another.
    design = Design(np.column_stack([model.exog, zero_columns * zero_slope[:, None]]), mu)
    family = ZeroModified(base=base, base_mean=base_mean, ratio=ratio)
    return glm.mean_fit(y, mu, family, ones, design, name=type(model).__name__, **fields)


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    model = results.model
    if np.any(glm.offset_of(model)) or not getattr(model, "_no_exog_infl", True):
        raise new_rows.refuse_for_lack_of(results, "an exposure, or columns for its zeros", "...")
    more: dict[str, Any] = (
        {} if X is None or hasattr(model, "model2") else {"exog_infl": np.ones((len(X), 1))}
    )
    return new_rows.new_rows_fit(results, X, y, new_rows.predicted(results, X, **more), None)


def _base(part: Any, extra: Floats, mean: Floats) -> Poisson:
    """The distribution of counts in one part of the model; `extra` holds any alpha."""
    if not len(extra):
        return Poisson()
    power = getattr(getattr(part, "model_main", None), "parameterization", 2)
    return NegativeBinomial(max(extra[0], LEAST_ALPHA) * mean ** (power - 2.0), alpha_fitted=True)
