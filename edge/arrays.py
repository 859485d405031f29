"""Short names for array types, and a lean median."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def median(values: Floats) -> float:
    """numpy's own, like its set functions, imports masked arrays: 1.4 MiB of a board's memory."""
    ordered = np.sort(values)
    return float(ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
