"""Reading files with a clear message where that fails, and writing them whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from firmware_bridge.errors import WavefixError


@contextmanager
def reading(name: Path | str, error_type: type[WavefixError] = WavefixError) -> Iterator[None]:
    """An OSError in the block becomes a message that the file of this name cannot be read."""
    try:
        yield
    except OSError as error:
        if isinstance(name, Path):  # the block may have opened a file that belongs with this one
            name = error.filename or name
        raise error_type(f"{name}: cannot be read: {error.strerror or error}.") from error


@contextmanager
def write_whole(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once the block has finished and the bytes are on disk."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise WavefixError(f"{path}: cannot be written: {error.strerror}.") from error
    finally:
        if partial.exists():
            partial.unlink()
