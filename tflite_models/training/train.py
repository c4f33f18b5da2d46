"""Fit the network so that its score both estimates D and tells faint faults from nulls."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from pytest_autovi.arrays import Floats, Ints
from pytest_autovi.vision.raster import MARGIN, MEAN, ROWS
from tflite_models.training import paper
from tflite_models.training.network import build
from tflite_models.training.simulate import GROUPS, STEP, Plots

_BATCH = 512
_LEARNING_RATE = 3e-3

# The paper's plots set the scale of the score. The wide mix's faults count for less, and its
# nulls for little, or they would drag every faint plot towards zero.
_NULL_SHARE = 0.05
_WIDE_WEIGHT = 0.5

# The test uses only the order of the scores, which a second, logistic loss sharpens. The false
# alarm rate is 5% or less, so what counts is the nulls' upper tail: nulls weigh more than faults.
_DETECTION_WEIGHT = 0.9
_PAPER_DETECTION = 0.05  # its plots are mostly plain faults, and have little to add
_NULL_WEIGHT = 4.0


def _loss_weights(plots: Plots) -> tuple[Floats, Floats]:
    """Each plot's weight in the squared error, and in the logistic loss."""
    buckets = paper.bucket(plots.d)
    sizes = np.bincount(buckets[plots.from_paper], minlength=paper.BUCKETS)
    flat = (sizes.mean() / np.maximum(sizes, 1))[buckets]
    null = plots.d < 1e-3
    squared = np.where(plots.from_paper, flat, np.where(null, _NULL_SHARE, 1) * _WIDE_WEIGHT)
    logistic = np.where(null, _NULL_WEIGHT, plots.d > 1) * np.where(
        plots.from_paper, _PAPER_DETECTION, 1
    )
    return squared.astype(np.float32), (_DETECTION_WEIGHT * logistic).astype(np.float32)


def _flipped(rasters: Ints) -> Ints:
    """A fault is as bad mirrored or upside down, so a batch holds a quarter of each."""
    mirrored, upturned = rasters[: _BATCH // 2], rasters[_BATCH // 4 : -_BATCH // 4]
    mirrored[:] = mirrored[:, ::-1]
    upturned[:, :, :ROWS] = upturned[:, :, ROWS - 1 :: -1]
    upturned[:, :, MEAN] *= -1
    # The margin runs over rows, so it is turned back in the one case, and over in the other.
    for part in (mirrored, upturned):
        part[:, :, MARGIN] = part[:, ::-1, MARGIN]
    return rasters


def train(plots: Plots, epochs: int, seed: int) -> Any:
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    model = build()
    # Score -> log odds of a fault. Each test has its own nulls, so each group has its own offset.
    slope, offsets = keras.Variable(1.5), keras.Variable(np.full(GROUPS, 2.5, np.float32))
    variables = [*model.trainable_variables, slope, offsets]
    steps = len(plots.d) // _BATCH
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps * epochs - 300, warmup_target=_LEARNING_RATE, warmup_steps=300
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=0.03, global_clipnorm=1.0)
    optimizer.exclude_from_weight_decay([slope, offsets], ["bias", "beta", "gamma"])

    def step(rasters: Any, damped: Any, d: Any, group: Any, squared: Any, logistic: Any) -> Any:
        with tf.GradientTape() as tape:
            score = model(tf.cast(rasters, tf.float32) * STEP, training=True)[0][:, 0] + damped
            odds = slope * (score - tf.reduce_sum(tf.one_hot(group, GROUPS) * offsets, axis=1))
            wrong = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(d > 1e-3, tf.float32), odds)
            losses = tf.reduce_mean(tf.stack([squared * (score - d) ** 2, logistic * wrong]), 1)
            total = tf.reduce_sum(losses)
        optimizer.apply(tape.gradient(total, variables), variables)
        return losses

    optimizer.build(variables)
    compiled = tf.function(step)
    labels = plots.damped, plots.d, plots.group, *_loss_weights(plots)
    for epoch in range(epochs):
        batches = rng.permutation(len(plots.d))[: steps * _BATCH].reshape(steps, _BATCH)
        inputs = ((_flipped(plots.rasters[rows]), *(v[rows] for v in labels)) for rows in batches)
        losses = np.mean([compiled(*batch).numpy() for batch in inputs], axis=0)
        print(
            f"epoch {epoch + 1}/{epochs}: squared {losses[0]:.4f}, logistic {losses[1]:.4f}",
            flush=True,
        )
    return model


def live_units(model: Any, rasters: Floats) -> list[str]:
    """For each layer, how many of its units fire on any of these plots."""
    outputs = [layer.output for layer in model.layers if isinstance(layer, keras.layers.ReLU)]
    fired = (np.asarray(values) > 0 for values in keras.Model(model.input, outputs)(rasters))
    return [f"{f.reshape(-1, f.shape[-1]).any(axis=0).sum()} of {f.shape[-1]}" for f in fired]
