"""A fault fails only past its margin, and a pass needs something to have been checked."""

import numpy as np
import pytest
import statsmodels.api as sm

from pytest_autovi import CannotCheck, check, from_predictions


@pytest.mark.parametrize(("times", "passes"), [(1.06, True), (1.16, False)])
def test_a_rate_fails_once_it_is_off_by_a_tenth(rng, times, passes):
    mean = rng.uniform(0.1, 0.3, 400_000)
    result = check(from_predictions(rng.poisson(times * mean), mean, family="poisson"))
    assert (result.p_value <= 0.05, result.passed) == (True, passes)


def test_a_mean_that_is_held_only_to_itself_cannot_pass(rng):
    with pytest.raises(CannotCheck, match="nothing to check"):
        check(sm.OLS(rng.normal(size=200), np.ones(200)).fit(cov_type="HC3"), alpha=0.001)


def test_several_outputs_share_alpha(rng):
    predicted = rng.normal(size=(200, 4))
    result = check(from_predictions(predicted + rng.normal(size=(200, 4)), predicted), alpha=0.2)
    assert [own.alpha for own in result.outputs.values()] == [0.05] * 4
