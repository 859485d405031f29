"""UDP payloads from a pcap or pcapng stream. Unlike the usual readers, this one carries on after damage."""

import re
import struct
from collections import Counter
from functools import partial

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices.framing import Framer, Framing, Records, header_type

MAX_RECORD_BYTES = 2**19  # twice tcpdump's snapshot length
_PCAP_HEADER_BYTES = 24
_PCAP_TICKS_PER_US = {0xA1B2C3D4: 1, 0xA1B23C4D: 1000}
_SECTION_BLOCK, _INTERFACE_BLOCK, _PACKET_BLOCK = 0x0A0D0D0A, 1, 6
_BYTE_ORDER_MARK = 0x1A2B3C4D
_RESOLUTION_OPTION = 9
_MAX_INTERFACES = 256
# Ethernet, Linux cooked, Linux cooked v2, Ethernet with a VLAN tag, BSD loopback, bare IP.
_LINK_HEADER_BYTES = (14, 16, 20, 18, 4, 0)
_IP_UDP = header_type(28, version=(0, "u1"), protocol=(9, "u1"), udp_bytes=(24, ">u2"))
_UDP_HEADER_BYTES = 8
_UDP_SIGNATURE = rb".{0,20}?\x45.{8}\x11"


def byte_order(head: bytes) -> str | None:
    """The `struct` prefix for a capture that starts with these bytes; None if it is neither format."""
    for order in "<>":
        magic, _, mark = struct.unpack_from(order + "3I", head[:12].ljust(12))
        if magic in _PCAP_TICKS_PER_US or (magic, mark) == (_SECTION_BLOCK, _BYTE_ORDER_MARK):
            return order
    return None


def _words(records: Records, order: str, count: int) -> NDArray[np.int64]:
    """[count, record]: the leading 32-bit words."""
    return records.leading(4 * count).view(order + "u4").T.astype(np.int64)


def _is_sound_packet(order: str, ticks_per_us: int, records: Records) -> NDArray[np.bool_]:
    _, fraction, stored, original = _words(records, order, 4)
    return (stored > 0) & (stored <= original) & (original < 2**24) & (fraction <= 10**6 * ticks_per_us)


def _is_sound_block(order: str, blocks: Records) -> NDArray[np.bool_]:
    inside = np.clip(blocks.sizes - 4, 0, len(blocks.data) - blocks.starts)
    return (blocks.sizes >= 12) & (_words(blocks.after(inside), order, 1)[0] == blocks.sizes)


class UdpReader:
    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._head = b""
        self._framer: Framer | None = None
        self._order = "<"
        self._pcap_ticks_per_us: int | None = None  # None in pcapng
        self._interface_ticks_per_us: list[float] = []

    def feed(self, data: bytes, *, final: bool) -> tuple[Records, NDArray[np.int64]]:
        """The payloads that are complete, and their [payload] Unix times in microseconds."""
        if self._framer is None:
            self._head += data
            if len(self._head) < _PCAP_HEADER_BYTES:
                return Records.of([]), np.empty(0, np.int64)
            data, self._head = self._head, b""
            self._framer = Framer(self._choose_framing(data), self._skipped)
            data = data[_PCAP_HEADER_BYTES:] if self._pcap_ticks_per_us else data
        records = self._framer.split(data, final=final)
        if self._pcap_ticks_per_us:
            seconds, fraction = _words(records, self._order, 2)
            return self._payloads(records.after(16), seconds * 10**6 + fraction // self._pcap_ticks_per_us)
        return self._payloads(*self._open_blocks(records))

    def _choose_framing(self, head: bytes) -> Framing:
        order = self._order = byte_order(head) or "<"
        magic = struct.unpack_from(order + "I", head)[0]
        two_equal_lengths = rb"(..\0\0)\1" if order == "<" else rb"(\0\0..)\1"
        if magic == _SECTION_BLOCK:
            start = re.escape(struct.pack(order + "I", _PACKET_BLOCK)) + rb".{16}"
            signature = re.compile(start + two_equal_lengths + _UDP_SIGNATURE, re.DOTALL)
            length = struct.Struct(order + "4xI")
            return Framing(
                length, 0, MAX_RECORD_BYTES, signature, partial(_is_sound_block, order), checks_its_end=True
            )
        self._pcap_ticks_per_us = _PCAP_TICKS_PER_US.get(magic, 1)
        signature = re.compile(rb".{8}(?!\0{4})" + two_equal_lengths + _UDP_SIGNATURE, re.DOTALL)
        is_sound = partial(_is_sound_packet, order, self._pcap_ticks_per_us)
        return Framing(struct.Struct(order + "8xI"), 16, MAX_RECORD_BYTES, signature, is_sound)

    def _open_blocks(self, blocks: Records) -> tuple[Records, NDArray[np.int64]]:
        kind, _, interface, high, low, stored = _words(blocks, self._order, 6)
        ticks_per_us = np.ones(len(blocks))
        changes = np.flatnonzero((kind == _SECTION_BLOCK) | (kind == _INTERFACE_BLOCK)).tolist()
        for start, stop in zip([0, *changes], [*changes, len(blocks)], strict=True):
            known = np.array([*self._interface_ticks_per_us, 1.0])
            ticks_per_us[start:stop] = known[np.minimum(interface[start:stop], len(known) - 1)]
            if stop == len(blocks):
                break
            if kind[stop] == _SECTION_BLOCK:
                self._interface_ticks_per_us.clear()
            elif len(self._interface_ticks_per_us) < _MAX_INTERFACES:
                at = blocks.starts[stop]
                options = blocks.data[at + 16 : at + blocks.sizes[stop] - 4]
                self._interface_ticks_per_us.append(self._ticks_per_us(options))
        time_us = np.minimum((high * 2.0**32 + low) / ticks_per_us, 2.0**62).round().astype(np.int64)
        packets = Records(blocks.data, blocks.starts + 28, np.minimum(stored, blocks.sizes - 32))
        return packets[kind == _PACKET_BLOCK], time_us[kind == _PACKET_BLOCK]

    def _ticks_per_us(self, options: bytes) -> float:
        at = 0
        while at + 5 <= len(options):
            code, size, value = struct.unpack_from(self._order + "HHB", options, at)
            if code == _RESOLUTION_OPTION:
                return (2.0 if value & 0x80 else 10.0) ** (value & 0x7F) / 1e6
            at += 4 + (size + 3) // 4 * 4
        return 1.0

    def _payloads(self, packets: Records, time_us: NDArray[np.int64]) -> tuple[Records, NDArray[np.int64]]:
        """The UDP payloads and their times. The IP header is found by its content, so the link type is not needed."""
        starts, sizes = packets.starts.copy(), np.full(len(packets), -1)
        left = np.arange(len(packets))
        for link_bytes in _LINK_HEADER_BYTES:
            datagrams = packets[left].after(link_bytes)
            headers, payloads = datagrams.headers(_IP_UDP), datagrams.after(_IP_UDP.itemsize)
            is_udp = (headers["version"] == 0x45) & (headers["protocol"] == 17) & (payloads.sizes >= 0)
            starts[left] = payloads.starts
            claimed = np.maximum(headers["udp_bytes"].astype(np.int64) - _UDP_HEADER_BYTES, 0)
            sizes[left[is_udp]] = np.minimum(payloads.sizes, claimed)[is_udp]
            left = left[~is_udp]
            if not len(left):
                break
        else:
            self._skipped["not a UDP packet"] += len(left)
        return Records(packets.data, starts, sizes)[sizes >= 0], time_us[sizes >= 0]
