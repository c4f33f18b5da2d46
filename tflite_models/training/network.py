"""The network: convolutions along x with rows as channels, then dense layers."""

from typing import Any

import keras

from pytest_autovi.vision.columns import COLUMNS
from pytest_autovi.vision.raster import CHANNELS, HAS_CELLS, MEAN, SIZE

FEATURES = 64


def build(batch: int | None = None) -> Any:
    """Rasters -> (score, features). The score is D, less what damping took out."""
    layers = keras.layers
    rasters = keras.Input((COLUMNS, CHANNELS), batch_size=batch, name="rasters")

    # Local shapes.
    local = layers.Conv1D(32, 1, activation="relu")(rasters)
    pooled = []
    for filters in (48, 64, 80):
        local = layers.Conv1D(filters, 4, strides=2, padding="same", activation="relu")(local)
        pooled.append(layers.GlobalAveragePooling1D()(local))

    # Shapes across the whole plot, straight from the column summaries.
    summaries = layers.Flatten()(rasters[:, :, MEAN:SIZE])
    constants = layers.Flatten()(rasters[:, :1, SIZE : HAS_CELLS + 1])
    whole = layers.Dense(320, activation="relu")(layers.Concatenate()([summaries, constants]))

    joined = layers.Concatenate()([layers.Flatten()(local), *pooled[:2], whole])
    hidden = layers.Dense(224, activation="relu")(joined)
    hidden = layers.Dense(128, activation="relu")(hidden)
    features = layers.Dense(FEATURES, activation="relu")(hidden)
    return keras.Model(rasters, [layers.Dense(1)(features), features])
