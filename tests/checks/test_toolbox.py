import dataclasses
import json
import pickle

import numpy as np
import pytest
from scipy import stats

import pytest_autovi as autovi
from pytest_autovi import CannotCheck, check
from pytest_autovi.web import examples
from tests.simulated import ols, price_model


def test_the_bootstrap_describes_the_score_and_leaves_the_verdict(rng):
    model = price_model(rng, bend=0.8)
    plain, boot = check(model), check(model, boot_draws=40)
    assert (plain.boot_vss, plain.boot_p_value, plain.likelihood_ratio) == ((), None, None)
    assert (boot.p_value, boot.findings) == (plain.p_value, plain.findings)
    assert len(boot.boot_vss) == 40
    assert np.mean(boot.boot_vss) == pytest.approx(boot.vss, abs=0.7)
    assert (boot.boot_p_value, boot.boot_fail_share) == (0.01, 1)
    assert boot.likelihood_ratio > 100
    for words in (
        "Observed visual",
        "Null visual",
        "Bootstrap visual",
        "Likelihood ratio",
        "non-linearity",
    ):
        assert words in str(boot)


def test_a_result_is_immutable_plain_and_small(rng):
    result = check(ols(rng.normal(size=300_000), rng.normal(size=300_000)))
    assert json.loads(json.dumps(result.to_dict())) == result.to_dict()
    assert bool(result) is result.passed
    assert len(pickle.dumps(result)) < 100_000
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.passed = False


def test_a_ready_made_lineup_is_ranked():
    lineup = examples.lineup()
    scores = autovi.score_lineup(lineup, examples.TRUE_PLOT)
    assert (scores.plots[0].label, scores.plots[0].rank, scores.p_value) == ("13", 1, 0.05)
    assert autovi.score_lineup(lineup).p_value is None
    with pytest.raises(CannotCheck, match="no plot '21'"):
        autovi.score_lineup(lineup, 21)
    with pytest.raises(CannotCheck, match=r"has no \.sample"):
        autovi.score_lineup(lineup.drop(columns=".sample"))


def test_peoples_picks_get_a_beta_binomial_p_value():
    # Both of two viewers: 1/20 for the first, then (1 + 1) / (20 + 1) for the second.
    assert autovi.visual_p_value(2, 2) == pytest.approx(1 / 20 * 2 / 21)
    assert autovi.visual_p_value(0, 5) == 1
    assert autovi.visual_p_value(3, 10, concentration=1e6) == pytest.approx(
        stats.binom.sf(2, 10, 0.05), rel=1e-3
    )
    with pytest.raises(CannotCheck, match="picks <= viewers"):
        autovi.visual_p_value(6, 5)


def test_every_public_name_loads():
    assert all(getattr(autovi, name).__name__ == name for name in autovi.__all__)
    with pytest.raises(AttributeError, match="it is a fixture"):
        _ = autovi.assert_residuals_ok
