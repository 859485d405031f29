"""A capture that several readers go through in turn."""

from collections import Counter
from collections.abc import Iterator

from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import Batch

MOST_KEPT_BYTES = 64 * 2**20


class DecodedOnce:
    """Keeps the packets of its first whole reading. A capture too long for that is decoded each time."""

    def __init__(self, capture: Playable) -> None:
        self._capture = capture
        self._batches: list[Batch] | None = None

    @property
    def skipped(self) -> Counter[str]:
        return self._capture.skipped

    def __iter__(self) -> Iterator[Batch]:
        return self._decode() if self._batches is None else iter(self._batches)

    def _decode(self) -> Iterator[Batch]:
        kept, size = [], 0
        for batch in self._capture:
            size += sum(packets.csi.nbytes for packets in batch)
            if size <= MOST_KEPT_BYTES:
                kept.append(batch)
            yield batch
        self._batches = kept if size <= MOST_KEPT_BYTES else None
