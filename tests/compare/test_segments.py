"""Every level is a segment on its own scale, and what is printed of it is true."""

import re

import numpy as np
import pandas as pd
import pytest

from benchmarks import referee
from pytest_autovi import Baseline, CannotCheck, check_no_worse, from_predictions
from tests.simulated import first


def shops(rng, days=60, count=120):
    size = np.tile(np.geomspace(10, 3000, count), days)
    frame = pd.DataFrame({"shop": np.tile(np.arange(count), days), "old": size})
    return frame.assign(
        y=size * rng.gamma(150, 1 / 150, len(size)), name="s" + frame.shop.astype(str)
    )


def fit(frame, predicted, columns=("name",), **more):
    return from_predictions(frame.y, frame[predicted], X=frame[list(columns)], **more)


def rmse(frame, predicted):
    return ((frame.y - frame[predicted]) ** 2).mean() ** 0.5


@pytest.mark.parametrize("seed", range(60))
def test_the_verdict_is_the_referees_wherever_that_is_sure(seed, tmp_path):
    rng, ruling = np.random.default_rng(seed), referee.IN_DOUBT
    harm, oddity = referee.HARMS[seed % 6], referee.ODDITIES[seed // 5]
    while ruling == referee.IN_DOUBT:
        change = referee.pull_request(rng, 8000, harm=harm, oddity=oddity)
        ruling = referee.referee(change)
        harm = "one level" if harm == "a crossed slice" and rng.random() < 0.1 else harm
        harm = "noise" if harm == "one level" and rng.random() < 0.1 else harm
    assert referee.is_red(change, rng, tmp_path) == (ruling == referee.HARMFUL)


@pytest.mark.parametrize(("column", "names"), [("name", ["s0", "s7"]), ("shop", ["0", "7"])])
def test_small_shops_that_are_worse_are_named_in_order(rng, column, names):
    frame = shops(rng)
    frame["new"] = frame.old * frame.shop.map({0: 1.3, 7: 1.2}).fillna(1)
    result = check_no_worse(
        fit(frame, "new", [column]), baseline=Baseline.of(fit(frame, "old", [column]))
    )
    assert abs(result.change.share) < 1e-3
    assert first(result) == ("worse in a segment", column)
    assert [s.where for s in result.segments if not s.passed] == [
        f"where {column} is {k}" for k in names
    ]
    assert len(result.segments) == 120
    assert result.findings[0].description.endswith(f"where it is {names[1]}")


def test_every_segments_figures_are_true_to_what_is_shown(rng):
    frame = shops(rng, count=30)
    frame["new"] = frame.old * (1 + 0.3 * (frame.shop == 3))
    result = check_no_worse(fit(frame, "new"), baseline=Baseline.of(fit(frame, "old")))
    for segment in result.segments:
        rows = frame[frame.name == segment.region.level]
        assert (segment.rows, segment.new) == pytest.approx((len(rows), rmse(rows, "new")))
        assert abs(segment.old - rmse(rows, "old")) <= 1.01 * segment.within < 0.02 * segment.old
    value, within = map(float, re.search(r"from (\S+) ± (\S+)", str(result)).groups())
    assert abs(value - rmse(frame[frame.shop == 3], "old")) <= within


@pytest.mark.parametrize(("factor", "passed"), [(1.2, True), (1.35, False)])
def test_a_segment_fails_only_past_its_margin(rng, factor, passed):
    frame = shops(rng, 2000, 10)
    frame["new"] = frame.y - (frame.y - frame.old) * np.where(frame.shop == 0, factor, 1)
    result = check_no_worse(fit(frame, "new"), baseline=Baseline.of(fit(frame, "old")))
    assert (result.passed, result.p_value < 0.01) == (passed, True)


def test_many_segments_on_fresh_rows_hold_the_level(rng):
    def is_red():
        return not check_no_worse(
            fit(shops(rng, 25), "old"), baseline=Baseline.of(fit(shops(rng, 25), "old"))
        )

    assert sum(is_red() for _ in range(40)) <= 5


def test_a_quantile_that_covers_too_little_in_one_shop_names_it(rng):
    frame = shops(rng, 1500, 8)
    frame["high"] = frame.old * 1.106
    frame["new"] = frame.high.mask(frame.shop == 2, frame.old * 1.065)
    old, new = (fit(frame, side, quantile=0.9) for side in ("high", "new"))
    covered = (frame.y <= frame.new)[frame.shop == 2].mean()
    [finding] = check_no_worse(new, baseline=Baseline.of(old), against="name").findings
    assert f"covers {100 * covered:.3g}% of outcomes where" in finding.description


class TestRowIds:
    @pytest.fixture
    def frame(self, rng):
        frame = pd.DataFrame(rng.random((6000, 3)), columns=[*"abc"])
        frame = frame.assign(y=rng.normal(size=6000), old=0.0, id=2**60 + np.arange(6000))
        errors = np.where((frame.a > 0.83) & (frame.b < 0.17), 1.6, 0.99) * frame.y
        return frame.assign(sliced=frame.y - errors, noisy=rng.normal(0, 0.3, 6000))

    def test_any_overlap_pairs(self, frame):
        stored = Baseline.of(fit(frame[:4000], "old", "abc", row_id=frame.id[:4000]))
        today = frame[2500:].sample(frac=1, random_state=0)
        result = check_no_worse(fit(today, "noisy", "abc"), baseline=stored, row_id=today.id)
        both = frame[2500:4000]
        assert (result.passed, result.change.paired) == (False, True)
        assert result.change.share == pytest.approx(
            rmse(both, "noisy") / rmse(both, "old") - 1, 1e-3
        )
        assert "1,500 are paired by their ids" in result.notes[0]

    def test_harm_outside_the_overlap_is_not_hidden(self, frame):
        stored = Baseline.of(fit(frame[:3000], "old", "abc", row_id=frame.id[:3000]))
        today = frame.assign(new=2.0 * (frame.index >= 3000))
        assert not check_no_worse(fit(today, "new", "abc", row_id=today.id), baseline=stored)

    def test_crossed_slices_are_searched_with_ids_or_the_old_model(self, frame):
        old, new = (
            fit(frame, side, "abc", row_id=frame[["id", "a"]]) for side in ("old", "sliced")
        )
        assert check_no_worse(new, baseline=Baseline.of(fit(frame, "old", "abc")))
        for baseline in (Baseline.of(old), old):
            where = check_no_worse(new, baseline=baseline).segments[0].where
            assert re.fullmatch(r"where a is over 0\.8\d* and b is up to 0\.1\d*", where)

    def test_the_file_keeps_only_predictions_and_only_with_ids(self, frame):
        assert Baseline.of(fit(frame, "noisy", "abc")).document.predictions is None
        kept = Baseline.of(fit(frame, "noisy", "abc", row_id=frame.id)).document.predictions
        assert set(np.frombuffer(kept.values)) == set(frame.noisy)
        assert not set(np.frombuffer(kept.ids, np.uint64).tolist()) & set(frame.id)

    @pytest.mark.parametrize(
        ("ids", "why"), [([1] * 6000, "share a row_id"), ("nope", "no column")]
    )
    def test_bad_ids_are_refused(self, frame, ids, why):
        with pytest.raises(CannotCheck, match=why):
            Baseline.of(fit(frame, "old", "abc"), row_id=ids)
