"""Blocks: runs of IQ samples with no gap, which are separated one at a time."""

from dataclasses import dataclass

from firmware_bridge.iq.samples import Samples, SampleType


@dataclass(frozen=True)
class BlockShape:
    length: int  # samples from one block's start to the next
    spare: int = 0  # samples of the next block that a block also holds, where there are any


@dataclass(frozen=True)
class SampleBlock:
    samples: Samples
    time_s: float  # of the first sample; it never steps back
    carrier_hz: float | None = None


class NewestBlock:
    """Cuts a live stream, which may come in any pieces, into blocks, and keeps only the newest whole one."""

    def __init__(self, shape: BlockShape, sample_type: SampleType) -> None:
        self._sample_type = sample_type
        self._hop, self._size = (
            shape.length * sample_type.size,
            (shape.length + shape.spare) * sample_type.size,
        )
        self._pending = bytearray()
        self._end = 0  # bytes of the stream so far, with those that were lost
        self._newest: tuple[int, bytearray] | None = None  # its place in the stream, and its bytes
        self._whole = 0

    def add(self, data: bytes | memoryview) -> None:
        # After a gap, the rest of a sample that straddled it is of no use.
        self._pending += data if self._pending else data[-self._end % self._sample_type.size :]
        self._end += len(data)
        if (count := (len(self._pending) - self._size) // self._hop + 1) > 0:
            first = (count - 1) * self._hop
            self._newest = (
                self._end - len(self._pending) + first,
                self._pending[first : first + self._size],
            )
            self._whole += count
            del self._pending[: count * self._hop]

    def gap(self, lost_bytes: int = 0) -> None:
        self._pending.clear()
        self._end += lost_bytes

    def restart(self, at_byte: int = 0) -> None:
        """A gap of unknown length. `at_byte` counts from the start of any sample to the next byte."""
        self.gap((at_byte - self._end) % self._sample_type.size)

    def take(self) -> tuple[int, Samples, int] | None:
        """The newest block's first sample number, its samples, and how many older blocks it replaced."""
        if self._newest is None:
            return None
        (place, data), replaced = self._newest, self._whole - 1
        self._newest, self._whole = None, 0
        return place // self._sample_type.size, self._sample_type.decode(data), replaced
