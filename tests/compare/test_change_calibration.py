"""The pull-request gate is as sharp as its evidence allows, and no sharper."""

import numpy as np
import pytest
import yaml
from scipy import stats

from pytest_autovi import Baseline, check_no_worse, from_predictions
from tests.simulated import first


def normal_errors(rng, n):
    """Normal quantiles in a random order, so that their mean and size don't vary with the seed."""
    return rng.permutation(stats.norm.ppf((np.arange(n) + 0.5) / n))


def compared(y, old, new, X=None):
    stored = Baseline.of(from_predictions(y, old, X=X))
    return check_no_worse(from_predictions(y, new, X=X), baseline=stored)


def test_the_interval_covers_no_change_when_equal_models_predict_rows_that_all_tie(rng):
    def covers_zero():
        y = rng.integers(1, 6, 1000).astype(float)  # ratings, with no feature to tell them apart
        change = compared(y, *(y + rng.normal(size=(2, 1000)))).change
        return change.low < 0 < change.high

    assert np.mean([covers_zero() for _ in range(40)]) >= 0.8


def test_a_few_percent_of_harm_that_falls_only_on_tied_rows_is_not_taken_for_noise(rng):
    is_zero = np.arange(3000) < 900
    old = rng.normal(size=3000) * ~is_zero
    y = old + normal_errors(rng, 3000) * ~is_zero
    new = old.copy()
    new[is_zero] = 0.37 * normal_errors(rng, 900)
    result = compared(y, old, new)
    assert first(result)[0] == "worse overall"
    assert 0.01 < result.change.low < result.change.high < 0.05


class TestSmallSegment:
    @pytest.fixture
    def shop(self):
        return np.repeat([f"shop {k}" for k in range(100)], 40)

    @pytest.fixture
    def errors(self, rng):
        return np.concatenate([normal_errors(rng, 40) for _ in range(100)])

    def test_pairing_shows_harm_that_other_rows_could_not(self, rng, shop, errors):
        y, grown = rng.normal(0, 10, 4000), errors * np.where(shop == "shop 7", 1.7, 1)
        X, other_y = {"shop": shop}, rng.normal(0, 10, 4000)
        stored = Baseline.of(from_predictions(y, y - errors, X=X))
        paired = check_no_worse(from_predictions(y, y - grown, X=X), baseline=stored)
        assert first(paired) == ("worse in a segment", "shop")
        assert check_no_worse(from_predictions(other_y, other_y - grown, X=X), baseline=stored)

    def test_two_worse_rows_do_not_fail_it_though_no_other_row_changed(self, rng, shop, errors):
        y, changed = rng.normal(0, 10, 4000), errors.copy()
        changed[np.argsort(abs(errors[:40]))[:2]] = 4.2, -4.2
        result = compared(y, y - errors, y - changed, X={"shop": shop})
        assert result.change.worst.new > 1.3 * result.change.worst.old
        assert result.passed


@pytest.mark.parametrize(("growth", "passed"), [(1.105, True), (1.3, False)])
def test_on_other_rows_the_metric_must_be_surely_past_the_margin(rng, growth, passed):
    def rows(scale):
        predicted = rng.normal(size=800)
        return from_predictions(predicted + scale * normal_errors(rng, 800), predicted)

    result = check_no_worse(rows(growth), baseline=Baseline.of(rows(1)), margin=0.1)
    assert result.change.share > 0.1
    assert result.passed == passed


@pytest.mark.parametrize(("spread", "passed"), [(0.5, True), (0.92, False)])
def test_a_new_bias_is_forgiven_only_in_a_clearly_better_model(rng, spread, passed):
    old, errors = rng.normal(0, 10, 2000), normal_errors(rng, 2000)
    y = old + errors
    result = compared(y, old, y - (spread * errors + 0.4))
    assert result.passed == passed
    assert passed or first(result)[0] == "biased overall"


def test_subtracting_stored_losses_does_not_give_the_size_of_a_lone_rows_error(rng):
    shop, misses = np.repeat(["alone", "a", "b"], [1, 100, 100]), []
    for _ in range(30):
        y = rng.normal(size=201)
        stored = yaml.safe_load(Baseline.of(from_predictions(y, 0 * y, X={"shop": shop})).text)
        of_shops = stored["views"][1]["errors"]["losses"]["absolute"][:2]
        guess = 201 * stored["metrics"]["mae"] - 100 * sum(of_shops)
        misses.append(guess - abs(y[0]))
    assert np.std(misses) > stats.halfnorm.std()  # a guess made without the file does better
