"""The drift check allows for chance and for the volume, and for no more than those."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pytest_autovi import Baseline, check_drift, from_predictions
from tests.simulated import first

NIGHTS = 20


def errors(rng, n, shape=stats.norm):
    """Quantiles in a random order, so that their mean and size don't vary with the seed."""
    return rng.permutation(shape.ppf((np.arange(n) + 0.5) / n))


def with_errors(rng, errors, X=None):
    predicted = rng.normal(size=len(errors))
    return from_predictions(predicted + errors, predicted, X=X)


def baseline_of_nights(rng, nights, X=None):
    """`nights` is errors (nights, rows)."""
    period = np.repeat(np.arange(len(nights)), len(nights[0]))
    return Baseline.of(with_errors(rng, np.concatenate(nights), X), period=period)


def test_a_shops_first_rare_event_is_no_change_but_a_run_of_them_is(rng):
    def claims(rows_a_shop, in_quiet_shop):
        shop = np.repeat([*"abcde"], rows_a_shop)
        y = np.where(shop == "a", 0.0, np.arange(len(shop)) % 50 == 0)
        y[:in_quiet_shop] = 1
        return from_predictions(y, np.where(shop == "a", 0.001, 0.02), X={"shop": shop})

    stored = Baseline.of(claims(500, 0))
    assert check_drift(claims(100, 1), baseline=stored)
    assert not check_drift(claims(100, 15), baseline=stored)


@pytest.mark.parametrize(("outcomes", "passed"), [(1.3, True), (1.0, False)])
def test_larger_predictions_excuse_larger_errors_only_if_outcomes_grew_too(rng, outcomes, passed):
    def sales(predicted, sold, spread):
        level = rng.uniform(0.95, 1.05, 400)
        return sold * level + spread * errors(rng, 400, stats.uniform(-1, 2)), predicted * level

    # Whole nights sell more or less than predicted, so tonight's mean error is ordinary.
    nights = [sales(100, sold, 60) for sold in np.linspace(70, 130, NIGHTS)]
    stored = Baseline.of(
        from_predictions(*np.hstack(nights)), period=np.repeat(np.arange(NIGHTS), 400)
    )
    result = check_drift(from_predictions(*sales(130, 100 * outcomes, 84)), baseline=stored)
    assert result.passed == passed


def test_a_bias_that_has_gone_is_no_evidence_of_drift(rng):
    stored = Baseline.of(with_errors(rng, errors(rng, 2000) + 1))
    result = check_drift(with_errors(rng, errors(rng, 500)), baseline=stored)
    assert result.passed
    assert result.p_value > 0.05


def test_a_wild_night_in_the_baseline_is_named_and_excuses_no_other(rng):
    scales = np.exp(0.05 * errors(rng, NIGHTS))
    scales[7] = 8
    stored = baseline_of_nights(rng, [scale * errors(rng, 200) for scale in scales])
    assert "far above its others in the period 7" in " ".join(stored.notes)
    result = check_drift(with_errors(rng, 1.5 * errors(rng, 200)), baseline=stored)
    assert (result.findings[0].pattern, result.change.share > 0.2) == ("worse overall", True)


@pytest.mark.parametrize(("rows", "passed"), [(40, True), (1000, False)])
def test_a_night_far_smaller_than_the_baselines_gets_more_room(rng, rows, passed):
    scales = np.exp(0.04 * errors(rng, NIGHTS))
    stored = baseline_of_nights(rng, [scale * errors(rng, 1000, stats.laplace) for scale in scales])
    result = check_drift(with_errors(rng, 1.32 * errors(rng, rows, stats.laplace)), baseline=stored)
    assert result.passed == passed


def test_one_bad_shop_fails_a_night_whose_total_is_ordinary(rng):
    shop = np.tile([*"abcdefghij"], 200)
    nights = [scale * errors(rng, 2000) for scale in np.exp(0.05 * errors(rng, NIGHTS))]
    stored = baseline_of_nights(rng, nights, X={"shop": np.tile(shop, NIGHTS)})
    tonight = np.where(shop == "c", 2.7, 0.6) * np.repeat(errors(rng, 200), 10)
    result = check_drift(with_errors(rng, tonight, X={"shop": shop}), baseline=stored)
    assert result.change.share < 0.1
    assert first(result) == ("worse in a segment", "shop")


class TestInputs:
    def table(self, rng, rows, columns=1):
        return pd.DataFrame({f"x{k}": errors(rng, rows) for k in range(columns)})

    def unlabelled(self, rng, X):
        return from_predictions(None, errors(rng, len(X)), X=X)

    def with_gaps(self, rng, rows, share, columns=1):
        stored = Baseline.of(self.unlabelled(rng, self.table(rng, 1000, columns)))
        tonight = self.table(rng, rows, columns)
        tonight.iloc[: round(share * rows), 0] = np.nan
        return check_drift(self.unlabelled(rng, tonight), baseline=stored)

    def test_a_share_of_missing_values_that_fails_a_large_night_is_chance_in_a_small_one(self, rng):
        assert first(self.with_gaps(rng, 1000, 0.15)) == ("broken input", "x0")
        assert self.with_gaps(rng, 26, 0.15).passed

    def test_a_share_that_fails_one_column_is_chance_among_many(self, rng):
        assert first(self.with_gaps(rng, 40, 0.225)) == ("broken input", "x0")
        assert self.with_gaps(rng, 40, 0.225, columns=60).passed

    def test_a_long_tailed_column_fails_when_all_of_it_moves_into_its_tail(self, rng):
        def amounts(rows, added=0):
            x = errors(rng, rows, stats.lognorm(1.5)) + added
            return self.unlabelled(rng, pd.DataFrame({"amount": x}))

        stored = Baseline.of(amounts(4000))
        assert check_drift(amounts(500), baseline=stored)
        assert first(check_drift(amounts(500, 45), baseline=stored)) == ("broken input", "amount")

    def test_a_default_in_a_third_of_a_small_nights_rows_fails(self, rng):
        stored = Baseline.of(self.unlabelled(rng, self.table(rng, 1000)))
        tonight = self.table(rng, 51)
        tonight.iloc[:16, 0] = 0
        result = check_drift(self.unlabelled(rng, tonight), baseline=stored)
        assert first(result) == ("broken input", "x0")
