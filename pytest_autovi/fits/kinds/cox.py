"""statsmodels' PHReg."""

from typing import Any

import numpy as np

from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import stored
from pytest_autovi.fits.survival import RiskSets, cox_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.views.arrangement import codes_of


def in_sample(results: Any) -> Fit:
    model, fields = results.model, stored.common(results)
    if not np.isfinite(results.params).all():
        raise CannotCheck("The PHReg fit did not converge, or its columns are collinear.")
    groups = getattr(results, "groups", model.groups)  # only the model has them in statsmodels 0.14
    if groups is not None:
        fields |= stored.robust_errors("clustered", stored.clustered(np.asarray(groups)))
    strata = None if model.strata is None else codes_of(np.asarray(model.strata))
    sets = RiskSets(model.endog, np.asarray(model.status) == 1, model.entry, strata)
    linear = model.exog @ results.params + (0 if model.offset is None else np.asarray(model.offset))
    absorbed = () if strata is None else (strata,)
    design = Design(model.exog, None, absorbed, stored.coefficients(results))
    return cox_fit(sets, design, linear, name="PHReg", **fields)


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    raise CannotCheck("A PHReg is checked on the rows that it was fitted to. Leave X and y out.")
