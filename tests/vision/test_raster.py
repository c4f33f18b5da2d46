import numpy as np
import pytest
from hypothesis import given, strategies as st

from pytest_autovi.views.bins import BINS, level_bins, numeric_bins
from pytest_autovi.vision.raster import (
    MEAN,
    PEAK,
    ROW_EDGES,
    ROWS,
    Binning,
    counts_of,
    damped_signal,
    places_of,
    rows_of,
)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_residual_falls_in_the_row_that_its_edges_give(dtype):
    above, below = (np.asarray(ROW_EDGES[1:-1] + step, dtype) for step in (0.002, -0.002))
    assert rows_of(above).tolist() == [*range(1, ROWS)]
    assert rows_of(below).tolist() == [*range(ROWS - 1)]
    ends = np.array([-1e30, -1e-9, 0, 1e30], dtype)
    assert rows_of(ends).tolist() == [0, ROWS // 2, ROWS // 2, ROWS - 1]


@given(
    st.lists(st.integers(-50, 50), min_size=8, max_size=80),
    st.floats(1e-6, 1e6),
    st.floats(-1e4, 1e4),
)
def test_columns_are_free_of_units_and_keep_order(values, scale, offset):
    x = np.array(values, float)
    columns = numeric_bins(x)
    assert columns.max() < BINS
    assert (np.diff(columns[np.argsort(x)].astype(int)) >= 0).all()
    quartiles = np.sort(x)[[len(x) // 4, 3 * len(x) // 4]]
    if np.ptp(x) != 12 * np.ptp(quartiles):
        assert (numeric_bins((x + offset) * scale) == columns).all()


def test_a_long_tail_does_not_crowd_the_rest_into_one_column(rng):
    assert np.bincount(numeric_bins(rng.lognormal(0, 3, 2000))).max() < 200


def test_a_common_level_keeps_its_own_column_among_a_thousand(rng):
    codes = np.r_[np.full(3000, 500), rng.integers(0, 1000, 7000)]
    columns = level_bins(codes)
    assert (codes[columns == columns[0]] == 500).mean() > 0.95
    assert len(set(columns)) == BINS


@pytest.mark.parametrize("bend", [0, 1])
def test_a_raster_keeps_every_point_and_stays_in_range(rng, bend):
    x, z = rng.normal(size=(2, 50_000))
    binning = Binning.of(numeric_bins(x))
    raster = binning.draw(places_of((z + bend * x**2)[None]))[0]
    assert np.abs(raster).max() <= PEAK + 1e-4
    assert (damped_signal(raster)[0] > 0) == bool(bend)
    assert counts_of(raster[0], binning).sum(axis=1) == pytest.approx(
        binning.totals.ravel(), abs=0.05
    )


def test_noise_looks_alike_at_any_size(rng):
    def noise(n):
        raster = Binning.of(numeric_bins(rng.random(n))).draw(places_of(rng.normal(size=(20, n))))[
            0
        ]
        return raster[:, :, :ROWS].std(), raster[:, :, MEAN].std()

    assert noise(100_000) == pytest.approx(noise(4096), rel=0.1)
