"""Full int8 quantisation: the only kind of model that a Cortex-A9 runs."""

import numpy as np

from converter.tensorflow_import import keras, tf
from converter.tflite import converting
from edge.inference.front_end import Tensors
from edge.inference.interpreter import Int8Network
from firmware_bridge.errors import WavefixError


def to_int8(model: keras.Model, typical_inputs: Tensors) -> bytes:
    """typical_inputs: by name, [example, n]; they set the range of every tensor."""
    examples = len(next(iter(typical_inputs.values())))
    with converting(model) as converter:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: (
            {name: values[row : row + 1].astype(np.float32) for name, values in typical_inputs.items()}
            for row in range(examples)
        )
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        # tflite-runtime 2.14, the last for 32-bit ARM, silently miscomputes dense layers with a scale per unit.
        converter._experimental_disable_per_channel_quantization_for_dense_layers = True
        tflite: bytes = converter.convert()
    if others := Int8Network(tflite).tensor_types - {np.int8, np.int32}:
        names = ", ".join(sorted(kind.__name__ for kind in others))
        raise WavefixError(f"the network does not convert fully to int8: it keeps {names} tensors.")
    return tflite
