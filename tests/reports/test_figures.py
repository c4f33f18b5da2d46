import io
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

import pytest_autovi as autovi
from pytest_autovi.reports.figures.style import png
from pytest_autovi.reports.page import Page
from pytest_autovi.reports.text import message
from pytest_autovi.vision.attention import attention
from pytest_autovi.vision.network import network
from pytest_autovi.vision.raster import Binning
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
@pytest.mark.parametrize("name", [name for name in autovi.__all__ if name.startswith("plot_") and name != "plot_history"])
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
    sketch = autovi.check(
        ols(x, x + rng.normal(size=1000) + 1.5 * (abs(x - at) < 0.05)), allow=allow
    ).sketch
    drop = attention(sketch.raster, Binning(sketch.totals[None]), network())
    assert (drop.sum(axis=1).argmax() + 0.5) / 32 == pytest.approx(at, abs=0.08)


def test_the_message_shows_the_finding_its_plot_and_the_ways_out(results):
    lines = message(results["bootstrap"]).splitlines()
    assert (
        lines[0]
        == "Residuals are not consistent with the model (OLS, 300 rows): p = 0.01, alpha = 0.05"
    )
    assert lines[2].split()[:4] == ["strong", "non-linearity", "against", "area"]
    assert lines[4].split("  ")[1] == "observed, against area"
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
