import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

import ai_edge_litert.interpreter as litert
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from pytest_autovi import CannotCheck, check, vss, vss_of_image
from tests.simulated import price_model

SHIPPED = files("pytest_autovi.models") / "vss.tflite"


def test_the_network_is_small_and_int8():
    assert len(SHIPPED.read_bytes()) <= 500_000
    tensors = litert.Interpreter(model_content=SHIPPED.read_bytes()).get_tensor_details()
    large = [tensor["dtype"] for tensor in tensors if tensor["shape"].prod() > 5000]
    assert large.count(np.int8) == len(large) - 1  # all but the input


def test_scores_rise_with_the_fault_and_high_ones_seldom_tie(rng):
    x, noise = rng.uniform(-1, 1, 300), rng.normal(size=300)
    scores = [vss(x, noise - noise.mean() + bend * (x**2 - 1 / 3)) for bend in (0, 1.5, 4)]
    assert scores[0] + 1 < scores[1] < scores[2] - 1
    # A tie counts against the real plot, so ties cost power where the threshold lies.
    highest = sorted(check(price_model(rng), null_draws=199).null_vss)[-20:]
    assert len(set(highest)) > 10


def test_threads_agree_with_a_serial_run(rng):
    models = [price_model(rng, bend=k % 2) for k in range(24)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(check, models)) == [check(model) for model in models]


def _checked(seed):
    return check(price_model(np.random.default_rng(seed)))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
def test_a_forked_child_agrees_with_its_parent():
    before = _checked(1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(_checked, [1]).get(60) == before


def test_a_check_prints_nothing_and_loads_no_plotting_library():
    code = (
        "import sys, numpy as np, pytest_autovi as av\n"
        "x, e = np.random.default_rng(0).normal(size=(2, 100))\n"
        "av.check(av.from_predictions(x + e, x))\n"
        "assert not {'matplotlib', 'PIL', 'statsmodels'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_users_network_is_loaded(rng, tmp_path):
    model = price_model(rng)
    assert check(model, vss_model=shutil.copy(SHIPPED, tmp_path)) == check(model)


def test_a_network_with_another_signature_is_refused(rng, tmp_path):
    from ai_edge_litert import schema_py_generated as schema
    from flatbuffers import Builder

    model = schema.ModelT.InitFromPackedBuf(bytearray(SHIPPED.read_bytes()), 0)
    model.subgraphs[0].outputs, model.signatureDefs = model.subgraphs[0].outputs[1:], None
    builder = Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    (tmp_path / "other.tflite").write_bytes(builder.Output())
    with pytest.raises(
        CannotCheck, match=r"inputs and outputs are float32\[20, 32, 40\], float32\[20, 32\]"
    ):
        check(price_model(rng), vss_model=tmp_path / "other.tflite")


@pytest.mark.parametrize("content", [None, b"", b"not a network"])
def test_a_missing_or_broken_network_is_refused(rng, tmp_path, content):
    if content is not None:
        (tmp_path / "n.tflite").write_bytes(content)
    with pytest.raises(CannotCheck, match=r"n\.tflite can't be used"):
        check(price_model(rng), vss_model=tmp_path / "n.tflite")


@pytest.mark.parametrize("bend", [0, 3])
def test_a_picture_scores_much_as_its_data(rng, tmp_path, bend):
    x = rng.uniform(-1, 1, 200)
    resid = rng.normal(size=200) + bend * x**2
    resid -= np.polyval(np.polyfit(x, resid, 1), x)
    figure = Figure()
    ax = figure.add_axes((0, 0, 1, 1))
    ax.grid()
    ax.plot(x, resid, "o", ms=4)
    figure.savefig(tmp_path / "plot.png")
    assert vss_of_image(tmp_path / "plot.png", 200) == pytest.approx(vss(x, resid), abs=0.5)


def test_a_blank_or_unreadable_picture_is_refused(tmp_path):
    with pytest.raises(CannotCheck, match="no points"):
        vss_of_image(Image.new("RGB", (50, 50), "white"), 100)
    with pytest.raises(CannotCheck, match="can't be read"):
        vss_of_image(tmp_path / "absent.png", 100)
