"""Reading files with a clear message where that fails, and writing them safely: whole, and over no input."""

import os
from collections.abc import Collection, Iterable, Iterator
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
    if path.exists() and not path.is_file():
        raise WavefixError(f"{path}: cannot be written, since it is a folder or a device. Name a file.")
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


def refuse_to_overwrite(outputs: Iterable[Path | None], inputs: Collection[Path]) -> None:
    """No output may be an input, or another output."""
    taken: list[Path] = []
    for output in filter(None, outputs):
        if output.exists() and any(map(output.samefile, inputs)):
            raise WavefixError(f"{output}: this is one of the inputs. Choose another name for the output.")
        if output.resolve() in taken:
            raise WavefixError(f"{output}: this is the other output too. Choose another name.")
        taken.append(output.resolve())


def file_stamp(path: Path) -> tuple[int, ...]:
    """It changes when the file does, and is empty while there is none."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns
