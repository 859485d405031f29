"""Steady time from a device's 32-bit microsecond counter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_WRAP_US = 2**32
# A counter that falls has either wrapped or restarted. It wrapped if that implies a silence below this.
_LONGEST_GAP_OVER_WRAP_US = 60_000_000


class SteadyClock:
    """Starts at the first reading and never goes back. A restart of the counter takes no time."""

    def __init__(self) -> None:
        self._reading_us: int | None = None
        self._time_us = 0

    def seconds(self, readings_us: NDArray[Any]) -> NDArray[np.float64]:
        """[packet] times for the next readings, which may be signed or unsigned."""
        readings = readings_us.astype(np.int64) % _WRAP_US
        if not len(readings):
            return np.empty(0)
        if self._reading_us is None:
            self._reading_us = self._time_us = int(readings[0])
        steps = np.diff(readings, prepend=self._reading_us)
        fell = steps < 0
        steps[fell] += _WRAP_US
        steps[fell & (steps > _LONGEST_GAP_OVER_WRAP_US)] = 0
        times_us = self._time_us + np.cumsum(steps)
        self._reading_us, self._time_us = int(readings[-1]), int(times_us[-1])
        return times_us / 1e6
