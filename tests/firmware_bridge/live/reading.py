"""Reading a live source in a test."""

import logging

from tests.commands import eventually
from tests.firmware_bridge.samples import FORMATS, PACKETS, by_layout, decode, stream


def receive(source, send, pieces, packets=PACKETS):
    """Send the pieces one by one, reading in between, then read until all the packets have come."""
    batches = []
    for piece in pieces:
        send(piece)
        batches.append(source.read(0.001))
    eventually(
        lambda: sum(len(group) for batch in batches for group in batch) >= packets,
        step=lambda: batches.append(source.read(0.02)),
    )
    return by_layout(batches)


def stays_silent(source):
    """Over several attempts to reopen the device."""
    return source.read(0.15) == [] and not source.finished


def from_file(name):
    return decode(FORMATS[name].decoder(), stream(name))


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


WITHOUT_TIME = ("csi", "sender", "rssi_dbm")
