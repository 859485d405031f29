"""Capture files of any format, gzipped or not, recognised by their content."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path

from firmware_bridge import fingerprint_table, foreign_files, generic, level_log
from firmware_bridge.devices.decoder import Decoder
from firmware_bridge.errors import SettingsError, WavefixError
from firmware_bridge.files import is_gzipped, open_decompressed, reading
from firmware_bridge.level_readings import LevelReadings
from firmware_bridge.packets import Batch, whole_instants
from firmware_bridge.registry import DEVICES
from firmware_bridge.screening import FAULT_REMEDIES, PacketScreen, describe_fault
from firmware_bridge.table import CsvFile

_CUT_GZIP = "gzip file cut short"
_HEAD_BYTES = (2**11, 2**18)  # the longer look is for a file that starts with damage or a long boot log
SMALL_CHUNK_BYTES, _LARGE_CHUNK_BYTES = 2**17, 2**19  # large ones decode faster, and cost some 10 MiB more
_log = logging.getLogger(__name__)


class Capture:
    """A capture file. Iterating over it decodes the file from its start, one `Batch` of packets at a time.

    `records`, `skipped` and `screen` describe the latest pass over the file.
    """

    def __init__(self, path: Path, most_chunk_bytes: int = _LARGE_CHUNK_BYTES, *, warns: bool = True) -> None:
        """warns: whether to log the senders whose packets were screened out, which may name passers-by."""
        self.path, self._most_chunk_bytes, self._warns = path, most_chunk_bytes, warns
        self.records = 0
        self.skipped: Counter[str] = Counter()
        self.screen = PacketScreen(self.skipped)
        self.why_no_level = ""  # as the decoder explains it
        self.notes: list[str] = []  # sentences on how a table was understood
        self._decoder_type: type[Decoder] | None = None
        self._read_levels: Callable[[], LevelReadings] | None = None
        with reading(path):
            # A device never ends, and neither a device nor a pipe can be read a second time.
            if path.is_char_device() or path.is_fifo():
                raise SettingsError(
                    f"{path}: a device or a pipe, but a bare path means a capture file. Save the stream to a "
                    "file, or give the device's kind, as in esp32:///dev/ttyUSB0."
                )
            head = self._read_head()
        self.format = generic.FORMAT if head.startswith(generic.MAGIC) else self._recognise(head)

    @property
    def is_table(self) -> bool:
        """Whether it is a level log or a fingerprint table."""
        return self._read_levels is not None

    @cached_property
    def separate_scans(self) -> bool:
        """Whether it holds scans in no order, as a fingerprint table does. No batch then ends within a scan."""
        if self.format != generic.FORMAT:
            return self.format == fingerprint_table.FORMAT
        with reading(self.path):
            return generic.holds_separate_scans(self.path)

    def _read_head(self) -> bytes:
        """A gzip's checksum comes last, so it is read through now, before damaged values can be used."""
        with open_decompressed(self.path, self._count_cut_gzip) as file:
            head = file.read(_HEAD_BYTES[-1])
            if is_gzipped(self.path):
                while file.read(SMALL_CHUNK_BYTES):
                    pass
        return head

    def _count_cut_gzip(self) -> None:
        """A logger that is killed leaves its gzip unfinished. The records up to there are kept."""
        self.skipped[_CUT_GZIP] += 1

    def _recognise(self, head: bytes) -> str:
        """Choose the reader, and name the format. Devices come first, since an ESP32's log is CSV too."""
        if container := foreign_files.describe_container(head):
            raise WavefixError(f"{self.path}: this is {container}")
        for size in _HEAD_BYTES:
            for device in DEVICES:
                if device.decoder.recognises(head[:size]):
                    self._decoder_type = device.decoder
                    return device.decoder.format
        file = CsvFile(self.path, self._count_cut_gzip)
        if header := level_log.find_log_header(file):
            self._read_levels = partial(level_log.read_level_log, file, header)
            return level_log.FORMAT
        if header := fingerprint_table.find_fingerprint_header(file):
            self._read_levels = partial(fingerprint_table.read_scans, file, header)
            return fingerprint_table.FORMAT
        if self.skipped[_CUT_GZIP]:
            raise WavefixError(f"{self.path}: the gzip file is cut short, and what is left holds no packet.")
        if not head:
            raise WavefixError(f"{self.path}: the file is empty.")
        known = ", ".join(sorted([device.decoder.format for device in DEVICES] + [generic.FORMAT]))
        advice = foreign_files.describe_unrecognised(head)
        raise WavefixError(
            f"{self.path}: not a CSI capture in a known format ({known}), "
            f"nor a level log or a fingerprint table with levels such as -67 (see docs/levels.md). {advice}"
        )

    def __iter__(self) -> Iterator[Batch]:
        decoder = self._decoder_type() if self._decoder_type else None
        self.records, self.skipped = 0, decoder.skipped if decoder else Counter()
        self.screen = screen = PacketScreen(self.skipped)
        with reading(self.path):
            yield from screen.passing_in_file(self._batches(decoder))
        if self._warns:
            for note in self.fault_notes():
                _warn_once(f"{self.path}: {note}")

    def fault_notes(self) -> list[str]:
        """For each reason why the screen left packets out: whose they were, and what to do."""
        return [
            f"{describe_fault(reason, counts)} {FAULT_REMEDIES[reason]}"
            for reason, counts in self.screen.senders_by_fault().items()
        ]

    def _batches(self, decoder: Decoder | None) -> Iterator[Batch]:
        if decoder:
            return self._decoded(decoder)
        if self.format == generic.FORMAT:
            return whole_instants(self._generic()) if self.separate_scans else self._generic()
        levels = self._levels
        self.records, self.notes = levels.rows, list(levels.notes)
        self.skipped.update(levels.skipped)
        return iter(levels)

    @cached_property
    def _levels(self) -> LevelReadings:
        """A table is parsed once and kept, since its readings are small and must be sorted."""
        assert self._read_levels
        levels = self._read_levels()
        levels.skipped.update(self.skipped)  # the end of a gzip that is cut short
        self.skipped.clear()
        return levels

    def _generic(self) -> Iterator[Batch]:
        for batch in generic.read_generic(self.path, self.skipped):
            self.records += sum(map(len, batch))
            yield batch

    def _decoded(self, decoder: Decoder) -> Iterator[Batch]:
        with open_decompressed(self.path, self._count_cut_gzip) as file:
            chunk = file.read(SMALL_CHUNK_BYTES)  # small, for callers that want only the first packets
            while chunk:
                following = file.read(self._most_chunk_bytes)
                batch = decoder.feed(chunk, final=not following)
                self.records, self.why_no_level = decoder.records, decoder.why_no_level
                if batch:
                    yield batch
                chunk = following


@lru_cache(1024)
def _warn_once(message: str) -> None:
    """Log each message once, although training and evaluation read a file several times."""
    _log.warning("%s", message)
