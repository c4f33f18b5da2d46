"""statsmodels' BetaModel, for shares between 0 and 1."""

from typing import Any

import numpy as np

from pytest_autovi.fits.families import Beta
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import glm, new_rows, stored
from pytest_autovi.nulls.design import Design

held_out = new_rows.held_out


def in_sample(results: Any) -> Fit:
    model, params = results.model, np.asarray(results.params)
    fields, count = stored.common(results), model.exog.shape[1]
    stored.require_converged(results)
    mu, slope = glm.mean_and_slope(model, model.exog @ params[:count])
    family = Beta(model.link_precision.inverse(model.exog_precision @ params[count:]))
    y, design = np.asarray(model.endog, np.float64), Design(model.exog, slope)
    return glm.mean_fit(y, mu, family, np.ones(len(y)), design, name="BetaModel", **fields)
