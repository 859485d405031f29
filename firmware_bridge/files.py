"""Reading files with a clear message where that fails, and writing them safely: whole, and over no input."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from firmware_bridge.errors import WavefixError

_GZIP_MAGIC = b"\x1f\x8b\x08"
# A gzip file is refused once it has unpacked past both limits. Real captures shrink less than 20 times.
_MAX_GZIP_RATIO, _ALWAYS_UNPACKED_BYTES = 200, 2**26
_MAX_SMALL_FILE_BYTES = 64 * 2**20


@contextmanager
def reading(name: Path | str, error_type: type[WavefixError] = WavefixError) -> Iterator[None]:
    """An OSError in the block becomes a message that the file of this name cannot be read."""
    try:
        yield
    except OSError as error:
        if isinstance(name, Path):  # the block may have opened a file that belongs with this one
            name = error.filename or name
        raise error_type(f"{name}: cannot be read: {error.strerror or error}.") from error


def open_decompressed(path: Path, on_cut_short: Callable[[], None] | None = None) -> BinaryIO:
    """Open a file to read from start to end, unpacking it on the way if its content is gzip.

    Use it inside `reading`, since a damaged gzip raises OSError when it is read. So does one that is cut
    short, unless `on_cut_short` is given: then that is called, and the data simply ends.
    """
    file = path.open("rb")
    return io.BufferedReader(_GzipStream(file, on_cut_short)) if _starts_as_gzip(file) else file


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return _starts_as_gzip(file)


def _starts_as_gzip(file: io.BufferedReader) -> bool:
    return file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)


class _GzipStream(io.RawIOBase):
    """`gzip.GzipFile` with a limit on its output, and with every fault as an OSError in plain words."""

    def __init__(self, file: BinaryIO, on_cut_short: Callable[[], None] | None) -> None:
        self._file, self._on_cut_short = file, on_cut_short
        self._unpacked = gzip.GzipFile(fileobj=file)
        self._bytes_left = max(_ALWAYS_UNPACKED_BYTES, _MAX_GZIP_RATIO * os.fstat(file.fileno()).st_size)
        self._was_cut_short = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._was_cut_short:
            return 0
        try:
            size = self._unpacked.readinto1(buffer)
        except EOFError as error:
            if self._on_cut_short is None:
                raise OSError("the gzip file is cut short. Copy or compress it again") from error
            self._was_cut_short = True
            self._on_cut_short()
            return 0
        except (gzip.BadGzipFile, zlib.error) as error:
            raise OSError("the gzip file is damaged. Copy or compress it again") from error
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise OSError(
                f"the gzip file unpacks to over {_MAX_GZIP_RATIO} times its size, which measurements do not. "
                "If you trust it, unpack it with gunzip first"
            )
        return size

    def close(self) -> None:
        self._unpacked.close()
        self._file.close()
        super().close()


@contextmanager
def write_whole(path: Path, permissions: int = 0o666) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only once the block has finished and the bytes are on disk.

    permissions: the file has these, less the umask, from before its first byte.
    """
    if path.exists() and not path.is_file():
        raise WavefixError(f"{path}: cannot be written, since it is a folder or a device. Name a file.")
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with open(partial, "wb", opener=lambda name, flags: os.open(name, flags, permissions)) as file:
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
    """Raise if an output is also an input, or another output."""
    taken: list[Path] = []
    for output in filter(None, outputs):
        if output.exists() and any(map(output.samefile, inputs)):
            raise WavefixError(f"{output}: this is one of the inputs. Choose another name for the output.")
        if output.resolve() in taken:
            raise WavefixError(f"{output}: this is the other output too. Choose another name.")
        taken.append(output.resolve())


def file_stamp(path: Path) -> tuple[int, ...]:
    """A value that changes whenever the file does. It is empty if the file does not exist."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_limited(path: Path, what: str) -> bytes:
    """The file's content, decompressed. what: the kind of file, for the message if it is too large."""
    with reading(path), open_decompressed(path) as file:
        content = file.read(_MAX_SMALL_FILE_BYTES + 1)
    if len(content) > _MAX_SMALL_FILE_BYTES:
        raise WavefixError(f"{path}: over {_MAX_SMALL_FILE_BYTES // 2**20} MiB, too large to be {what}.")
    return content
