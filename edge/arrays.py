"""Short names for array types, and means over groups."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def constant(value: float) -> Floats:
    """A float32 operand for the path to a fix. numpy converts a plain number anew in every call."""
    return np.array(value, np.float32)


def averaging(group: ArrayLike, dtype: type = np.float32) -> NDArray[Any]:
    """[value, group]: `values @` it is the mean of each group, given the number [value] of each value's group."""
    members = np.reshape(group, (-1, 1)) == np.arange(np.max(group, initial=-1) + 1)
    return (members / members.sum(axis=0)).astype(dtype)
