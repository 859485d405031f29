"""TensorFlow and Keras, imported quietly and set up to give the same model for the same seed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

__all__ = ["keras", "silenced", "tf"]


@contextmanager
def silenced() -> Iterator[None]:
    """TensorFlow's C++ writes to the process's own streams, where no logging setting reaches."""
    streams = (sys.stdout, sys.stderr)
    for stream in streams:
        stream.flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    try:
        with Path(os.devnull).open("wb") as nowhere:
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        for stream in streams:
            stream.flush()
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

with silenced():
    import keras
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    # One thread per operation fixes the order of sums. Cores are put to use by training networks side by side.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.get_logger().setLevel("ERROR")
