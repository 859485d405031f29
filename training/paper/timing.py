"""Measures processor time, which a busy machine does not distort."""

import time
from collections.abc import Callable


def processor_ms(work: Callable[[], object]) -> float:
    start_s = time.process_time()
    work()
    return (time.process_time() - start_s) * 1000
