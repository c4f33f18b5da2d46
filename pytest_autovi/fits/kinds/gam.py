"""statsmodels' GLMGam: a GLM with penalised splines."""

from typing import Any

import numpy as np

from pytest_autovi.data.columns import Variable
from pytest_autovi.data.frames import frame_of
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.errors import refitted
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import glm, stored
from pytest_autovi.nulls.design import Design

# A direction counts as fitted if the penalty leaves it this share of a degree of freedom. In the
# others, a curve that was smoothed away can still show.
_FITTED_SHARE = 0.5


def in_sample(results: Any) -> Fit:
    model, smoother = results.model, results.model.smoother
    fields = stored.common(results, model.exog_names[: model.k_exog_linear] or [""])
    fields["X"].pop("", None)
    for name, values in zip(smoother.variable_names, np.asarray(smoother.x).T, strict=True):
        fields["X"][str(name)] = Variable(np.array(values, np.float64))
    y = np.asarray(model.endog, np.float64)
    linear = model.exog @ np.asarray(results.params) + glm.offset_of(model)
    mu, slope = glm.mean_and_slope(glm.their_family(results), linear)
    glm.require_finished(results, y, mu)
    family = glm.our_family(results, mu)
    fields |= glm.claims(results, family, fields)

    weights = np.ones(len(y)) * model.var_weights
    information = model.exog.T @ (model.exog * (weights * slope**2 / family.variance(mu))[:, None])
    shares, directions = np.linalg.eig(results.normalized_cov_params @ information)
    design = Design(model.exog @ directions.real[:, shares.real > _FITTED_SHARE], slope)
    fit = glm.mean_fit(y, mu, family, weights, design, name="GLMGam", **fields)
    return fit.with_resid(refitted(fit.resid, fit.design))


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    names, frame = list(results.model.smoother.variable_names), frame_of(X)
    if frame is None or not set(names) <= set(frame):
        raise CannotCheck(f"X must be a frame that holds the smoothed columns too: {names}.")
    if not stored.stored_frame(results.model):
        raise CannotCheck(
            "This GLMGam has no formula, so X doesn't say which columns are linear. Use "
            "from_predictions(y, model.predict(exog, exog_smooth), X=X, family=...)."
        )
    return glm.held_out(results, X, y, family, exog_smooth=frame[names], also=names)
