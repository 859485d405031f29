"""Capture files of any format, recognised by their content."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from firmware_bridge import generic
from firmware_bridge.devices.atheros import AtherosDecoder
from firmware_bridge.devices.decoder import Decoder
from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.devices.feitcsi import FeitCsiDecoder
from firmware_bridge.devices.intel5300 import Intel5300Decoder
from firmware_bridge.devices.nexmon import NexmonDecoder
from firmware_bridge.devices.picoscenes import PicoScenesDecoder
from firmware_bridge.errors import SettingsError, WavefixError
from firmware_bridge.files import reading
from firmware_bridge.packets import Batch

# PicoScenes comes before the formats whose headers it embeds.
DECODERS: tuple[type[Decoder], ...] = (
    NexmonDecoder,
    PicoScenesDecoder,
    AtherosDecoder,
    Intel5300Decoder,
    FeitCsiDecoder,
    Esp32Decoder,
)
_HEAD_BYTES = (2**11, 2**18)  # the longer look is for a file that starts with damage or a long boot log
SMALL_CHUNK_BYTES, _LARGE_CHUNK_BYTES = 2**17, 2**19  # large ones decode faster, and cost some 10 MiB more


class Capture:
    """A capture file, read a batch at a time. `records` and `skipped` count the latest reading."""

    def __init__(self, path: Path, most_chunk_bytes: int = _LARGE_CHUNK_BYTES) -> None:
        self.path, self._most_chunk_bytes = path, most_chunk_bytes
        self.records = 0
        self.skipped: Counter[str] = Counter()
        with reading(path):
            # One would never end, and neither can be read a second time.
            if path.is_char_device() or path.is_fifo():
                raise SettingsError(
                    f"{path}: a device or a pipe, but a bare path means a capture file. Save the stream to a "
                    "file, or give the device's kind, as in esp32:///dev/ttyUSB0."
                )
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES[-1])
        self._decoder_type = None if head.startswith(generic.MAGIC) else self._recognise(head)
        self.format = self._decoder_type.format if self._decoder_type else generic.FORMAT

    def _recognise(self, head: bytes) -> type[Decoder]:
        if not head:
            raise WavefixError(f"{self.path}: the file is empty.")
        for size in _HEAD_BYTES:
            for decoder_type in DECODERS:
                if decoder_type.recognises(head[:size]):
                    return decoder_type
        known = ", ".join(sorted([decoder_type.format for decoder_type in DECODERS] + [generic.FORMAT]))
        raise WavefixError(f"{self.path}: not a CSI capture in a known format ({known}).")

    def __iter__(self) -> Iterator[Batch]:
        self.records, self.skipped = 0, Counter()
        with reading(self.path):
            yield from self._decoded(self._decoder_type()) if self._decoder_type else self._generic()

    def _generic(self) -> Iterator[Batch]:
        for batch in generic.read_generic(self.path, self.skipped):
            self.records += sum(map(len, batch))
            yield batch

    def _decoded(self, decoder: Decoder) -> Iterator[Batch]:
        self.skipped = decoder.skipped
        with self.path.open("rb") as file:
            chunk = file.read(SMALL_CHUNK_BYTES)  # for those who want only the start
            while chunk:
                following = file.read(self._most_chunk_bytes)
                batch = decoder.feed(chunk, final=not following)
                self.records = decoder.records
                if batch:
                    yield batch
                chunk = following
