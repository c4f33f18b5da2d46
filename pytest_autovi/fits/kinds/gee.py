"""Generalised estimating equations: a mean, and rows that may depend on each other in a group."""

from typing import Any

import numpy as np

from pytest_autovi.fits.errors import refitted
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import glm, new_rows, stored
from pytest_autovi.nulls.design import Design


def in_sample(results: Any) -> Fit:
    model = results.model
    fields = stored.common(results) | stored.robust_errors("GEE", stored.clustered(model.groups))
    y = np.asarray(model.endog, np.float64)
    linear = model.exog @ np.asarray(results.params) + model._offset_exposure
    mu, slope = glm.mean_and_slope(glm.their_family(results), linear)
    glm.require_finished(results, y, mu)
    weights = np.ones(len(y)) if model.weights is None else np.asarray(model.weights, np.float64)
    design = Design(model.exog, slope, coefficients=stored.coefficients(results))
    fields["regression"] = glm.regression(results, glm.their_family(results), linear)
    fit = glm.mean_fit(y, mu, glm.our_family(results, mu), weights, design, name="GEE", **fields)
    # A working correlation leaves residuals that are orthogonal to other columns than these.
    return fit.with_resid(refitted(fit.resid, fit.design))


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    if results.model.weights is not None:
        raise new_rows.refuse_for_lack_of(results, "weights", "weights=...")
    return glm.held_out(results, X, y, family)
