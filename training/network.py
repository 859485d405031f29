"""The multi-task network: one encoder, a position head and a channel head."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from converter.tensorflow_import import keras
from training.examples.base import Examples, ExampleSource
from training.grid import SurveyGrid
from training.registry import FRONT_END_FOR_LEVELS
from training.sampled_trainer import SampledTrainer
from training.trainer import Int8Trainer, Recipe

_MOST_CELLS_FOR_A_FULL_SOFTMAX = 4096


def build_dense(
    encoder_units: tuple[int, ...], sample: Examples, cells: int, seeds: Iterator[int]
) -> keras.Model:
    """Uses only dense layers, ReLU and concatenation, which are accurate in int8 on every runtime."""

    def dense(units: int, name: str, activation: str | None = None, scale: float = 1.0) -> keras.Layer:
        initializer = keras.initializers.VarianceScaling(scale, seed=next(seeds))
        return keras.layers.Dense(units, activation, kernel_initializer=initializer, name=name)

    inputs = {name: keras.Input(values.shape[1:], name=name) for name, values in sample.inputs.items()}
    encoded = inputs["fingerprint"]
    for layer, units in enumerate(encoder_units):
        encoded = dense(units, f"encoder_{layer}", "relu")(encoded)
    outputs = {
        "position": dense(cells + 1, "position")(encoded),  # the last logit means "off the map"
        "expected": dense(sample.targets["expected"].shape[1], "expected", scale=0.1)(encoded),
    }
    if "noise" in sample.targets:
        # The encoder keeps only what tells places apart, so the channel's fine detail goes around it.
        context = dense(32, "context", "relu")(encoded)
        both = keras.layers.Concatenate(name="channel_in_context")([inputs["channel"], context])
        outputs["noise"] = dense(sample.targets["noise"].shape[1], "noise", scale=0.01)(both)
    return keras.Model(inputs, outputs, name="wavefix")


_FOR_CSI = Recipe(partial(build_dense, (256, 192, 128)), 0.5, {"expected": 15.0, "noise": 4.0})
_FOR_LEVELS = Recipe(
    partial(build_dense, (256, 128)), 0.2, {"expected": 5.0}, label_blur_spacings=0.4, corrects_off_map=False
)


def dense_trainer(source: ExampleSource, grid: SurveyGrid, rng: np.random.Generator) -> Int8Trainer:
    if source.front_end.name == FRONT_END_FOR_LEVELS:
        return SampledTrainer(_FOR_LEVELS, source, grid, rng)
    is_large = len(grid.cells) > _MOST_CELLS_FOR_A_FULL_SOFTMAX
    return (SampledTrainer if is_large else Int8Trainer)(_FOR_CSI, source, grid, rng)
