"""Timing that other work on the machine disturbs little."""

import time
from collections.abc import Callable

_RUNS = 5


def processor_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """For one call: the best of several runs of `repeats` calls."""
    times_s = []
    for _ in range(_RUNS):
        start_s = time.process_time()
        for _ in range(repeats):
            work()
        times_s.append((time.process_time() - start_s) / repeats)
    return min(times_s)
