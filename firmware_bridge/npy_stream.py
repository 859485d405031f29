"""Reading and writing the arrays of an .npz file a few rows at a time. numpy only loads and saves them whole."""

import math
import pickle
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

MAX_WHOLE_BYTES = 2**25  # of an array that has to be held in memory at once
SPOOL_BYTES = 2**22  # a longer temporary file goes to disk
_npy: Any = np.lib.format  # numpy 1 gives it no types


class ArrayReader:
    """One array of an .npz file. Raises ValueError, naming the array, unless it holds plain numbers or text."""

    def __init__(self, archive: ZipFile, name: str, opened: ExitStack) -> None:
        self.name, self._opened = name, opened
        self._file: IO[bytes] = opened.enter_context(archive.open(f"{name}.npy"))
        is_first_version = _npy.read_magic(self._file) == (1, 0)
        read_header = _npy.read_array_header_1_0 if is_first_version else _npy.read_array_header_2_0
        self.shape, fortran_order, self.dtype = read_header(self._file)
        if self.dtype.kind not in "biufcSU" or not self.dtype.itemsize or min(self.shape, default=0) < 0:
            raise ValueError(f"{name} must hold plain numbers or text, not {self.dtype}")
        self.row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        self._start, self._bytes = self._file.tell(), math.prod(self.shape) * self.dtype.itemsize
        if self._bytes > archive.getinfo(f"{name}.npy").file_size - self._start:
            raise ValueError(f"{name} is cut short")
        if fortran_order:
            whole = self.whole().reshape(self.shape[::-1]).T
            self._file, self._start = BytesIO(whole.tobytes()), 0

    def whole(self) -> NDArray[Any]:
        if self._bytes > MAX_WHOLE_BYTES:
            raise ValueError(
                f"{self.name} would have to be read whole, and is over {MAX_WHOLE_BYTES // 2**20} MiB; "
                "save the packets in order of time, and csi through numpy.ascontiguousarray"
            )
        self._file.seek(self._start)
        return np.frombuffer(self._file.read(self._bytes), self.dtype).reshape(self.shape)

    def allow_any_order(self) -> None:
        """Unpack to a temporary file, since going back in a zip member means reading it again."""
        copy = self._opened.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
        self._file.seek(self._start)
        shutil.copyfileobj(self._file, copy)
        self._file, self._start = copy, 0

    def rows(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        """[row, ...]. A single value stands for every row."""
        if not self.shape:
            return np.repeat(self.whole(), len(rows))
        run_starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)  # consecutive rows are read in one go
        run_lengths, pieces = np.diff(run_starts, append=len(rows)), []
        for row, count in zip(rows[run_starts].tolist(), run_lengths.tolist(), strict=True):
            self._file.seek(self._start + row * self.row_bytes)
            pieces.append(self._file.read(count * self.row_bytes))
        return np.frombuffer(b"".join(pieces), self.dtype).reshape(len(rows), *self.shape[1:])


def write_array(
    archive: ZipFile, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], pieces: Iterable[NDArray[Any]]
) -> None:
    """`pieces` follow each other along the first axis, and together have `shape`."""
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        header = {"descr": _npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
        _npy.write_array_header_1_0(member, header)
        for piece in pieces:
            member.write(piece.astype(dtype, copy=False).tobytes())


def write_whole_array(archive: ZipFile, name: str, array: NDArray[Any]) -> None:
    write_array(archive, name, array.shape, array.dtype, [array])


class ArraySpool:
    """An array that grows along its first axis in a temporary file, since a zip is written one member at a time."""

    def __init__(self, opened: ExitStack) -> None:
        self._file = opened.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
        self._pieces = 0
        self._shape: tuple[int, ...] = (0,)
        self._dtype: np.dtype[Any] = np.dtype(bool)  # widens to hold every piece, such as longer text

    def append(self, rows: NDArray[Any]) -> None:
        pickle.dump(rows, self._file)
        self._pieces += 1
        self._dtype = np.promote_types(self._dtype, rows.dtype) if self._shape[0] else rows.dtype
        self._shape = (self._shape[0] + len(rows), *rows.shape[1:])

    def write(self, archive: ZipFile, name: str) -> None:
        self._file.seek(0)
        pieces = (pickle.load(self._file) for _ in range(self._pieces))
        write_array(archive, name, self._shape, self._dtype, pieces)
