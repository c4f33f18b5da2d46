import http.client
from pathlib import Path

import pytest

from pytest_autovi.web import examples
from pytest_autovi.web.uploads import MAX_MEGABYTES
from tests.browser import CHROMIUM, chromium

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    page, requested, errors = browser.new_page(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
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
    chosen(page, "resid", ".resid")
    page.click("#run")
    assert "non-linearity" in page.inner_text(".verdict.failed")
    assert page.locator("main img").count() == 3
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
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.select_option("#true", "")
    page.click("#run")
    assert "Plot 13 stands out most" in page.inner_text(".verdict.neutral")


def test_a_bad_file_gets_a_message_and_the_next_upload_works(page, uploads):
    upload(page, "empty.csv", "\n")
    assert "empty.csv can't be read: it is empty" in page.inner_text(".problem")
    upload(page, "word.csv", "fitted,resid\n1,2\n2,<b>oops</b>\n")
    chosen(page, "resid", "resid")
    page.click("#run")
    page.wait_for_selector("text=line 3, column 'resid' holds '<b>oops</b>'")

    frame = examples.single_plot().set_axis(["Predicted", "Residuals"], axis=1)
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
