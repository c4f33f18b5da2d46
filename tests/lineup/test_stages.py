import numpy as np
import pytest

from pytest_autovi import check
from pytest_autovi.lineup.stages import stages
from tests.simulated import price_model


@pytest.mark.parametrize("alpha", [0.3, 0.05, 0.01])
def test_the_sequential_p_value_is_valid_at_every_level(rng, alpha):
    p_values = []
    for chance in (np.arange(40_000) + 0.5) / 40_000:
        drawn = count = 0
        for stage in stages(alpha):
            count, drawn = count + rng.binomial(stage.draws - drawn, chance), stage.draws
            if count not in stage.undecided:
                break
        p_values.append(stage.p_value(count))
    for level in (alpha / 5, alpha / 2, alpha, 2 * alpha, 0.7):
        assert np.mean(np.array(p_values) <= level) <= level + 0.01 * level**0.5
    assert np.mean(np.array(p_values) <= alpha) > 0.9 * alpha


def test_fixed_draws_give_the_papers_p_value(rng):
    result = check(price_model(rng), against="fitted", allow="outliers", null_draws=199)
    assert result.p_value == (1 + sum(score >= result.vss for score in result.null_vss)) / 200


def test_clear_answers_stop_early(rng):
    assert np.median([len(check(price_model(rng)).null_vss) for _ in range(9)]) <= 19
    assert len(check(price_model(rng)).plot_data.lineup) == 20
    assert len(check(price_model(rng, bend=1)).null_vss) == 99


def test_a_tiny_alpha_can_be_reached(rng):
    result = check(price_model(rng, 60, bend=4), alpha=1e-4, against="area")
    assert not result.passed
    assert result.p_value <= 1e-4
