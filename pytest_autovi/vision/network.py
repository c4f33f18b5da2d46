"""Run the network on rasters, through LiteRT."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from pytest_autovi.arrays import Floats
from pytest_autovi.errors import CannotCheck
from pytest_autovi.views.bins import BINS
from pytest_autovi.vision.raster import CHANNELS, damped_signal

_SIGNATURE = (
    f"one float32 input of shape (batch, {BINS}, {CHANNELS}), a float32 output of shape "
    "(batch, 1) and, optionally, a float32 output of features"
)


class Network:
    """One interpreter. It isn't safe to share between threads, so get it from `network`."""

    def __init__(self, content: bytes) -> None:
        if content[4:8] != b"TFL3":
            raise ValueError("it isn't a TFLite file")
        # One thread: batches are too small to gain from more, and a pool hangs after a fork.
        self._interpreter = Interpreter(model_content=content, num_threads=1)
        inputs = self._interpreter.get_input_details()
        outputs = sorted(self._interpreter.get_output_details(), key=lambda o: o["shape"].prod())
        shapes = [tuple(tensor["shape"].tolist()) for tensor in inputs + outputs]
        self._batch = shapes[0][0] if shapes[0] else 0
        if (
            len(inputs) != 1
            or shapes[:2] != [(self._batch, BINS, CHANNELS), (self._batch, 1)]
            or any(tensor["dtype"] != np.float32 for tensor in inputs + outputs)
        ):
            found = ", ".join(
                f"{t['dtype'].__name__}{t['shape'].tolist()}" for t in inputs + outputs
            )
            raise ValueError(f"its inputs and outputs are {found}")
        with _muted_stderr():
            self._interpreter.allocate_tensors()
        self._input, self._score, self._features = (
            self._interpreter.tensor(tensor["index"])
            for tensor in (*inputs, outputs[0], outputs[-1])
        )

    def read(self, rasters: Floats) -> tuple[Floats, Floats]:
        """Each raster's visual signal strength, and the features behind it.

        A network with no second output has its score as its one feature.
        """
        scores, features = [], []
        for start in range(0, len(rasters), self._batch):
            batch = rasters[start : start + self._batch]
            self._input()[: len(batch)] = batch
            self._interpreter.invoke()
            scores.append(self._score().ravel().copy())
            features.append(self._features().reshape(self._batch, -1).copy())
        vss = np.concatenate(scores)[: len(rasters)] + damped_signal(rasters)
        if not math.isfinite(vss.sum()):
            raise CannotCheck("The network gave a score that isn't finite. Check vss_model.")
        return vss, np.concatenate(features)[: len(rasters)]


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.networks: dict[tuple[str | None, int], Network] = {}


_per_thread = _PerThread()


def network(path: str | None = None) -> Network:
    """This thread's copy of the shipped network, or of the one at `path`."""
    try:
        key = (path, Path(path).stat().st_mtime_ns if path else 0)
        if key not in _per_thread.networks:
            _per_thread.networks[key] = Network(Path(path).read_bytes() if path else _shipped())
    except (OSError, ValueError, RuntimeError) as error:
        raise CannotCheck(
            f"The network {path or 'that ships with the package'} can't be used: {error}. "
            f"vss_model must be a .tflite file with {_SIGNATURE}."
        ) from None
    return _per_thread.networks[key]


@cache
def _shipped() -> bytes:
    """A wheel carries it inside the package. A clone, which shadows any install, has it beside."""
    package = Path(__file__).parents[1]
    installed, in_clone = (
        folder / "vss.tflite" for folder in (package / "models", package.parent / "tflite_models")
    )
    return (installed if installed.exists() else in_clone).read_bytes()


_stderr_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    # A child must not start with the lock held, or with its stderr muted.
    os.register_at_fork(
        before=_stderr_lock.acquire,
        after_in_parent=_stderr_lock.release,
        after_in_child=_stderr_lock.release,
    )


@contextmanager
def _muted_stderr() -> Iterator[None]:
    """The fast kernels announce themselves on descriptor 2, whatever the log level."""
    with _stderr_lock, Path(os.devnull).open("wb") as nowhere:
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
