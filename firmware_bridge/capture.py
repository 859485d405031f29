"""Capture files of any format, recognised by their content."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from firmware_bridge import generic
from firmware_bridge.devices.decoder import Decoder
from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.devices.intel5300 import Intel5300Decoder
from firmware_bridge.devices.nexmon import NexmonDecoder
from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import Batch

DECODERS: tuple[type[Decoder], ...] = (NexmonDecoder, Esp32Decoder, Intel5300Decoder)
_HEAD_BYTES = 2**16
_CHUNK_BYTES = 2**19


class Capture:
    """A capture file, read a batch at a time. `records` and `skipped` count the latest whole reading."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records = 0
        self.skipped: Counter[str] = Counter()
        try:
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
        except OSError as error:
            raise WavefixError(f"{path}: cannot be read: {error.strerror}.") from error
        self._decoder_type = None if head.startswith(generic.MAGIC) else self._recognise(head)
        self.format = self._decoder_type.format if self._decoder_type else generic.FORMAT

    def _recognise(self, head: bytes) -> type[Decoder]:
        if not head:
            raise WavefixError(f"{self.path}: the file is empty.")
        for decoder_type in DECODERS:
            if decoder_type.recognises(head):
                return decoder_type
        known = ", ".join([decoder_type.format for decoder_type in DECODERS] + [generic.FORMAT])
        raise WavefixError(f"{self.path}: not a CSI capture in a known format ({known}).")

    def __iter__(self) -> Iterator[Batch]:
        if self._decoder_type is None:
            self.records = 0
            for batch in generic.read_generic(self.path):
                self.records += len(batch[0])
                yield batch
            return
        decoder = self._decoder_type()
        with self.path.open("rb") as file:
            chunk = file.read(_CHUNK_BYTES)
            while chunk:
                following = file.read(_CHUNK_BYTES)
                if batch := decoder.feed(chunk, final=not following):
                    yield batch
                chunk = following
        self.records, self.skipped = decoder.records, decoder.skipped
