"""The network: convolutions along x with rows as channels, then dense layers."""

from typing import Any

import keras

from pytest_autovi.views.bins import BINS
from pytest_autovi.vision.raster import CHANNELS, HAS_CELLS, MEAN, SIZE

FEATURES = 32


def build(batch: int | None = None) -> Any:
    """Rasters -> (score, features). The score is D, less what damping took out."""
    layers = keras.layers
    rasters = keras.Input((BINS, CHANNELS), batch_size=batch, name="rasters")

    # Local shapes.
    local = _normalised(layers.Conv1D(16, 1, use_bias=False), rasters)
    pooled = []
    for filters in (24, 32, 32):
        local = _normalised(layers.Conv1D(filters, 4, 2, "same", use_bias=False), local)
        pooled.append(layers.GlobalAveragePooling1D()(local))

    # Shapes across the whole plot, straight from the bins' summaries.
    summaries = layers.Flatten()(rasters[:, :, MEAN:SIZE])
    constants = layers.Flatten()(rasters[:, :1, SIZE : HAS_CELLS + 1])
    whole = _normalised(
        layers.Dense(128, use_bias=False), layers.Concatenate()([summaries, constants])
    )

    hidden = layers.Concatenate()([layers.Flatten()(local), *pooled[:2], whole])
    for units in (64, FEATURES):
        hidden = _normalised(layers.Dense(units, use_bias=False), hidden)
    score = layers.Dense(1, bias_initializer=keras.initializers.Constant(2.0))(hidden)
    return keras.Model(rasters, [score, hidden])


def _normalised(layer: Any, inputs: Any) -> Any:
    """Batch normalisation keeps units from dying. The converter folds it into the layer."""
    return keras.layers.ReLU()(keras.layers.BatchNormalization(momentum=0.98)(layer(inputs)))
