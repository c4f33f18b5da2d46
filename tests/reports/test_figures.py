import io
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

import pytest_autovi as autovi
from benchmarks import textbook
from pytest_autovi.reports.figures.canvas import png
from pytest_autovi.reports.page import Page
from pytest_autovi.reports.text import message
from pytest_autovi.vision.attention import attention
from pytest_autovi.vision.network import network
from tests.simulated import ols, price_model, scored

ODD = "$\\frac{ <script>alert(1)</script> 价\n::error::x"


@pytest.fixture(scope="module")
def results():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 5000))
    levels = np.where(noise > 0, ODD, "b")
    return {
        "bootstrap": autovi.check(price_model(rng, bend=1), boot_draws=10),
        "odd factor": autovi.check(ols(x, x + noise), extra={ODD: levels}),
        "dates": autovi.check(
            ols(x, x + noise + np.arange(5000) / 999),
            extra={"day": pd.date_range("2020-01-01", periods=5000)},
        ),
        "missing": autovi.check(
            autovi.from_predictions(x + noise, x, X={"z": np.where(noise > 1, np.nan, x)})
        ),
        "drift": autovi.check_drift(
            scored(rng, 500, lambda X, e: 2 * e), baseline=autovi.Baseline.of(scored(rng, 500))
        ),
    }


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    "name", [name for name in autovi.__all__ if name.startswith("plot_") and name != "plot_history"]
)
def test_every_plot_draws_every_kind_of_result_without_pyplot(results, name):
    pyplot = sys.modules.get("matplotlib.pyplot")
    for result in results.values():
        figure = getattr(autovi, name)(result)
        assert isinstance(figure, Figure)
        assert np.asarray(Image.open(io.BytesIO(png(figure))).convert("L")).std() > 5
    assert sys.modules.get("matplotlib.pyplot") is pyplot
    assert pyplot is None or not pyplot.get_fignums()


def test_a_lineup_can_hide_its_answer(results):
    shown, hidden = (
        autovi.plot_lineup(results["bootstrap"], reveal=r).axes[0] for r in (True, False)
    )
    assert sum("real" in text.get_text() for text in shown.texts) == 1
    assert [text.get_text() for text in hidden.texts] == [str(k) for k in range(1, 21)]
    assert (len(hidden.lines), len(hidden.patches)) == (1, 0)


@pytest.mark.parametrize("allow", [(), "heteroskedasticity"])
@pytest.mark.parametrize("at", [0.2, 0.75])
def test_attention_lights_up_on_a_planted_fault(rng, at, allow):
    x = rng.uniform(0, 1, 1000)
    plot_data = autovi.check(
        ols(x, x + rng.normal(size=1000) + 1.5 * (abs(x - at) < 0.05)), allow=allow
    ).plot_data
    drop = attention(plot_data.raster, plot_data.totals, network())
    assert (drop.sum(axis=1).argmax() + 0.5) / 32 == pytest.approx(at, abs=0.08)


def test_two_findings_in_one_plot_share_its_panel(rng):
    x = rng.uniform(0, 2, 600)
    result = autovi.check(sm.OLS(x**2 + x * rng.normal(size=600) / 3, sm.add_constant(x)).fit())
    assert [finding.view for finding in result.findings[:2]] == ["x1", "x1"]
    assert [ax.get_title("left") for ax in autovi.plot_report(result).axes].count("Residuals") == 1


def test_the_message_shows_the_finding_its_plot_and_the_ways_out(results):
    lines = message(results["bootstrap"]).splitlines()
    assert (
        lines[0]
        == "Residuals are not consistent with the model (OLS, 300 rows): p = 0.01, alpha = 0.05"
    )
    assert lines[2].split()[:4] == ["strong", "non-linearity", "against", "area"]
    assert lines[3].split()[:3] == ["cost:", "mending", "it"]
    assert lines[5].split("  ")[1] == "observed, against area"
    assert "Try: a squared or spline term for area." in lines
    assert "assert_residuals_no_worse" in lines[-1]


def test_users_text_stays_text(results):
    result = results["odd factor"]
    assert result.view == ODD
    assert not any(line.lstrip().startswith("::") for line in message(result).splitlines())
    for html in (Page.of(result).document(ODD, {"Data": ODD}), result._repr_html_()):
        assert "<script>" not in html
        assert "&lt;script&gt;" in html
        assert 'src="data:image/png;base64,' in html


def main_panel(result):
    figure = autovi.plot_report(result)
    png(figure)
    return figure.axes[0]


