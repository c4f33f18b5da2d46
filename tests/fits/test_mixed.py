import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from pytest_autovi import check
from pytest_autovi.fits.registry import as_fit
from tests.simulated import holds_level


def grouped(rng, between, size=4, **model):
    group = np.repeat(np.arange(30), size)
    frame = pd.DataFrame(
        {"g": group, "x": rng.normal(size=len(group)), "half": np.arange(len(group)) % 2}
    )
    frame["y"] = frame.x + between * rng.normal(size=30)[group] + rng.normal(size=len(group))
    return smf.mixedlm("y ~ x", frame, groups="g", **model).fit(method="powell")


@pytest.mark.parametrize("between", [2, 0])
def test_thirty_groups_of_four_pass_even_when_singular(between):
    assert holds_level(lambda rng: grouped(rng, between), 20)


def test_whitening_matches_the_full_covariance_with_slopes_and_components(rng):
    results = grouped(rng, 1, 6, re_formula="~x", vc_formula={"half": "0 + C(half)"})
    model, fit = results.model, as_fit(results)
    Z, W = model.exog_re[:6], model.exog_vc.mats[0][0]
    covariance = (
        np.eye(6)
        + (Z @ results.cov_re.to_numpy() @ Z.T + results.vcomp[0] * W @ W.T) / results.scale
    )
    errors = (fit.y - fit.fitted)[:6]
    assert fit.resid[:6] @ fit.resid[:6] == pytest.approx(
        errors @ np.linalg.solve(covariance, errors)
    )
    assert check(results).views == ("x",)
