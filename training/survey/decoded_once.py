"""A cache of decoded packets, for captures that are read several times."""

from collections import Counter
from collections.abc import Iterator

from edge.separation.waveform import Waveform
from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import Batch
from training.survey.survey import Recording

MOST_KEPT_BYTES = 64 * 2**20  # of one capture
MOST_KEPT_BYTES_OF_SURVEY = 256 * 2**20


class DecodedOnce:
    """Keeps the packets of its first whole reading. A capture too long for that is decoded each time."""

    def __init__(self, capture: Playable, room_bytes: float = float("inf")) -> None:
        self._capture, self._room_bytes = capture, min(room_bytes, MOST_KEPT_BYTES)
        self.kept_bytes = 0
        self._batches: list[Batch] | None = None

    @property
    def skipped(self) -> Counter[str]:
        return self._capture.skipped

    @property
    def separate_scans(self) -> bool:
        return self._capture.separate_scans

    def __iter__(self) -> Iterator[Batch]:
        return self._decode() if self._batches is None else iter(self._batches)

    def _decode(self) -> Iterator[Batch]:
        kept, size = [], 0
        for batch in self._capture:
            size += sum(
                packets.csi.nbytes + packets.sender.nbytes + packets.time_s.nbytes for packets in batch
            )
            if size <= self._room_bytes:
                kept.append(batch)
            yield batch
        if size <= self._room_bytes:
            self._batches, self.kept_bytes = kept, size


class SurveyCaptures:
    """Opens recordings, which are read one after another. Keeps the packets of as many as there is room for."""

    def __init__(self, waveform: Waveform | None) -> None:
        self.waveform = waveform
        self._opened: dict[Recording, DecodedOnce] = {}
        self._latest: DecodedOnce | None = None
        self._room_bytes = MOST_KEPT_BYTES_OF_SURVEY

    def open(self, recording: Recording) -> Playable:
        if recording not in self._opened:
            self._room_bytes -= self._latest.kept_bytes if self._latest else 0
            self._latest = DecodedOnce(recording.open(self.waveform), self._room_bytes)
            self._opened[recording] = self._latest
        return self._opened[recording]
