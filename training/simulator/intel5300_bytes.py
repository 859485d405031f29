"""Packets as an Intel 5300 would log them, with the frame records that name their senders."""

import numpy as np

from firmware_bridge.devices import intel5300
from firmware_bridge.packets import Packets

_RMS_VALUE = 30  # about where the card's gain control holds the 8-bit values
_RSSI_READING = 40  # and its RSSI; the rest of the level is in the gain
_NOISE_UNKNOWN = -127
_DATA_FRAME, _BROADCAST = b"\x08\x00\x00\x00", b"\xff" * 6


def intel5300_bytes(packets: Packets, rng: np.random.Generator) -> bytes:
    count, rx, tx, tones = packets.csi.shape
    wide = packets.layout.subcarriers == intel5300.SUBCARRIERS_40_MHZ
    csi = packets.csi * _RMS_VALUE
    if wide:
        csi[..., tones // 2 :] *= 1j
    # The card stores its antennas in an order of its own, which changes from packet to packet.
    physical = rng.permuted(np.tile(np.arange(rx), (count, 1)), axis=1)
    stored = csi[np.arange(count)[:, None], physical]
    values = np.clip(np.rint(np.stack([stored.real, stored.imag], axis=-1)), -128, 127).astype(np.int8)
    size = intel5300.matrix_bytes(rx * tx)
    bits = np.zeros((count, 8 * size), np.uint8)
    bits[:, intel5300.value_bit_offsets(rx, tx)[..., None] + np.arange(8)] = np.unpackbits(
        values.view(np.uint8)[..., None], axis=-1, bitorder="little"
    )
    headers = np.zeros(count, intel5300.HEADER)
    headers["length"], headers["code"] = intel5300.HEADER.itemsize - 2 + size, intel5300.CSI_CODE
    headers["time_us"] = np.rint(packets.time_s * 1e6).astype(np.int64) % 2**32
    headers["counter"] = np.arange(count) % 2**16
    headers["rx"], headers["tx"], headers["matrix_bytes"] = rx, tx, size
    each_dbm = np.rint(packets.rssi_dbm - 10 * np.log10(rx))
    gain_db = np.maximum(_RSSI_READING - intel5300.RSSI_OFFSET_DB - each_dbm, 0)
    headers["agc_db"] = gain_db
    headers["rssi"][:, :rx] = (each_dbm + intel5300.RSSI_OFFSET_DB + gain_db)[:, None]
    headers["noise_dbm"] = _NOISE_UNKNOWN
    headers["antenna_order"] = (physical << 2 * np.arange(rx)).sum(axis=1)
    headers["rate"] = intel5300.RATE_HT | intel5300.RATE_40_MHZ * wide | 8 * (tx - 1)
    matrices = np.packbits(bits, axis=1, bitorder="little")
    return b"".join(
        _frame_record(sender) + header.tobytes() + matrix.tobytes()
        for sender, header, matrix in zip(packets.sender.tolist(), headers, matrices, strict=True)
    )


def _frame_record(sender: str) -> bytes:
    address = bytes.fromhex(sender.replace(":", ""))
    body = bytes([intel5300.FRAME_CODE]) + _DATA_FRAME + _BROADCAST + address + address + bytes(2)
    return len(body).to_bytes(2, "big") + body
