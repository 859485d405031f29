"""A Keras model to a TFLite one that takes a window at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

from converter.tensorflow_import import keras, tf
from edge.quiet import silenced


@contextmanager
def converting(model: keras.Model) -> Iterator[Any]:
    """A converter for `model`, whose inputs are a dict of [window, n]."""
    # A fixed batch of one, or the graph gains operators that work out shapes.
    signature = {name: tf.TensorSpec((1, each.shape[1]), name=name) for name, each in model.input.items()}
    with silenced(), warnings.catch_warnings(action="ignore"), TemporaryDirectory() as folder:
        model.export(folder, input_signature=[signature], verbose=False)
        yield tf.lite.TFLiteConverter.from_saved_model(folder, signature_keys=["serving_default"])


def to_float(model: keras.Model) -> bytes:
    with converting(model) as converter:
        return converter.convert()
