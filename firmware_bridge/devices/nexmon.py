"""Broadcom chips under Nexmon CSI.

The firmware sends one UDP datagram for each core (receive chain) and spatial stream of a frame. Each holds
the whole FFT of the channel that the chip listens on, even where the frame filled only a part of it.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.clock import SteadyClock
from firmware_bridge.devices import pcap, tones
from firmware_bridge.devices.decoder import DecodedCsi, Decoder, mac_addresses, rows_by_kind, to_batch
from firmware_bridge.devices.framing import Records
from firmware_bridge.devices.tones import BLOCK_BINS, Phy
from firmware_bridge.packets import Batch, Layout

HEADER = np.dtype(
    [
        ("magic", "<u2"),
        ("rssi_dbm", "i1"),  # older firmware continues the magic here
        ("frame_control", "u1"),
        ("sender", "u1", 6),
        ("sequence", "<u2"),
        ("chain", "u1", 2),  # core and stream, in either byte
        ("chanspec", "<u2"),
        ("chip", "<u2"),
    ]
)
_MAGIC = 0x1111
_OLD_HEADER = (
    "This Nexmon firmware sends the old header, which has no field for the level (RSSI). The current "
    "seemoo-lab/nexmon_csi has one, and so has nexmonster's build for Raspberry Pi kernel 5.10."
)
# By chip id: the (exponent, magnitude) bits of its packed floats, or None for pairs of int16.
_FLOAT_BITS = {
    **dict.fromkeys((0x0001, 0x0065, 0xA6DC), None),  # 4339, 43455c0
    **dict.fromkeys((0x0003, 0xDEAD), (5, 8)),  # 4358
    **dict.fromkeys((0x006A, 0xE834), (6, 11)),  # 4366c0
}
_BLOCKS_BY_WIDTH_CODE = np.array([0, 0, 1, 2, 4, 0, 0, 0])
# Every kind of frame fills these bins of each block that it occupies, and no status word lands on them.
_BLOCK_TONES = np.array(tones.subcarriers(Phy.LEGACY, 20))
# A block holds signal if it is about as strong as the strongest, or weaker but smooth from bin to bin: a
# faded channel is, and noise is not. In real captures signal measures about 0.95 and noise up to 0.45.
_CERTAIN_POWER_RATIO, _FAINTEST_POWER_RATIO, _LEAST_SMOOTHNESS = 10**-0.6, 10**-2.5, 0.6
_FRAMES_TO_TRUST_A_SETTING = 4


class NexmonDecoder(Decoder):
    """`records` counts datagrams; those of one frame make one packet."""

    format = "nexmon"

    def __init__(self) -> None:
        super().__init__()
        self._reader = pcap.UdpReader(self.skipped)
        self._clock = SteadyClock(wraps=False)
        self._open_frame: list[bytes] = []
        self._open_frame_time_us = np.empty(0, np.int64)
        self._slots_seen: set[int] = set()
        self._cores = 0  # bit mask
        self._frames_with_fewer_cores = 0

    @staticmethod
    def recognises(head: bytes) -> bool:
        return pcap.byte_order(head) is not None

    @property
    def has_open_frame(self) -> bool:
        return bool(self._open_frame)

    def feed(self, data: bytes, *, final: bool = False) -> Batch:
        return self.feed_datagrams(*self._reader.feed(data, final=final), final=final)

    def feed_datagrams(self, datagrams: Records, time_us: NDArray[np.int64], *, final: bool) -> Batch:
        """Decode UDP payloads. The last frame waits for the rest of its datagrams, unless `final`."""
        usable = self._are_usable(datagrams)
        self.records += int(usable.sum())
        datagrams = datagrams[usable].behind(self._open_frame)
        time_us = np.concatenate([self._open_frame_time_us, time_us[usable]])
        headers = datagrams.headers(HEADER)
        chain = headers["chain"][:, 0] | headers["chain"][:, 1]
        slots = (chain & 7) << 3 | chain >> 3 & 7  # core, then stream
        firsts = _frame_starts(headers, slots)
        self._slots_seen.update(np.flatnonzero(np.bincount(slots)).tolist())
        one_per_frame = len(self._slots_seen) == 1 and self.records >= _FRAMES_TO_TRUST_A_SETTING
        closed = len(datagrams) if final or one_per_frame or not len(firsts) else int(firsts[-1])
        self._open_frame, self._open_frame_time_us = datagrams[closed:].to_list(), time_us[closed:]
        firsts = firsts[firsts < closed]
        if not len(firsts):
            return []
        counts = np.diff(firsts, append=closed)
        cores = np.bitwise_or.reduceat(1 << (slots[:closed] >> 3).astype(np.int64), firsts)
        streams = np.bitwise_or.reduceat(1 << (slots[:closed] & 7).astype(np.int64), firsts)
        time_s = self._clock.seconds(time_us[firsts])
        leaders = headers[firsts]
        senders = mac_addresses(leaders["sender"])
        rssi_dbm = np.where(leaders["rssi_dbm"] < 0, leaders["rssi_dbm"], np.nan)
        if (leaders["rssi_dbm"] == _MAGIC & 0xFF).any():
            self.why_no_level = _OLD_HEADER
        all_cores = self._have_all_cores(cores)
        parts: list[DecodedCsi] = []
        for frames in rows_by_kind(all_cores, counts, cores, streams, leaders["chanspec"], leaders["chip"]):
            first = frames[0]
            rx, tx = int(cores[first]).bit_count(), int(streams[first]).bit_count()
            if counts[first] != rx * tx or not all_cores[first]:
                self.skipped["frame with a datagram missing"] += len(frames)
                continue
            rows = firsts[frames, None] + np.arange(rx * tx)
            rows = np.take_along_axis(rows, slots[rows].argsort(axis=1), axis=1)
            chanspec = int(leaders["chanspec"][first])
            blocks = _read_blocks(datagrams[rows.ravel()], chanspec, int(leaders["chip"][first]))
            blocks = blocks.reshape(len(frames), rx, tx, *blocks.shape[1:])
            parts.extend(_occupied_parts(blocks, frames, tones.channel_hz(chanspec & 0xFF)))
        return to_batch(parts, time_s, senders, rssi_dbm)

    def _are_usable(self, datagrams: Records) -> NDArray[np.bool_]:
        headers = datagrams.headers(HEADER)
        blocks = _BLOCKS_BY_WIDTH_CODE[headers["chanspec"] >> 11 & 7]
        spare_bytes = datagrams.sizes - HEADER.itemsize - 4 * BLOCK_BINS * blocks
        return self.passing(
            {
                "not a Nexmon datagram": (headers["magic"] == _MAGIC) & (datagrams.sizes >= HEADER.itemsize),
                "unknown chip or firmware": (headers["chip"][:, None] == list(_FLOAT_BITS)).any(axis=1),
                "length does not match the channel": (blocks > 0) & (spare_bytes >= 0) & (spare_bytes <= 4),
            }
        )

    def _have_all_cores(self, cores: NDArray[np.int64]) -> NDArray[np.bool_]:
        """[frame]: whether no core is missing. Fewer cores mean a lost datagram, unless that lasts several frames."""
        complete = np.ones(len(cores), bool)
        if self._frames_with_fewer_cores == 0 and (cores == self._cores).all():
            return complete
        for frame, mask in enumerate(cores.tolist()):
            fewer = mask != self._cores and mask | self._cores == self._cores
            self._frames_with_fewer_cores = self._frames_with_fewer_cores + 1 if fewer else 0
            if 0 < self._frames_with_fewer_cores < _FRAMES_TO_TRUST_A_SETTING:
                complete[frame] = False
            else:
                self._cores, self._frames_with_fewer_cores = mask, 0
        return complete


def _frame_starts(headers: NDArray[Any], slots: NDArray[np.uint8]) -> NDArray[np.intp]:
    """Some firmware never fills in the sequence number, so a repeated core and stream also starts a frame."""
    if (slots == slots[:1]).all():
        return np.arange(len(slots))
    changed = np.ones(len(slots), bool)
    changed[1:] = (headers["sender"][1:] != headers["sender"][:-1]).any(axis=1)
    for field in ("sequence", "chanspec", "chip"):
        changed[1:] |= headers[field][1:] != headers[field][:-1]
    starts, seen = [], 0
    for row, (slot, is_new) in enumerate(zip(slots.tolist(), changed.tolist(), strict=True)):
        if is_new or seen >> slot & 1:
            starts.append(row)
            seen = 0
        seen |= 1 << slot
    return np.array(starts)


@cache
def _block_bins(blocks: int) -> NDArray[np.int64]:
    """[block, tone]: signed bins from the centre of a channel that is this many blocks wide."""
    return (np.arange(blocks)[:, None] * 2 + 1 - blocks) * (BLOCK_BINS // 2) + _BLOCK_TONES


def _read_blocks(datagrams: Records, chanspec: int, chip: int) -> NDArray[np.complex64]:
    """[datagram, block, tone], ascending."""
    bins = _block_bins(int(_BLOCKS_BY_WIDTH_CODE[chanspec >> 11 & 7]))
    words = datagrams.after(HEADER.itemsize).leading(4 * BLOCK_BINS * len(bins)).view("<i4")
    words = words.take(bins % words.shape[1], axis=1)  # the FFT's order has the negative bins last
    float_bits = _FLOAT_BITS[chip]
    if float_bits is None:
        return words.view("<i2").astype(np.float32).view(np.complex64)
    exponent_bits, magnitude_bits = float_bits
    exponent = words << (32 - exponent_bits) >> (32 - exponent_bits)
    scale = ((exponent + 127) << 23).view(np.float32)  # 2 ** exponent, as IEEE 754 writes it
    magnitudes = np.arange(2**magnitude_bits, dtype=np.float32)
    signed = np.concatenate([magnitudes, -magnitudes])
    csi = np.empty(words.shape, np.complex64)
    csi.imag = signed.take(words >> exponent_bits & len(signed) - 1) * scale
    csi.real = signed.take(words >> (exponent_bits + magnitude_bits + 1) & len(signed) - 1) * scale
    return csi


def _filled_blocks(csi: NDArray[np.complex64]) -> NDArray[np.bool_]:
    """[frame, rx, tx, block, tone] to [frame, block]."""
    parts = csi.view(np.float32)
    power = np.einsum("frtbk,frtbk->fb", parts, parts)
    strongest = power.max(axis=1, keepdims=True)
    filled = power >= _CERTAIN_POWER_RATIO * strongest
    frame, block = np.nonzero(~filled & (power >= _FAINTEST_POWER_RATIO * strongest))
    doubtful = csi[frame, :, :, block]
    smooth_power = np.abs(np.einsum("drtk,drtk->drt", doubtful[..., 1:], doubtful[..., :-1].conj()))
    filled[frame, block] = smooth_power.sum(axis=(1, 2)) > _LEAST_SMOOTHNESS * power[frame, block]
    return filled


def _occupied_parts(
    csi: NDArray[np.complex64], rows: NDArray[np.intp], carrier_hz: float | None
) -> Iterator[DecodedCsi]:
    """Group [frame, rx, tx, block, tone] by the 20, 40 or 80 MHz channel that each frame was sent on."""
    _, rx, tx, blocks, _ = csi.shape
    filled = _filled_blocks(csi) if blocks > 1 else np.ones((len(csi), 1), bool)
    lowest, highest = filled.argmax(axis=1), blocks - 1 - filled[:, ::-1].argmax(axis=1)
    widths = np.array([1, 2, 4, 4])[lowest ^ highest]  # channels are aligned to their own width
    lowest -= lowest % widths
    for frames in rows_by_kind(lowest, widths):
        width = int(widths[frames[0]])
        first = int(lowest[frames[0]])
        layout, usable, derotation = _part_layout(rx, tx, blocks, first, width)
        part = csi[frames, :, :, first : first + width].reshape(len(frames), rx, tx, -1)
        if tx > 1:
            part = part.take(usable, axis=-1)
        if width > 1:
            part *= derotation
        yield DecodedCsi(rows[frames], layout, part, carrier_hz)


@cache
def _part_layout(
    rx: int, tx: int, blocks: int, lowest: int, width: int
) -> tuple[Layout, NDArray[np.intp], NDArray[np.complex64]]:
    """For `width` blocks from `lowest` on: their layout, which of their tones it has, and the derotation."""
    bins, own_bins = _block_bins(blocks)[lowest : lowest + width].ravel(), _block_bins(width).ravel()
    # VHT sends the same pilots on every stream, so they cannot tell the streams apart.
    usable = np.flatnonzero(~np.isin(own_bins, tones.pilots(Phy.HT, 20 * width) if tx > 1 else ()))
    derotation = tones.derotation(tuple(own_bins[usable].tolist()), 20 * width)
    return Layout(rx, tx, tuple(bins[usable].tolist())), usable, derotation
