"""Checks that the int8 network locates about as well as the Keras one."""

import numpy as np

from edge.arrays import Floats
from firmware_bridge.errors import WavefixError

_ALLOWED_SHARE, _ALLOWED_CELLS = 0.1, 0.1  # added error: a share of the Keras error, plus a part of a cell


def check_int8(keras_xy: Floats, int8_xy: Floats, true_xy: Floats, cell_m: float) -> float:
    """Refuse an int8 network that is clearly worse on these [window, 2] answers.

    Returns the mean distance between the two networks' answers, in metres.
    """
    keras_m, int8_m = (float(np.linalg.norm(xy - true_xy, axis=1).mean()) for xy in (keras_xy, int8_xy))
    if not int8_m <= keras_m * (1 + _ALLOWED_SHARE) + _ALLOWED_CELLS * cell_m:
        raise WavefixError(
            f"the int8 model is clearly worse than the Keras one: {int8_m:.2f} m against {keras_m:.2f} m. "
            "No model was written. Train again with another --seed, or more --epochs."
        )
    return float(np.linalg.norm(int8_xy - keras_xy, axis=1).mean())
