import http.client
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import ndtri

from pytest_autovi.cli import main
from pytest_autovi.web import examples
from pytest_autovi.web.uploads import MAX_MEGABYTES
from tests.simulated import homes


@pytest.fixture
def page(browser, address):
    page, requested, errors = browser.new_page(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.set_default_timeout(15_000)
    page.goto(address)
    page.wait_for_selector("text=No data yet")
    yield page
    page.close()
    assert all(url.startswith((address, "data:")) for url in requested)
    assert not errors


def upload(page, name, text):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def chosen(page, picker, value):
    page.wait_for_function(
        "([id, value]) => document.getElementById(id).value == value", arg=[picker, value]
    )


def test_the_single_plot_flow_ends_in_a_report(page, address):
    assert address.startswith("http://127.0.0.1:")
    page.click("#single_example")
    page.wait_for_selector("#features input[value=speed]:checked")
    page.click("#run")
    assert "Try: a squared or spline term for speed" in page.inner_text(".verdict.failed")
    assert "stopping distances" in page.inner_text("#status")
    assert page.locator("main img").count() == 4
    assert "(real)" in page.inner_text(".ranking tbody tr >> nth=0")
    page.wait_for_selector("#report[href*=download]")
    with page.expect_download() as download:
        page.click("#report")
    assert "Likelihood ratio" in Path(download.value.path()).read_text()


def test_the_lineup_flow_ranks_the_true_plot(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.click("#lineup_example")
    chosen(page, "true", "13")
    page.click("#run")
    assert "plot 13 ranks 1 of 20" in page.inner_text(".verdict.failed")
    assert "its model misses a pattern" in page.inner_text(".verdict.failed")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.select_option("#true", "")
    page.click("#run")
    assert "Plot 13 stands out most" in page.inner_text(".verdict.ranked")


def test_a_bad_file_gets_a_message_and_the_next_upload_works(page, uploads):
    upload(page, "empty.csv", "\n")
    assert "empty.csv can't be read: it is empty" in page.inner_text(".problem")
    upload(page, "word.csv", "fitted,resid\n1,2\n2,<b>oops</b>\n")
    chosen(page, "resid", "resid")
    page.click("#run")
    page.wait_for_selector("text=line 3, column 'resid' holds '<b>oops</b>'")

    frame = examples.single_plot().iloc[:, :2].set_axis(["Predicted", "Residuals"], axis=1)
    upload(page, "good.csv", frame.to_csv(index=False, sep=";", decimal=","))
    chosen(page, "resid", "Residuals")
    page.click("#run")
    assert "300 rows" in page.inner_text(".verdict.failed")
    assert not [path for path in uploads.rglob("*") if path.is_file()]


def test_the_upload_limit_is_stated_and_kept(page, address, tmp_path):
    assert f"up to {MAX_MEGABYTES} MB" in page.inner_text("body")
    size = MAX_MEGABYTES * 1_000_000 + 1
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(size)
    page.set_input_files("#file", tmp_path / "big.csv")
    assert f"big.csv is over {MAX_MEGABYTES} MB" in page.inner_text(".problem")
    connection = http.client.HTTPConnection(address.removeprefix("http://"))
    connection.request("POST", "/upload", headers={"Content-Length": str(size)})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_path_that_the_client_names_is_neither_read_nor_deleted(page, uploads, tmp_path):
    elsewhere = uploads / "fileupload-other" / "0.csv"
    elsewhere.parent.mkdir()
    for path in (tmp_path / "private.csv", elsewhere):
        path.write_text("secret,resid\n1,2\n")
        value = [{"name": "a.csv", "size": 9, "type": "text/csv", "datapath": str(path)}]
        page.evaluate("value => Shiny.setInputValue('file', value)", value)
        page.click("#run")
        assert "Upload a file" in page.inner_text(".problem")
        assert "secret" not in page.content()
        path.unlink()


def run(page):
    """Gives the new result's banner."""
    page.evaluate("document.querySelector('.verdict')?.classList.remove('verdict')")
    page.click("#run")
    return page.inner_text(".verdict")


def test_the_passing_example_passes_and_the_terms_are_explained(page):
    page.click("#passing_example")
    chosen(page, "resid", ".resid")
    assert run(page).startswith("Passed")
    assert "Visual signal strength" in page.inner_text("dl")


def test_the_page_gives_the_commands_result_and_marks_it_stale(page, rng, tmp_path):
    frame = homes(rng).rename(columns={"price": "actual"})
    frame["predicted"] = 2 * frame.area + 9 * frame.rooms - 12 * (frame.city == "Oslo")
    frame = frame.assign(error=(frame.actual - frame.predicted).abs(), logged=np.log(frame.actual))
    frame.to_csv(path := tmp_path / "scored.csv", index=False)
    page.set_input_files("#file", path)
    page.wait_for_selector("#features input[value=city]:checked")
    columns = "--y actual --prediction predicted --features area,rooms,city --json"
    expected = json.loads(CliRunner().invoke(main, f"check {path} {columns}").stdout)
    assert expected["findings"][0]["description"] in run(page)
    assert not page.locator(".stale").count()
    page.uncheck("#features input[value=city]")
    assert "settings have changed" in page.inner_text(".stale")


@pytest.mark.parametrize("name", ["sample", "plot", "label"])
def test_a_column_of_ids_does_not_make_a_lineup(page, name):
    upload(
        page,
        "ids.csv",
        examples.single_plot().assign(**{name: np.arange(300) % 20}).to_csv(index=False),
    )
    chosen(page, "resid", ".resid")
    assert "non-linearity" in run(page)


def lineup_of(page, plots, true):
    x = np.linspace(0, 1, 30)
    frame = pd.concat(
        pd.DataFrame({".fitted": x, ".resid": y, ".sample": k}) for k, y in plots.items()
    )
    upload(page, "lineup.csv", frame.to_csv(index=False))
    page.select_option("#true", true)
    return run(page)


def test_a_lineup_is_judged_by_its_own_nulls_and_all_its_plots_show(page, rng):
    bend = np.linspace(-1, 1, 30) ** 2 - 0.35
    plots = {k: (12 if k else 5) * bend + rng.normal(size=30) for k in range(100)}
    banner = lineup_of(page, {**plots, "NA": bend}, "0")
    assert banner.startswith("Passed")
    assert banner.count("p = ") == 1
    assert "Dropped 30 rows" in banner
    assert page.locator(".ranking tbody tr").count() == 100


def test_tied_plots_get_a_verdict(page, rng):
    assert "ranks 50 of 50: p = 1" in lineup_of(
        page, dict.fromkeys(range(50), rng.normal(size=30)), "3"
    )


@pytest.mark.parametrize(("width", "height"), [(1366, 640), (390, 700)])
def test_the_result_or_the_reason_comes_into_view(page, width, height):
    def in_view():
        page.wait_for_function(
            "document.querySelector('.verdict')?.getBoundingClientRect().top >= -1"
        )
        return page.locator(".verdict").bounding_box()["y"] < height - 100

    page.set_viewport_size({"width": width, "height": height})
    upload(page, "empty.csv", "\n")
    assert in_view()
    page.click("#single_example")
    chosen(page, "resid", ".resid")
    run(page)
    assert in_view()


def test_messages_name_the_pages_own_options_and_those_settle_them(page):
    text = examples.single_plot().to_csv(index=False) + "?,?,?\n"
    upload(page, "marks.csv", text)
    chosen(page, "resid", ".resid")
    assert "name it in “Missing”" in run(page)
    page.click("#file_format summary")
    page.fill("#missing", "?")
    page.click("#more_options summary")
    page.fill("#null_draws", "5")
    page.locator("#null_draws").blur()
    assert "With “Null draws” = 5" in run(page)
    page.fill("#null_draws", "")
    page.locator("#null_draws").blur()
    assert "Dropped 1 row" in run(page)


def test_the_file_box_works_by_keyboard(page):
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Tab")
        page.wait_for_selector("[aria-label='Choose a file']:focus")
        page.keyboard.press("Enter")
    assert chooser.value.element.get_attribute("id") == "file"


def test_an_interval_is_checked_from_two_columns(page, rng):
    x = rng.normal(size=600)
    frame = pd.DataFrame({"y": x + rng.normal(size=600), "pred": x - 0.3, "high": x + 0.3})
    upload(page, "interval.csv", frame.to_csv(index=False))
    chosen(page, "fitted", "pred")
    page.click("#more_options summary")
    page.check("#more_fitted input[value=high]")
    page.fill("#interval", "0.8")
    page.keyboard.press("Tab")
    page.click("#run")
    page.wait_for_selector("text=80% interval")
    assert "upper bound" in page.inner_text("#results")


@pytest.fixture
def rents(rng):
    area = rng.integers(30, 130, 300)
    frame = pd.DataFrame({"area": area, "predicted": 120 + 11 * area})
    # Each error comes with its negative, so that the predictions are right whatever the seed.
    errors = np.round(30 * ndtri(np.linspace(0.505, 0.995, 300)))
    return pd.concat([frame.assign(actual=frame.predicted + side * errors) for side in (-1, 1)])


def test_settings_belong_to_their_file(page, rents):
    upload(page, "a.csv", "Rents\n" + rents.to_csv(index=False, sep=";"))
    page.click("#file_format summary")
    page.select_option("#separator", ";")
    page.fill("#header_row", "2")
    page.click("#more_options summary")
    page.select_option("#family", "binomial")
    page.check("#allow input[value=outliers]")
    page.click("#passing_example")
    page.wait_for_selector("#features input[value=speed]:checked")
    banner = run(page)
    assert banner.startswith("Passed")
    assert "Allowed" not in banner
    assert [page.input_value(f"#{name}") for name in ("separator", "header_row", "family")] == [
        ""
    ] * 3


def test_editing_the_format_keeps_the_chosen_columns(page, rents):
    upload(page, "a.csv", rents.set_axis([*"abc"], axis=1).assign(d=1).to_csv(index=False))
    page.select_option("#fitted", "b")
    page.select_option("#outcome", "c")
    page.wait_for_selector("#features input[value=d]:checked")
    page.uncheck("#features input[value=d]")
    page.click("#file_format summary")
    for encoding, shows in (("nonsense", "text=can't be read"), ("cp1252", "text=600 rows")):
        page.fill("#encoding", encoding)
        page.locator("#encoding").blur()
        page.wait_for_selector(shows)
    assert "Features used: a. Not used: d." in run(page)


def test_a_column_made_from_the_outcome_is_left_out_and_said_to_be(page, rents):
    upload(
        page, "a.csv", rents.assign(per_m2=(rents.actual / rents.area).round(2)).to_csv(index=False)
    )
    page.wait_for_selector("#left_out:has-text('per_m2')")
    banner = run(page)
    assert banner.startswith("Passed")
    assert "made from the outcome: per_m2 (it follows the outcome over area exactly)" in banner


def test_an_omitted_predictor_fails_however_strong_it_is(page, rents, rng):
    temp = rng.normal(size=len(rents))
    frame = rents.assign(temp=temp, actual=rents.actual + 400 * temp)
    upload(page, "a.csv", frame.to_csv(index=False))
    page.wait_for_selector("#features input[value=temp]:checked")
    assert "against temp" in run(page)


def test_predictions_with_a_residual_are_not_taken_for_least_squares(page, rng):
    mean = rng.uniform(1, 9, 400)
    frame = pd.DataFrame({"actual": rng.poisson(mean), "predicted": mean})
    upload(page, "a.csv", frame.assign(residual=frame.actual - mean).to_csv(index=False))
    page.wait_for_selector("#left_out:has-text('residual')")
    assert "least squares" not in run(page)


def test_the_outcome_ticked_beside_its_residuals_is_skipped(page):
    frame = examples.single_plot(degree=2)
    upload(
        page, "a.csv", frame.assign(sales=frame[".fitted"] + frame[".resid"]).to_csv(index=False)
    )
    page.wait_for_selector("#left_out:has-text('sales')")
    page.check("#features input[value=sales]")
    assert run(page).startswith("Passed")
