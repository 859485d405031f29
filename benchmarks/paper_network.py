"""The paper's network as the yardstick for speed: untrained, as float TFLite on one thread.

Four bidirectional LSTMs and four LSTMs of 32 units read 128 subcarriers; one head gives H^4 and G^4, and layers
of 128, 64 and 2 give the position. Run as `python -m benchmarks.paper_network` for its time alone.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from firmware_bridge.files import write_whole

SUBCARRIERS, UNITS, LAYERS = 128, 32, 4
_CACHE = Path(__file__).resolve().parents[1] / ".tools" / "paper_network.tflite"


def _convert() -> bytes:
    from converter.tensorflow_import import keras, silenced, tf

    keras.utils.set_random_seed(0)
    lstm = partial(keras.layers.LSTM, UNITS, return_sequences=True, unroll=True)  # as loops it is 65% slower
    roots = hidden = keras.Input((SUBCARRIERS, 4), batch_size=1)
    for _ in range(LAYERS):
        hidden = keras.layers.Bidirectional(lstm())(hidden)
    for _ in range(LAYERS):
        hidden = lstm()(hidden)
    position = hidden[:, -1]
    for units in (128, 64):
        position = keras.layers.Dense(units, activation="relu")(position)
    model = keras.Model(roots, [keras.layers.Dense(4)(hidden), keras.layers.Dense(2)(position)])
    with silenced():
        return tf.lite.TFLiteConverter.from_keras_model(model).convert()


def load() -> Callable[[], None]:
    """A function that runs the network once. The first use converts it, which takes minutes."""
    if not _CACHE.exists():
        converted = _convert()
        _CACHE.parent.mkdir(exist_ok=True)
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


def processor_ms(work: Callable[[], object]) -> float:
    start_s = time.process_time()
    work()
    return (time.process_time() - start_s) * 1000


if __name__ == "__main__":
    network = load()
    print(f"{statistics.median(processor_ms(network) for _ in range(100)):.2f} ms")