def drawn_points(ax):
    return np.concatenate([line.get_xydata() for line in ax.lines if line.get_marker() == "o"])


def test_the_residual_plot_holds_every_row_and_no_other_point(rng):
    model = price_model(rng, bend=1)
    x, y = drawn_points(main_panel(autovi.check(model))).T
    assert np.sort(y) == pytest.approx(np.sort(model.resid))
    assert np.sort(x) == pytest.approx(np.sort(model.model.data.frame.area))


@pytest.mark.parametrize(
    ("data", "title"),
    [
        ("Davis", "Outliers"),
        ("whiteside", "Mean error, by Insul"),
        ("quine", "Counts"),
        ("Affairs", "Shape (QQ plot)"),
        ("LakeHuron", "Correlogram"),
        ("PetersenCL", "Groups"),
    ],
)
def test_the_main_panel_fits_the_finding(data, title):
    model, options = next(case for case in textbook.KNOWN if data in case.data).model()
    ax = main_panel(autovi.check(model, **options))
    assert ax.get_title("left") == title
    assert sum(len(line.get_xdata()) for line in ax.lines) + len(ax.patches) > 10


def test_a_drift_figure_draws_only_real_errors_and_says_that_it_sampled(rng):
    before, today = scored(rng, 3000), scored(rng, 3000, lambda X, e: e + 90 * (X.index < 20))
    ax = main_panel(autovi.check_drift(today, baseline=autovi.Baseline.of(before)))
    y = drawn_points(ax)[:, 1]
    assert np.isin(y, today.resid).all()
    assert (y > 50).sum() == 20
    assert "of 3,000 rows" in " ".join(text.get_text() for text in ax.texts)


@pytest.mark.parametrize("count", [6, 12])
def test_every_level_keeps_a_label_that_overprints_no_other(rng, count):
    city = rng.choice([f"Saint Petersburg {k}" for k in range(count)], 2000)
    before, today = (
        autovi.from_predictions(
            rng.normal(size=2000) + off * (city == city[0]), np.zeros(2000), X={"city": city}
        )
        for off in (0, 3)
    )
    ax = main_panel(autovi.check_drift(today, baseline=autovi.Baseline.of(before)))
    labels = ax.get_xticklabels()
    assert {label.get_text().replace("\n", " ") for label in labels} == set(city)
    boxes = [label.get_window_extent() for label in labels]
    assert labels[0].get_rotation() or not any(a.overlaps(b) for a, b in pairwise(boxes))


def test_chinese_names_get_an_installed_font(rng):
    if not any("CJK" in path for path in font_manager.findSystemFonts()):
        pytest.skip("there is no Chinese font")
    x, noise = rng.normal(size=(2, 300))
    ax = main_panel(autovi.check(ols(pd.DataFrame({"面积": x}), x**2 + noise)))
    assert any("CJK" in family for family in ax.xaxis.label.get_fontfamily())


@pytest.mark.parametrize("family", [sm.families.Binomial(), sm.families.Poisson()])
def test_rare_events_are_drawn_as_rates_by_bin(rng, family):
    x = rng.normal(size=8000).clip(-2.5, 2.5)
    y = rng.binomial(1, np.exp(-5.2 + 0.3 * x + 0.6 * x**2))
    result = autovi.check(sm.GLM(y, sm.add_constant(x), family).fit())
    rates = result.plot_data.plot.rates
    assert rates.observed.min() < y.mean() < rates.observed.max()
    distances = np.square((rates.lineup - rates.predicted) / rates.sds).sum(axis=1)
    assert distances.argmax() == 0
    assert "predicted   observed" in message(result)
    for plot in (autovi.plot_report, autovi.plot_pair, autovi.plot_lineup):
        assert png(plot(result))
    labels = [text.get_text() for text in autovi.plot_resid(result).axes[0].get_legend().texts]
    assert {"observed", "predicted"} <= {*labels}


def test_a_finding_about_spread_draws_it_and_one_about_time_draws_the_errors_over_it(rng):
    x, days = rng.uniform(1, 5, 400), pd.date_range("2025", periods=400)
    fan = autovi.plot_report(autovi.check(ols(x, x * rng.normal(size=400))))
    [upper] = [line for line in fan.axes[0].lines if line.get_label() == "± 2 SD"]
    assert upper.get_ydata()[[0, -1]] == pytest.approx([2.2, 9.8], rel=0.45)
    wandering = autovi.check(ols(x, x + rng.normal(size=400).cumsum()), time={"day": days})
    assert "day" in [ax.get_xlabel() for ax in autovi.plot_report(wandering).axes]
