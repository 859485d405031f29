"""The paper's network as the yardstick for speed: untrained, as float TFLite on one thread.

Four bidirectional LSTMs and four LSTMs of 32 units read 128 subcarriers; one head gives H^4 and G^4, and layers
of 128, 64 and 2 give the position. Run as `python -m benchmarks.paper_network` for its time alone.
"""

import statistics
from collections.abc import Callable

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from benchmarks.bench import KEPT
from edge.quiet import silenced
from firmware_bridge.files import write_whole
from training.paper.timing import processor_ms

SUBCARRIERS = 128
_CACHE = KEPT / "paper_network.tflite"


def _convert() -> bytes:
    from converter.tensorflow_import import keras, tf
    from training.paper.network import build

    roots = keras.Input((SUBCARRIERS, 4), batch_size=1)
    model = keras.Model(roots, build("lstm", SUBCARRIERS, 0, unroll=True)(roots))  # as loops it is 65% slower
    with silenced():
        return tf.lite.TFLiteConverter.from_keras_model(model).convert()


def load() -> Callable[[], None]:
    """A function that runs the network once. The first use converts it, which takes minutes."""
    if not _CACHE.exists():
        converted = _convert()
        _CACHE.parent.mkdir(parents=True, exist_ok=True)
        with write_whole(_CACHE) as file:
            file.write(converted)
    interpreter = Interpreter(str(_CACHE), num_threads=1)
    interpreter.allocate_tensors()
    index = interpreter.get_input_details()[0]["index"]
    roots = np.random.default_rng(0).standard_normal((1, SUBCARRIERS, 4), np.float32)

    def run() -> None:
        interpreter.set_tensor(index, roots)
        interpreter.invoke()

    run()
    return run


if __name__ == "__main__":
    network = load()
    print(f"{statistics.median(processor_ms(network) for _ in range(100)):.2f} ms")
