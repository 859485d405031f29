"""Naming the sender of a packet."""

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.devices.framing import Records
from firmware_bridge.packets import UNNAMED_SENDER

_TRANSMITTER_OFFSET, _ADDRESS_BYTES = 10, 6


def mac_addresses(octets: NDArray[np.uint8]) -> NDArray[np.str_]:
    """[record, 6] to [record] text."""
    text = (octets.tobytes().hex(":") + ":").encode("utf-32-le")
    return np.frombuffer(text, "<U18", len(octets)).astype("U17")


def transmitters(frames: Records) -> NDArray[np.str_]:
    """[record]: who sent each 802.11 frame. An acknowledgement is too short to say."""
    addresses = frames.after(_TRANSMITTER_OFFSET)
    senders = mac_addresses(addresses.leading(_ADDRESS_BYTES))
    senders[addresses.sizes < _ADDRESS_BYTES] = UNNAMED_SENDER
    return senders
