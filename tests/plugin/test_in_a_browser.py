"""Reports as a browser shows them, served as CI artifact viewers serve them."""

import functools
import re
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from click.testing import CliRunner

from pytest_autovi.cli import main
from tests.simulated import homes

SUITE = """
from models import model

def test_good(assert_residuals_ok):
    assert_residuals_ok(model(), name="first")

def test_bad(assert_residuals_ok):
    assert_residuals_ok(model({bend}, name="<b>a</b>"), warn_only=True)
"""


@pytest.fixture
def artifacts(tmp_path):
    """A folder, and its address below the root of a server."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        (tmp_path / "job 7").mkdir()
        yield tmp_path / "job 7", f"http://127.0.0.1:{server.server_port}/job%207"
        server.shutdown()


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1366, "height": 800})
    page.set_default_timeout(10_000)
    yield page
    page.close()


def test_two_html_reports_in_one_folder_each_show_their_own_readable_figures(
    project, page, artifacts
):
    (folder, address), sources = artifacts, []
    for name, bend in (("a", 1), ("b", -2)):
        project.makepyfile(test_m=SUITE.format(bend=bend))
        project.runpytest(f"--html={folder / name}.html")
    for name in "ab":
        page.goto(f"{address}/{name}.html?collapsed=")
        rows = page.inner_text("#results-table")
        assert "autovi: warned: strong non-linearity against <b>a</b>" in rows
        assert "test_good [first]: passed" in rows
        figure = page.locator(".autovi:has-text('test_bad') img")
        assert figure.bounding_box()["width"] > 900
        sources.append(figure.get_attribute("src"))
    assert sources[0] != sources[1]


def test_junit_attachments_open_from_the_uploaded_folder(project, page, artifacts):
    folder, address = artifacts
    project.makepyfile(test_m=SUITE.format(bend=1))
    project.runpytest("--junitxml=autovi-results/junit.xml")
    shutil.copytree(project.path / "autovi-results", folder / "autovi-results")
    paths = re.findall(
        r"\[\[ATTACHMENT\|(.*?)]]", (folder / "autovi-results/junit.xml").read_text()
    )
    assert len(paths) == 2
    for path in paths:
        page.goto(f"{address}/{quote(path)}")
        assert page.evaluate("document.images[0].naturalWidth") > 500


def test_a_report_page_says_what_was_checked_and_stacks_on_a_phone(rng, page, artifacts):
    folder, address = artifacts
    homes(rng, bend=1).to_csv(folder / "homes.csv", index=False)
    arguments = ["--formula", "price ~ area", "--seed", "7", "--report", str(folder / "r.html")]
    CliRunner().invoke(main, ["check", str(folder / "homes.csv"), *arguments])
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{address}/r.html")
    checked = page.inner_text(".panel:has-text('What was checked')")
    for words in ("homes.csv", "price ~ area", "alpha: 0.05", "Seed\n7", "UTC", "pytest-autovi 0."):
        assert words in checked
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert all(image.bounding_box()["width"] > 300 for image in page.locator("img").all())
