"""Operands that numpy takes quickly.

A window's arrays are so small that a call into numpy costs more than its arithmetic. So the path from packets
to a position keeps its books in Python lists, sums and averages by `dot`, gathers by `take`, and uses these.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge.arrays import Floats


def scalar(value: float) -> Floats:
    """Unlike a Python number, it need not be converted on every call."""
    return np.array(value, np.float32)


def row(values: ArrayLike) -> Floats:
    """[1, n], which has the shape of a single window and so need not be broadcast to it."""
    return np.array(values, np.float32, ndmin=2)


@lru_cache(maxsize=64)
def filled(size: int, value: float) -> Floats:
    """[size], shared between its callers."""
    return np.full(size, value, np.float32)


def averaging(group: ArrayLike, dtype: type = np.float32) -> NDArray[Any]:
    """[n, group]: `values.dot` of it is the mean of each group, given the number [n] of each value's group."""
    members = np.reshape(group, (-1, 1)) == np.arange(np.max(group, initial=-1) + 1)
    return (members / members.sum(axis=0)).astype(dtype)
