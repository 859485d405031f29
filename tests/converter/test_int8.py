import numpy as np
import pytest

from converter.check import check_int8
from converter.int8 import to_int8
from converter.tensorflow_import import keras
from edge.inference.interpreter import Int8Network
from firmware_bridge.errors import WavefixError


def test_named_inputs_and_outputs_survive_and_agree_with_keras():
    keras.utils.set_random_seed(0)
    inputs = {name: keras.Input([size], name=name) for name, size in (("z", 5), ("a", 7))}
    hidden = keras.layers.Dense(32, "relu")(keras.layers.Concatenate()(list(inputs.values())))
    model = keras.Model(
        inputs, {name: keras.layers.Dense(size)(hidden) for name, size in (("y", 3), ("b", 9), ("m", 4))}
    )
    rng = np.random.default_rng(0)
    examples = {
        name: rng.uniform(-1, 1, (200, layer.shape[1])).astype(np.float32) for name, layer in inputs.items()
    }
    answers = Int8Network(to_int8(model, examples))(examples)
    for name, expected in model(examples).items():
        assert answers[name] == pytest.approx(np.array(expected), abs=0.04 * float(np.abs(expected).max()))


def test_an_int8_model_that_is_clearly_worse_is_refused():
    truth, keras_xy = np.zeros((4, 2)), np.full((4, 2), [1.0, 0])
    assert check_int8(keras_xy, keras_xy + np.array([0.05, 0]), truth, 0.5) == pytest.approx(0.05)
    for wrong in (1.3 * keras_xy, np.nan * keras_xy):
        with pytest.raises(WavefixError, match="clearly worse"):
            check_int8(keras_xy, wrong, truth, 0.5)
