"""Cutting a stream of length-prefixed records apart, and finding the next record after damage."""

import re
import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STRIDE_AFTER_DAMAGE = 8  # records
_LONGEST_STRIDE = 4096
_SIGNATURE_REACH_BYTES = 512  # no signature is longer


@dataclass(frozen=True)
class Records:
    """Many records within one buffer, to be decoded together. starts, sizes: [record], in bytes."""

    data: bytes
    starts: NDArray[np.int64]
    sizes: NDArray[np.int64]

    @staticmethod
    def of(pieces: list[bytes]) -> "Records":
        sizes = np.array([len(piece) for piece in pieces], np.int64)
        return Records(b"".join(pieces), sizes.cumsum() - sizes, sizes)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Records":
        return Records(self.data, self.starts[rows], self.sizes[rows])

    def after(self, offset: int | NDArray[Any]) -> "Records":
        """The records without their first `offset` bytes."""
        return Records(self.data, self.starts + offset, self.sizes - offset)

    def behind(self, earlier: list[bytes]) -> "Records":
        """`earlier`, then these records."""
        first = Records.of(earlier)
        starts = np.concatenate([first.starts, self.starts + len(first.data)])
        return Records(first.data + self.data, starts, np.concatenate([first.sizes, self.sizes]))

    def to_list(self) -> list[bytes]:
        bounds = zip(self.starts.tolist(), self.sizes.tolist(), strict=True)
        return [self.data[start : start + size] for start, size in bounds]

    def leading(self, size: int) -> NDArray[np.uint8]:
        """[record, size]: a copy of the bytes from each start on, with zeros past the end of the buffer."""
        data = self.data.ljust(int(self.starts.max(initial=0)) + size, b"\0")
        windows: NDArray[np.uint8] = np.ndarray((len(data) - size + 1, size), np.uint8, data, strides=(1, 1))
        return windows[self.starts]

    def headers(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """[record]: each start read as `dtype`."""
        return self.leading(dtype.itemsize).view(dtype)[:, 0]


@dataclass(frozen=True)
class Framing:
    """How one format's records are told apart."""

    length: struct.Struct  # reads the length, or the fields that add up to it, from the record's start
    uncounted_bytes: int  # what that length leaves out
    max_bytes: int
    signature: re.Pattern[bytes]  # matches at the start of a CSI record, and hardly anywhere else
    is_sound: Callable[[Records], NDArray[np.bool_]]  # [record]: whether the header agrees with itself
    checks_its_end: bool = False  # whether `is_sound` would notice lost bytes

    def recognises(self, head: bytes) -> bool:
        """Whether the signature starts the file or occurs twice. Another format may hold it once by chance."""
        found = self.signature.search(head)
        return found is not None and (found.start() == 0 or bool(self.signature.search(head, found.end())))


class Framer:
    """Splits a byte stream into records. It buffers at most two, whatever the length fields claim."""

    def __init__(self, framing: Framing, skipped: Counter[str]) -> None:
        self._framing, self._skipped = framing, skipped
        self._pending = b""
        self._in_damage = False
        # Checking many records at once is fast, but all the work past damage is wasted.
        self._stride = _LONGEST_STRIDE

    def split(self, data: bytes, *, final: bool) -> Records:
        """The sound records that are complete. With `final`, no record continues past `data`."""
        data = self._pending + data
        runs = [np.empty((2, 0), np.int64)]
        at = 0
        while True:
            if self._in_damage:
                found = self._framing.signature.search(data, at)
                if not found:
                    at = max(at, len(data) - _SIGNATURE_REACH_BYTES)
                    break
                at, self._in_damage = found.start(), False
            bounds, damaged = self._follow_lengths(data, at)
            at = int(bounds[-1])
            # Only a sound successor shows that a record lost no bytes.
            last_in_doubt = len(bounds) > 1 and not self._framing.checks_its_end
            if not damaged and not final:
                if last_in_doubt:
                    bounds, at = bounds[:-1], int(bounds[-2])
            elif at < len(data):
                # A record that lost bytes has swallowed the next one's start, so its length leads astray.
                if last_in_doubt and self._signature_within(data, int(bounds[-2]) + 1, at):
                    bounds, at = bounds[:-1], int(bounds[-2])
                at += 1
                self._in_damage = damaged or self._signature_within(data, at, len(data))
                self._skipped["damaged" if self._in_damage else "cut off at the end"] += 1
            runs.append(np.stack([bounds[:-1], np.diff(bounds)]))
            if not self._in_damage:
                break
        self._pending = b"" if final else data[at:]
        self._in_damage &= not final
        return Records(data, *np.concatenate(runs, axis=1))

    def _signature_within(self, data: bytes, start: int, stop: int) -> bool:
        found = self._framing.signature.search(data, start, stop + _SIGNATURE_REACH_BYTES)
        return found is not None and found.start() < stop

    def _follow_lengths(self, data: bytes, at: int) -> tuple[NDArray[np.int64], bool]:
        """The bounds of the sound records from `at` on, and whether damage ends them, or the data does."""
        read_length, uncounted = self._framing.length.unpack_from, self._framing.uncounted_bytes
        last_start = len(data) - self._framing.length.size
        runs = [np.array([at], np.int64)]
        while at <= last_start:
            walked = [at]
            for _ in range(self._stride):
                at += sum(read_length(data, at)) + uncounted
                walked.append(at)
                if at > last_start:
                    break
            bounds = np.array(walked, np.int64)
            records = Records(data, bounds[:-1], np.diff(bounds))
            possible = (records.sizes >= self._framing.length.size) & (
                records.sizes <= self._framing.max_bytes
            )
            whole = bounds[1:] <= len(data)
            sound = possible & whole & self._framing.is_sound(records)
            if not sound.all():
                first = int(sound.argmin())
                damaged = bool(whole[first] or not possible[first])
                if damaged:
                    self._stride = _STRIDE_AFTER_DAMAGE
                return np.concatenate([*runs, bounds[1 : first + 1]]), damaged
            runs.append(bounds[1:])
            self._stride = min(4 * self._stride, _LONGEST_STRIDE)
        return np.concatenate(runs), False


def header_type(size: int, **fields: tuple[int, Any]) -> np.dtype[Any]:
    """A structure of `size` bytes, of which only the fields given as `name=(offset, type)` matter."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size})
