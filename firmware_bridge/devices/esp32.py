"""Espressif's chips, which print one line of text for each frame."""

import re
from collections import defaultdict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import esp32_fields
from firmware_bridge.devices.decoder import DecodedCsi, Decoder, UnusableRecordError, to_batch
from firmware_bridge.devices.esp32_columns import HEADER_TELLTALE, Columns, read_header
from firmware_bridge.devices.esp32_lines import MARKER, TORN, CsiLine, RadioSetting, parse_line, parse_values
from firmware_bridge.packets import Batch

MAX_LINE_BYTES = 8192
_MEANINGLESS = b"\"'\0"  # quotes, and the zero bytes of a serial break or of UTF-16
_TELLTALE = re.compile(rb"CSI_DATA[,;|\t\r\n\x1b]|local_timestamp[,;|\t]")  # in a line, or in the header
_HEADER_END = re.compile(HEADER_TELLTALE + rb".*")
COLOUR_CODE = re.compile(rb"\x1b\[[0-9;]*[mK]")


class Esp32Decoder(Decoder):
    format = "esp32"

    def __init__(self) -> None:
        super().__init__()
        self._pending = b""
        self._header: Columns | None = None  # the latest
        self._clock = SteadyClock()

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(_TELLTALE.search(head.translate(None, _MEANINGLESS)))

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        lines = self._read_lines(self._whole_lines(data, final))
        if not lines:
            return []
        parts = self._channels(lines)
        kept = sorted(row for part in parts for row in part.rows.tolist())
        self.records += len(kept)
        time_s = np.empty(len(lines))
        time_s[kept] = self._clock.seconds(np.array([lines[row].time_us for row in kept]))
        senders = np.array([line.sender for line in lines])
        return to_batch(parts, time_s, senders, np.array([line.rssi_dbm for line in lines]))

    def _whole_lines(self, data: bytes, final: bool) -> bytes:
        """The text that is complete. A marker ends the line before it, unless that line is a header."""
        text = self._pending + data.translate(None, _MEANINGLESS).replace(b"\r", b"\n")
        end = text.rfind(b"\n") + 1
        if HEADER_TELLTALE not in text[end:]:
            end = max(end, text.rfind(MARKER))
        end = len(text) if final else max(end, len(text) - MAX_LINE_BYTES)
        self._pending = text[end:]
        return COLOUR_CODE.sub(b"", text[:end])

    def _read_lines(self, text: bytes) -> list[CsiLine]:
        """Parse the text's CSI lines. Each header applies to the lines below it, since logs may have been joined."""
        lines, start = [], 0
        for found in _HEADER_END.finditer(text):
            header_start = text.rfind(b"\n", 0, found.start()) + 1
            lines += self._read_records(text[start:header_start])
            self._header = read_header(text[header_start : found.end()][:MAX_LINE_BYTES])
            start = header_start
        return lines + self._read_records(text[start:])

    def _read_records(self, text: bytes) -> list[CsiLine]:
        """Boot text and log lines are passed over uncounted: they never were records."""
        lines = []
        # Splitting at the marker also saves a line whose predecessor lost its end.
        for piece in text.split(MARKER)[1:]:
            rest = piece[:MAX_LINE_BYTES].partition(b"\n")[0]
            if not re.search(rb"\d", rest):  # ESP32-CSI-Tool's header line has the marker too
                continue
            try:
                lines.append(parse_line(rest, self._header))
            except UnusableRecordError as reason:
                self.skipped[str(reason)] += 1
        return lines

    def _channels(self, lines: list[CsiLine]) -> list[DecodedCsi]:
        values, bounds, clean = parse_values([line.values for line in lines])
        kinds: dict[tuple[RadioSetting, int], list[int]] = defaultdict(list)
        for row, (line, count) in enumerate(zip(lines, np.diff(bounds).tolist(), strict=True)):
            if not clean[row] or count not in line.value_counts:
                self.skipped[TORN] += 1
            elif esp32_fields.is_known_count(count, line.setting):
                kinds[line.setting, count].append(row)
            else:
                self.skipped["unknown number of values"] += 1
        parts: list[DecodedCsi] = []
        for (setting, count), listed in kinds.items():
            rows = np.array(listed)
            parts += esp32_fields.read_lines(sliding_window_view(values, count)[bounds[rows]], rows, setting)
        if left_out := sum(map(len, kinds.values())) - sum(len(part.rows) for part in parts):
            self.skipped[esp32_fields.SCALED_BYTES] += left_out
        return parts
