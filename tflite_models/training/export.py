"""Quantise the trained network and write it as a .tflite file."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from pytest_autovi.arrays import Floats
from pytest_autovi.views.bins import BINS
from pytest_autovi.vision.raster import CHANNELS
from tflite_models.training.network import build

# A fixed batch lets the fast kernels take the whole graph. Twenty plots are one lineup.
BATCH = 20


def export(trained: Any, rasters: Floats) -> bytes:
    """int8 weights and activations, with ranges taken from `rasters`.

    The last two layers, which give the outputs, stay in float so that fewer scores tie.
    """
    model = build(BATCH)
    model.set_weights(trained.get_weights())

    def samples() -> Iterator[list[Floats]]:
        for start in range(0, len(rasters) - BATCH + 1, BATCH):
            yield [rasters[start : start + BATCH].astype(np.float32)]

    signature = tf.TensorSpec((BATCH, BINS, CHANNELS), tf.float32, "rasters")
    frozen = convert_variables_to_constants_v2(tf.function(model).get_concrete_function(signature))

    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = samples
    # tflite-runtime 2.14 has no per-channel kernel for dense layers.
    converter._experimental_disable_per_channel_quantization_for_dense_layers = True
    # The debugger is the converter's public way to leave layers in float.
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter,
        debug_dataset=samples,
        debug_options=tf.lite.experimental.QuantizationDebugOptions(
            denylisted_nodes=[output.op.name for output in frozen.outputs]
        ),
    )
    return bytes(debugger.get_nondebug_quantized_model())
