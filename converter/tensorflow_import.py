"""TensorFlow and Keras, imported quietly and set up to give the same model for the same seed."""

import os

from edge.quiet import silenced

__all__ = ["keras", "tf"]

os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

with silenced():
    import keras
    import tensorflow as tf

    tf.config.set_visible_devices([], "GPU")
    # One thread per operation fixes the order of sums. Cores are put to use by training networks side by side.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.get_logger().setLevel("ERROR")
