"""The multi-task network: one encoder, a position head and a channel head."""

from collections.abc import Iterator
from functools import partial

from converter.tensorflow_import import keras
from training.examples.base import Examples
from training.trainer import Int8Trainer

_ENCODER_UNITS = (256, 192, 128)


def build_dense(sample: Examples, cells: int, seeds: Iterator[int]) -> keras.Model:
    """Uses only dense layers, ReLU and concatenation, which are accurate in int8 on every runtime."""

    def dense(units: int, name: str, activation: str | None = None, scale: float = 1.0) -> keras.Layer:
        initializer = keras.initializers.VarianceScaling(scale, seed=next(seeds))
        return keras.layers.Dense(units, activation, kernel_initializer=initializer, name=name)

    inputs = {name: keras.Input(values.shape[1:], name=name) for name, values in sample.inputs.items()}
    encoded = inputs["fingerprint"]
    for layer, units in enumerate(_ENCODER_UNITS):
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


dense_trainer = partial(Int8Trainer, build_dense)
