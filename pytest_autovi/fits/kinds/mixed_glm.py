"""statsmodels' binomial and Poisson mixed models.

Residuals from the effects' posterior means are shrunk. But the data with one draw from their
posterior are a draw from the model, so given that, it is a plain GLM (Waagepetersen, 2006).
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.errors import CannotCheck
from pytest_autovi.facts import Fact
from pytest_autovi.fits.errors import residuals_of
from pytest_autovi.fits.estimates import Estimates
from pytest_autovi.fits.fit import Fit, Regression, Residuals
from pytest_autovi.fits.kinds import glm, stored
from pytest_autovi.nulls.design import Design
from pytest_autovi.nulls.noise import jitter_stream
from pytest_autovi.patterns import DEPENDENCE, DISPERSION


def in_sample(results: Any) -> Fit:
    model = results.model
    fields = stored.common(results, model.fep_names)
    fixed = model.exog @ results.fe_mean
    mu, slope = glm.mean_and_slope(model.family, fixed + model.exog_vc @ results.vc_mean)
    family, y = glm.our_family(results, mu), np.asarray(model.endog, np.float64)
    if not np.isfinite(mu).all():
        raise CannotCheck("The fit has predictions that aren't finite: it did not converge.")
    prior = np.exp(-2 * results.vcp_mean[model.ident])
    sds = (model.exog_vc2.T @ (slope**2 / family.variance(mu).clip(1e-12)) + prior) ** -0.5
    fields["notes"] += (Fact("given_effects"),)
    return glm.mean_fit(
        y,
        mu,
        family,
        np.ones(len(y)),
        Design(
            model.exog, slope, coefficients=dict(zip(model.fep_names, results.fe_mean, strict=True))
        ),
        axis=glm.mean_and_slope(model.family, fixed)[0],
        errors=_GivenEffects(results, sds),
        remedies={
            DISPERSION: Fact("row_effects", "a random effect for each row"),
            DEPENDENCE: Fact("more_effects", "further random effects, fitted by fit_vb"),
        },
        name=type(model).__name__,
        **fields,
    )


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    raise CannotCheck(
        "Its predict leaves out the groups' effects, and so isn't the outcome's mean. Leave X and "
        "y out, or simulate new rows from it and use from_simulations."
    )


@dataclass(frozen=True, eq=False)
class _GivenEffects:
    results: Any
    sds: Floats  # of the effects' posterior, given all else

    def residuals(self, fit: Fit, allowed: frozenset[str], order: Ints) -> Residuals:
        model, inverse = self.results.model, partial(glm.mean_and_slope, self.results.model.family)
        drawn = jitter_stream(fit.outcome + 1, order).normal(self.results.vc_mean, self.sds)
        offset = model.exog_vc @ drawn

        def at(params: Floats) -> Fit:
            linear = model.exog @ params + offset
            mu, slope = inverse(linear)
            design, regression = replace(fit.design, scale=slope), Regression(list, linear, inverse)
            return replace(
                fit,
                fitted=mu,
                resid=fit.outcome - mu,
                design=design,
                regression=regression,
                errors=None,
            )

        return residuals_of(
            at(Estimates.of(at(self.results.fe_mean)).refitted().values), allowed, order
        )
