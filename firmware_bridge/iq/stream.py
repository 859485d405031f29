"""The decoder of live IQ streams. Samples come faster than they can be separated, so only the newest block is."""

import time
from collections import Counter
from collections.abc import Callable

from firmware_bridge.iq.blocks import BlockShape, NewestBlock, SampleBlock
from firmware_bridge.iq.samples import SampleType
from firmware_bridge.packets import Batch

LONGEST_DRAIN_S = 0.05  # a sender that never pauses must not keep the reader from working
_MOST_LAG_S = 0.25
_LONGEST_GAP_S = 60.0  # a longer jump in a sender's count is a restart or damage


class StreamDecoder:
    """Takes a stream's bytes as they come, and hands the newest block to `use` when fed."""

    def __init__(
        self,
        shape: BlockShape,
        sample_type: SampleType,
        rate_hz: float,
        use: Callable[[SampleBlock], Batch],
        skipped: Counter[str],
    ) -> None:
        self.skipped, self.sample_bytes = skipped, sample_type.size
        self.blocks = NewestBlock(shape, sample_type)
        self._rate_hz, self._use = rate_hz, use
        self._started_s: float | None = None  # on the monotonic clock
        self._unseen_s = 0.0

    def lose(self, size: int) -> None:
        """Note that `size` bytes went missing. A negative or huge size means that the sender started again."""
        self.skipped["gap in the samples"] += 1
        if 0 < size <= _LONGEST_GAP_S * self._rate_hz * self.sample_bytes:
            self.blocks.gap(size)
        else:
            self.blocks.restart()

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        self.blocks.add(data)
        if final:
            self.blocks.restart()
        if (newest := self.blocks.take()) is None:
            return []
        first_sample, samples, replaced = newest
        if replaced:
            self.skipped["block not separated in time"] += replaced
        counted_s, now_s = first_sample / self._rate_hz, time.monotonic()
        if self._started_s is None:
            self._started_s = now_s - counted_s
        # Pauses, and losses that the stream does not show, must not make old blocks pass for recent.
        self._unseen_s = max(self._unseen_s, now_s - self._started_s - counted_s - _MOST_LAG_S)
        return self._use(SampleBlock(samples, counted_s + self._unseen_s))
