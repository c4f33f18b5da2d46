"""statsmodels' MixedLM, as generalised least squares under its estimated covariance.

Conditional residuals are shrunk towards each group's mean, which tilts their plot even when the
model is right. Whitened marginal residuals are independent noise, and get the same nulls as OLS.
"""

from typing import Any

import numpy as np

from pytest_autovi.arrays import Floats
from pytest_autovi.errors import CannotCheck
from pytest_autovi.fits.fit import Fit
from pytest_autovi.fits.kinds import stored
from pytest_autovi.fits.kinds.least_squares import least_squares_fit
from pytest_autovi.nulls.design import Design
from pytest_autovi.views.arrangement import Arrangement, codes_of


def in_sample(results: Any) -> Fit:
    model, fields = results.model, stored.common(results)
    if not (np.isfinite(results.params).all() and results.scale > 0):
        raise CannotCheck("The MixedLM fit is singular. Refit it with fewer random effects.")
    if not results.converged:
        raise CannotCheck(
            "The MixedLM fit did not converge. Refit it with a larger maxiter, with "
            "method='powell', or with fewer random effects."
        )
    params = np.asarray(results.fe_params)
    fitted = model.exog @ params
    whitened = _whitened(results, np.column_stack([model.endog - fitted, model.exog]))
    return least_squares_fit(
        fitted,
        whitened[:, 0],
        Design(whitened[:, 1:], coefficients=dict(zip(model.exog_names, params, strict=False))),
        y=model.endog,
        name="MixedLM",
        unit="whitened residual",
        arrangement=Arrangement(
            groups=codes_of(np.asarray(model.groups)), groups_name=_groups_name(model)
        ),
        **fields,
    )


def held_out(results: Any, X: Any, y: Any, family: str | None) -> Fit:
    """Its predictions leave the groups' effects out, so rows of a group err together."""
    from pytest_autovi.fits.kinds import new_rows

    claims = stored.robust_errors("random-effects", Arrangement())
    return new_rows.new_rows_fit(results, X, y, new_rows.predicted(results, X), None, **claims)


def _groups_name(model: Any) -> str:
    """A random intercept is named after the groups' column, if they were given by name."""
    names = getattr(model.data, "exog_re_names", None) or []
    is_intercept = names and np.ptp(model.exog_re[:, 0]) == 0
    return str(names[0]) if is_intercept and names[0] in stored.stored_frame(model) else "group"


def _whitened(results: Any, columns: Floats) -> Floats:
    """Each group's rows times the inverse symmetric root of its covariance, I + AA'.

    The symmetric root keeps each result closest to its own row, whatever the rows' order.
    """
    model = results.model
    values, vectors = np.linalg.eigh(np.asarray(results.cov_re) / results.scale)
    root = vectors * np.sqrt(values.clip(0))
    components = np.sqrt(np.clip(results.vcomp, 0, None) / results.scale)

    by_shape: dict[tuple[int, ...], list[tuple[Floats, Floats]]] = {}
    for g, label in enumerate(model.group_labels):
        effects = [model.exog_re_li[g] @ root] if model.k_re else []
        for sd, matrices in zip(components, model.exog_vc.mats, strict=True):
            matrix = matrices[g]
            effects.append(sd * (matrix.toarray() if hasattr(matrix, "toarray") else matrix))
        joined = np.hstack(effects)
        by_shape.setdefault(joined.shape, []).append((model.row_indices[label], joined))

    for groups in by_shape.values():
        rows, loadings = map(np.array, zip(*groups, strict=True))
        u, s, _ = np.linalg.svd(loadings, full_matrices=False)
        shrink = 1 - 1 / np.sqrt(1 + s**2)
        columns[rows] -= (u * shrink[:, None]) @ (u.transpose(0, 2, 1) @ columns[rows])
    return columns
