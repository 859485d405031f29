"""TensorFlow and its runtimes write to the process's own streams, where no logging setting reaches."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock

_redirecting = RLock()  # two threads that overlapped would restore each other's silence


@contextmanager
def silenced() -> Iterator[None]:
    with _redirecting, Path(os.devnull).open("wb") as nowhere:
        _flush()
        saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
        try:
            for descriptor in saved:
                os.dup2(nowhere.fileno(), descriptor)
            yield
        finally:
            _flush()
            for descriptor, copy in saved.items():
                os.dup2(copy, descriptor)
                os.close(copy)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):  # None where the caller closed it
        stream.flush()
