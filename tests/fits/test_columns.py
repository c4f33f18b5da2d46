"""Intervals, quantiles, outputs and classes, in all three checks."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri, softmax
from scipy.stats import poisson
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_pinball_loss

from pytest_autovi import (
    Baseline,
    CannotCheck,
    check,
    check_drift,
    check_no_worse,
    from_predictions,
    plot_history,
    plot_report,
)
from pytest_autovi.compare.diff import diff

Z = ndtri(0.9)
CLASSES = np.array(["cat", "dog", "fox"])


def features(rng, n):
    return pd.DataFrame({"x": rng.normal(size=n), "shop": rng.choice([*"abc"], n)})


class Forecast:
    def __init__(self, rng, n=1500):
        self.X = features(rng, n)
        self.y = (10 + self.X.x + rng.normal(size=n)).rename("sales")

    def bounds(self, half=Z, shift=0.0):
        centre = 10 + self.X.x + shift
        return pd.DataFrame({"low": centre - half, "high": centre + half})

    def fit(self, half=Z, shift=0.0, **more):
        return from_predictions(self.y, self.bounds(half, shift), X=self.X, interval=0.8, **more)


class Animals:
    def __init__(self, rng, n=1500):
        self.X = features(rng, n)
        self.scores = np.outer(self.X.x, [-1, 0, 1])
        self.y = CLASSES[(self.scores + rng.gumbel(size=(n, 3))).argmax(axis=1)]

    def fit(self, scores=None, labels=True, **more):
        chances = softmax(self.scores if scores is None else scores, axis=1)
        frame = pd.DataFrame(chances, columns=CLASSES)
        y = self.y if labels else None
        return from_predictions(y, frame, X=self.X, family="multinomial", **more)


class Outputs:
    def __init__(self, rng, n=600):
        self.X = features(rng, n)
        self.means = pd.DataFrame({"revenue": 1e6 + 1e4 * self.X.x, "share": self.X.x / 100})
        self.y = self.means + rng.normal(size=(n, 2)) * [1e4, 0.01]

    def fit(self, off=0.0, rows=slice(None)):
        predicted = self.means.assign(share=self.means.share + off)[["share", "revenue"]]
        return from_predictions(self.y[rows], predicted[rows], X=self.X[rows])


@pytest.mark.parametrize("kind", [Forecast, Animals, Outputs])
class TestEachKind:
    def test_sound_nights_and_fresh_rows_seldom_fail(self, kind, rng):
        baseline = Baseline.of(kind(rng, 2000).fit())
        nights = [kind(rng, 300).fit() for _ in range(20)]
        assert sum(not check_drift(night, baseline=baseline) for night in nights) <= 4
        assert sum(not check_no_worse(night, baseline=baseline) for night in nights) <= 4

    def test_a_saved_baseline_opens_whole_and_pairs(self, kind, rng, tmp_path):
        fit = kind(rng).fit()
        Baseline.of(fit).save(tmp_path / "b.yaml")
        assert Baseline.load(tmp_path / "b.yaml") == Baseline.of(fit)
        for baseline in (tmp_path / "b.yaml", fit):
            change = check_no_worse(fit, baseline=baseline).change
            assert (change.paired, change.high) == (True, pytest.approx(0, abs=0.002))

    def test_results_print_draw_and_are_json(self, kind, rng):
        fit = kind(rng, 300).fit()
        baseline = Baseline.of(fit)
        compared = (run(fit, baseline=baseline) for run in (check_drift, check_no_worse))
        for result in (check(fit), *compared):
            assert "300 rows" in str(result)
            assert plot_report(result).axes
            assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["alpha"] == 0.05

    def test_one_column_is_not_compared_with_several(self, kind, rng):
        several, one = kind(rng).fit(), from_predictions(*rng.normal(size=(2, 200)))
        for old, new in ((several, one), (one, several)):
            with pytest.raises(CannotCheck, match="same way"):
                check_no_worse(new, baseline=Baseline.of(old))


class TestIntervals:
    def test_one_that_is_right_overall_but_narrow_for_a_third_fails(self, rng):
        forecast = Forecast(rng)
        result = check(forecast.fit(np.where(forecast.X.shop == "a", ndtri(0.8), ndtri(0.95))))
        assert result.metrics["coverage"] == pytest.approx(0.8, abs=0.04)
        assert {finding.output for finding in result.findings} == {"lower bound", "upper bound"}
        assert result.findings[0].view in ("shop", "interval width")

    def test_each_side_is_held_to_its_own_coverage(self, rng):
        forecast = Forecast(rng)
        bounds = forecast.bounds().assign(high=lambda b: b.high + 3)
        result = check(from_predictions(forecast.y, bounds, interval=0.8))
        assert {finding.output for finding in result.findings} == {"upper bound"}

    @pytest.mark.parametrize("run", [check_no_worse, check_drift])
    @pytest.mark.parametrize("half", [0.2 * Z, 3 * Z])
    def test_a_narrow_or_a_uselessly_wide_one_is_worse(self, rng, run, half):
        forecast = Forecast(rng)
        result = run(forecast.fit(half), baseline=Baseline.of(forecast.fit()))
        assert not result.passed
        low, high = forecast.bounds(half).T.to_numpy()
        score = high - low + 10 * ((low - forecast.y).clip(0) + (forecast.y - high).clip(0))
        assert (result.change.metric, result.change.new) == (
            "interval_score",
            pytest.approx(score.mean()),
        )
        assert result.metrics["coverage"] == pytest.approx(forecast.y.between(low, high).mean())

    def test_row_ids_pair_all_columns(self, rng):
        forecast = Forecast(rng)
        baseline = Baseline.of(forecast.fit(row_id=range(1500)))
        wider = forecast.fit(1.4 * Z, row_id=range(1500))
        result = check_no_worse(wider, baseline=baseline)
        assert result.change.old == pytest.approx(baseline.metrics["interval_score"], rel=1e-4)
        assert not result.passed

    def test_crossed_quantiles_are_reported_in_every_check(self, rng):
        forecast = Forecast(rng)
        crossed = forecast.fit(np.where(np.arange(1500) < 3, -0.1, Z))
        assert "cross in 3 rows, such as at positions 0, 1" in str(check(crossed))
        for run in (check_no_worse, check_drift):
            assert "cross in 3 rows" in str(run(crossed, baseline=Baseline.of(forecast.fit())))

    def test_quantiles_in_any_order_are_judged_by_their_pinball_loss(self, rng):
        forecast, levels = Forecast(rng), [0.9, 0.1, 0.5]
        columns = np.add.outer(10 + forecast.X.x.to_numpy(), ndtri(levels))
        fit = from_predictions(forecast.y, columns, quantile=levels)
        losses = [
            mean_pinball_loss(forecast.y, c, alpha=q)
            for c, q in zip(columns.T, levels, strict=True)
        ]
        assert check(fit).metrics["pinball"] == pytest.approx(np.mean(losses))
        assert Baseline.of(fit).metrics["pinball"] == pytest.approx(losses[1], rel=1e-4)
        assert [*check(fit).outputs] == ["0.1 quantile", "0.5 quantile", "0.9 quantile"]

    @pytest.mark.parametrize("run", [check_no_worse, check_drift])
    def test_an_outer_interval_does_not_hide_an_inner_one(self, rng, run):
        forecast = Forecast(rng)

        def fit(half):
            bounds = np.c_[forecast.bounds(half), forecast.bounds(1.96)]
            return from_predictions(forecast.y, bounds, interval=[0.8, 0.95])

        result = run(fit(0.84), baseline=Baseline.of(fit(Z)))
        assert {finding.output for finding in result.findings} == {"80% interval"}

    def test_a_count_on_a_bound_is_inside(self, rng):
        mean = rng.uniform(0.1, 1, 3000)
        y, bounds = rng.poisson(mean), poisson.ppf([0.1, 0.9], mean[:, None])
        tight, loose = (from_predictions(y, bounds - [k, 0], interval=0.8) for k in (0, 0.01))
        assert check_no_worse(tight, baseline=Baseline.of(loose))
        result = check(tight)
        assert result.metrics["coverage"] == pytest.approx(np.mean(y <= bounds[:, 1]))
        rates = result.plot_data.plot.rates
        assert np.mean(rates.observed - rates.predicted) < 0.04

    def test_a_night_shows_its_width_without_labels_and_its_score_in_the_history(
        self, rng, tmp_path
    ):
        forecast = Forecast(rng)
        options = {"baseline": Baseline.of(forecast.fit()), "history": tmp_path / "h.json"}
        wide = from_predictions(None, forecast.bounds(100 * Z), X=forecast.X, interval=0.8)
        assert check_drift(wide, **options).findings[0].view == "interval width"
        assert check_drift(forecast.fit(), **options)
        assert plot_history(options["history"]).axes[0].get_ylabel() == "interval score"

    def test_mapie_is_taken_as_it_comes(self, rng):
        from mapie.regression import SplitConformalRegressor

        X = rng.uniform(0, 1, (4500, 1))
        y = X[:, 0] + X[:, 0] * rng.normal(size=4500)
        mapie = SplitConformalRegressor(LinearRegression(), [0.8, 0.95], prefit=False)
        mapie.fit(X[:1500], y[:1500]).conformalize(X[1500:3000], y[1500:3000])
        given = mapie.predict_interval(X[3000:])
        result = check(from_predictions(y[3000:], given, X=X[3000:], interval=[0.8, 0.95]))
        assert result.metrics["coverage"] == pytest.approx(0.95, abs=0.03)
        assert not result.passed  # one width can't suit a spread that grows

    def test_statsforecast_is_taken_as_it_comes(self, rng):
        forecasts = pytest.importorskip("statsforecast", reason="it needs pandas 2")
        from statsforecast.models import Naive

        days = pd.date_range("2025-01-01", periods=200)
        walks = (
            pd.DataFrame({"unique_id": name, "ds": days, "y": rng.normal(size=200).cumsum()})
            for name in "abcde"
        )
        scored = forecasts.StatsForecast([Naive()], "D").cross_validation(
            df=pd.concat(walks), h=1, n_windows=60, level=[80, 95]
        )
        result = check(from_predictions(scored.y, scored, X=scored[["unique_id"]], interval=0.8))
        inside = scored.y.between(scored["Naive-lo-80"], scored["Naive-hi-80"])
        assert result.metrics["coverage"] == pytest.approx(inside.mean())

    def test_boosters_of_several_quantiles_are_read(self, rng):
        from catboost import CatBoostRegressor
        from xgboost import XGBRegressor

        X, y = rng.normal(size=(600, 2)), rng.normal(size=600)
        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
        for model in (
            XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9], n_estimators=3),
            CatBoostRegressor(5, loss_function="MultiQuantile:alpha=0.1,0.9", **quiet),
        ):
            result = check(model.fit(X[:300], y[:300]), X[300:], y[300:])
            assert [*result.outputs] == ["0.1 quantile", "0.9 quantile"]

    @pytest.mark.parametrize(
        ("names", "words"),
        [
            (["high", "low"], "lower bound first"),
            (["low"], "must have 2 columns"),
            ({"low": "m-lo-95", "high": "m-hi-95"}, "no column 'm-lo-80'"),
            ({"low": "m-lo-80", "high": "n-hi-80"}, "several models"),
        ],
    )
    def test_columns_that_are_not_the_interval_are_refused(self, rng, names, words):
        forecast = Forecast(rng, 50)
        bounds = forecast.bounds()
        bounds = bounds.rename(columns=names) if isinstance(names, dict) else bounds[names]
        with pytest.raises(CannotCheck, match=words):
            from_predictions(forecast.y, bounds, interval=0.8)


class TestOutputs:
    def test_a_small_output_is_judged_on_its_own_scale_and_named(self, rng):
        outputs = Outputs(rng)
        baseline, off = Baseline.of(outputs.fit()), outputs.fit(0.01)
        compared = (run(off, baseline=baseline) for run in (check_drift, check_no_worse))
        for result in (check(off), *compared):
            assert result.findings[0].output == result.output == "share"
            assert result.findings[0].title.endswith("(share)")

    def test_an_estimator_of_several_is_checked_as_it_is(self, rng):
        outputs = Outputs(rng)
        X, y = outputs.X[["x"]], outputs.y.assign(share=outputs.X.x**2 + rng.normal(size=600))
        result = check(LinearRegression().fit(X[:300], y[:300]), X[300:], y[300:])
        assert result.findings[0].output == "share"

    def test_a_generator_of_batches_gives_the_verdict_of_one_frame(self, rng):
        outputs = Outputs(rng)

        def batches(off):
            return (outputs.fit(off, slice(k, k + 200)) for k in range(0, 600, 200))

        result = check_no_worse(batches(0.01), baseline=Baseline.of(batches(0)))
        whole = check_no_worse(outputs.fit(0.01), baseline=Baseline.of(outputs.fit()))
        assert (result.output, result.change.new) == ("share", pytest.approx(whole.change.new))

    def test_each_has_its_own_history_and_line_in_a_diff(self, rng, tmp_path):
        outputs, history = Outputs(rng), tmp_path / "history.json"
        for name, off in (("old", 0), ("new", 0.01)):
            Baseline.of(outputs.fit(off)).save(tmp_path / f"{name}.yaml")
        check_drift(outputs.fit(0.02), baseline=tmp_path / "old.yaml", history=history)
        verdicts = {e["output"]: e["verdict"] for e in json.loads(history.read_text())["entries"]}
        assert verdicts == {"revenue": "passed", "share": "failed"}
        assert len(plot_history(history).axes) == 2
        assert "1 loosened, 1 unchanged" in diff(tmp_path / "old.yaml", tmp_path / "new.yaml")[0]

    def test_a_broken_input_is_said_once_without_labels(self, rng):
        outputs = Outputs(rng)
        tonight = from_predictions(None, outputs.means.to_numpy(), X=outputs.X.assign(x=np.nan))
        [finding] = check_drift(tonight, baseline=Baseline.of(outputs.fit())).findings
        assert (finding.view, finding.output) == ("x", None)

    def test_one_whose_labels_are_late_is_said_to_be(self, rng):
        outputs = Outputs(rng)
        tonight = from_predictions(outputs.y.assign(share=np.nan), outputs.means, X=outputs.X)
        result = check_drift(tonight, baseline=Baseline.of(outputs.fit()), late_labels=True)
        assert "Only 0 rows of 600 have a label" in str(result)

    def test_one_that_cannot_be_checked_is_never_passed(self, rng):
        outputs = Outputs(rng)
        leaked = outputs.means.assign(share=outputs.y.share)
        with pytest.raises(CannotCheck, match="For share"):
            check(from_predictions(outputs.y, leaked), alpha=0.001)


class TestClasses:
    def test_a_class_that_is_off_in_one_shop_is_named(self, rng):
        animals = Animals(rng, 3000)
        result = check(animals.fit(animals.scores + np.outer(animals.X.shop == "b", [0, 1, 0])))
        assert ("class dog", "shop") in {(f.output, f.view) for f in result.findings}

    @pytest.mark.parametrize("run", [check_no_worse, check_drift])
    def test_they_are_compared_by_their_log_loss(self, rng, run):
        animals = Animals(rng)
        result = run(animals.fit(3 * animals.scores), baseline=Baseline.of(animals.fit()))
        assert not result.passed
        assert result.change.new == pytest.approx(
            log_loss(animals.y, softmax(3 * animals.scores, 1))
        )

    def test_a_night_without_labels_is_judged_on_its_inputs(self, rng):
        baseline, tonight = Baseline.of(Animals(rng).fit()), Animals(rng)
        assert check_drift(tonight.fit(labels=False), baseline=baseline)
        assert not check_drift(tonight.fit(0 * tonight.scores, labels=False), baseline=baseline)
        renamed = pd.DataFrame(softmax(tonight.scores, axis=1), columns=[*"xyz"])
        fit = from_predictions(None, renamed, X=tonight.X, family="multinomial")
        assert check_drift(fit, baseline=baseline).findings[0].view == "likeliest class"

    @pytest.mark.parametrize("labels", [CLASSES, [10, 2, 33], [True, False, False], [*"aab"]])
    def test_a_classifier_is_checked_as_it_is_with_any_labels(self, rng, labels):
        x = rng.normal(size=(4000, 1))
        y = np.array(labels)[(x**2 * [1, 0, -1] + rng.gumbel(size=(4000, 3))).argmax(axis=1)]
        for X, fails in ((x, True), (x**2, False)):
            model = LogisticRegression().fit(X[:3400], y[:3400])
            assert check(model, X[3400:], y[3400:], alpha=0.01).passed != fails
            loss = Baseline.of(model, X[3400:], y[3400:]).metrics["log_loss"]
            assert loss == pytest.approx(log_loss(y[3400:], model.predict_proba(X[3400:])), 1e-4)

    @pytest.mark.parametrize(
        ("y", "columns", "words"),
        [
            (["a", "z"], {"a": [0.5, 0.5], "b": [0.5, 0.5]}, "no probability of it"),
            (["a", "b"], {"a": [0.5, 0.9], "b": [0.5, 0.5]}, "position 1 add up to 1.4"),
            (["a", "b"], np.full((2, 4), 0.25), "Name each column"),
        ],
    )
    def test_probabilities_that_do_not_fit_the_classes_are_refused(self, y, columns, words):
        with pytest.raises(CannotCheck, match=words):
            from_predictions(y, columns, family="multinomial")
