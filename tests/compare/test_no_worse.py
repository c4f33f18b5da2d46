import pandas as pd
import pytest

from pytest_autovi import Baseline, CannotCheck, check_no_worse, from_predictions
from tests.simulated import ols, scored


def model(rng, curve=1.5, noise=1):
    x = rng.uniform(-1, 1, 600)
    return ols(x, x + curve * x**2 + noise * rng.normal(size=600))


def test_equal_quality_passes_on_the_same_rows_and_on_fresh_ones(rng):
    same = model(rng)
    assert check_no_worse(same, baseline=Baseline.of(same))
    assert (
        sum(not check_no_worse(model(rng), baseline=Baseline.of(model(rng))) for _ in range(30))
        <= 3
    )


@pytest.mark.parametrize(
    ("shrunk", "rows", "said", "unsaid"),
    [
        (0.8, 600, "can be tightened", "leak"),
        (0.2, 600, "likely a leak", "tightened"),
        (0.8, 599, "rows have changed", "tightened"),
    ],
)
def test_a_gain_is_called_better_only_if_it_is_credible(rng, shrunk, rows, said, unsaid):
    x, noise = rng.normal(size=(2, 600))
    new = from_predictions((x + noise)[:rows], (x + (1 - shrunk) * noise)[:rows])
    result = check_no_worse(new, baseline=Baseline.of(from_predictions(x + noise, x)))
    assert result.passed
    assert said in str(result)
    assert unsaid not in str(result)


def test_predictions_that_equal_the_outcome_stay_red(rng):
    x, y = rng.normal(size=(2, 600))
    with pytest.raises(CannotCheck, match="exact"):
        check_no_worse(from_predictions(y, y), baseline=Baseline.of(from_predictions(y, x)))


@pytest.mark.parametrize(
    ("curve", "noise", "pattern"), [(1.5, 2, "worse overall"), (3.1, 0.6, "biased in a segment")]
)
def test_a_worse_model_fails(rng, curve, noise, pattern):
    result = check_no_worse(model(rng, curve, noise), baseline=Baseline.of(model(rng)))
    assert result.findings[0].pattern == pattern
    assert (result.vss, result.mvi, result.null_vss) == (None, None, ())


def test_growth_within_the_margin_passes_however_sure(rng):
    baseline = Baseline.of(scored(rng, 200_000))
    slightly, clearly = (scored(rng, 200_000, lambda X, e, k=k: k * e) for k in (1.012, 1.04))
    assert check_no_worse(slightly, baseline=baseline)
    assert not check_no_worse(clearly, baseline=baseline)
    assert check_no_worse(clearly, baseline=baseline, margin=0.1)


@pytest.mark.parametrize("broken", [lambda p: 0 * p, lambda p: p + 100, lambda p: -p])
def test_a_broken_model_fails_wherever_its_predictions_land(rng, broken):
    x, noise = rng.normal(size=(2, 600))
    baseline = Baseline.of(from_predictions(2 * x + noise, 2 * x))
    assert not check_no_worse(from_predictions(2 * x + noise, broken(2 * x)), baseline=baseline)


@pytest.mark.parametrize(
    ("change", "why"),
    [({"family": "normal"}, "has no family"), ({"name": "log_price"}, "target 'price'")],
)
def test_unlike_things_are_refused(rng, change, why):
    def fit(name="price", family=None):
        return from_predictions(
            pd.Series(rng.normal(size=99), name=name), rng.normal(size=99), family=family
        )

    with pytest.raises(CannotCheck, match=why):
        check_no_worse(fit(**change), baseline=Baseline.of(fit()))


def test_calibrated_but_blunter_probabilities_are_worse(rng):
    chance = rng.beta(0.5, 0.5, 3000)
    y = rng.random(3000) < chance
    result = check_no_worse(
        from_predictions(y, 0 * chance + 0.5), baseline=Baseline.of(from_predictions(y, chance))
    )
    assert "the log loss grew" in result.findings[0].description


def test_a_model_cannot_improve_by_skipping_its_hard_rows(rng):
    x, noise = rng.normal(size=(2, 1000))
    skipping = from_predictions(x + noise, pd.Series(x).where(abs(noise) < 1))
    with pytest.raises(CannotCheck, match="have a prediction, against 100% in the baseline"):
        check_no_worse(skipping, baseline=Baseline.of(from_predictions(x + noise, x)))
    assert check_no_worse(skipping, baseline=Baseline.of(skipping))


@pytest.fixture
def prices(rng):
    """Outcomes that tie, and predictions of them."""
    X = pd.DataFrame({"size": rng.normal(size=2500), "key": range(2500)})
    p = 2000 + 500 * X["size"].to_numpy()
    return X, (p + rng.normal(0, 200, 2500)).round(-1) // 30 * 30, p


def test_the_same_predictions_show_no_change_where_outcomes_tie(prices):
    X, y, p = prices
    same = from_predictions(y, p, X=X)
    assert check_no_worse(same, baseline=Baseline.of(same)).change.high < 0.001


def test_ids_that_name_other_rows_excuse_no_loss(prices):
    X, y, p = prices
    baseline = Baseline.of(from_predictions(y, p, X=X, row_id="key"))
    keys = [*range(2400), *range(2499, 2399, -1)]
    worse = from_predictions(y, y - 1.08 * (y - p), X=X.assign(key=keys), row_id="key")
    result = check_no_worse(worse, baseline=baseline)
    assert not result.passed
    assert result.change.share == pytest.approx(0.08, abs=0.001)
    assert "may name other rows" in str(result)


@pytest.mark.parametrize(("offset", "words"), [(None, "have none"), (10_000, "too few")])
def test_ids_that_go_unused_get_a_note(prices, offset, words):
    X, y, p = prices
    baseline = Baseline.of(from_predictions(y, p, X=X, row_id="key"))
    today = from_predictions(y, p, X=X, row_id=offset and X.key + offset)
    assert words in str(check_no_worse(today, baseline=baseline))


def test_long_tailed_outcomes_excuse_no_wild_prediction(rng):
    p = rng.uniform(10, 50, 4000)
    y = p * rng.lognormal(0, 1.3, 4000)
    baseline = Baseline.of(from_predictions(y, p))
    p[3] = -30 * y.max()
    assert check_no_worse(from_predictions(y, p), baseline=baseline).findings[0].rows == (3,)


def test_a_model_gains_nothing_by_leaving_its_hardest_rows_out(prices):
    X, y, p = prices
    lacking = pd.Series(p).mask(abs(y - p) > 450)
    baseline = Baseline.of(from_predictions(y, p, X=X, row_id="key"))
    with pytest.raises(CannotCheck, match="have a prediction"):
        check_no_worse(from_predictions(y, lacking, X=X), baseline=baseline)
    by_id = check_no_worse(from_predictions(y, lacking, X=X, row_id="key"), baseline=baseline)
    assert by_id.change.share == pytest.approx(0, abs=1e-4)
