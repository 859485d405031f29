"""An ESP32 on a pseudo-terminal, and reading what doctor finds."""

import os
import termios
import threading
import tty
from contextlib import contextmanager, suppress
from itertools import count

import numpy as np

from tests.firmware_bridge.samples import esp32_line
from wavefix.doctor.checkup import check_all

SENDERS = [f"24:0a:c4:00:00:0{number}" for number in (1, 2, 3)]
_BAUDS = {
    getattr(termios, name): int(name[1:]) for name in dir(termios) if name[0] == "B" and name[1:].isdigit()
}


def csi_lines(packet):
    return esp32_line(packet, sender=SENDERS[packet % 3])


def through_uart(data, sent_baud, read_baud):
    """What a receiver makes of the wire: it waits for a falling edge, and samples the middle of each bit."""
    bits = np.unpackbits(np.frombuffer(data, np.uint8)[:, None], axis=1, bitorder="little")
    wire = np.pad(np.pad(bits, ((0, 0), (1, 0))), ((0, 0), (0, 1)), constant_values=1).ravel()
    step, free_at, received = sent_baud / read_baud, 0, []
    for edge in np.flatnonzero(np.diff(wire, prepend=1, append=1) < 0):
        if edge >= free_at:
            sampled = wire[np.minimum((edge + step * (np.arange(8) + 1.5)).astype(int), len(wire) - 1)]
            received.append(np.packbits(sampled, bitorder="little")[0])
            free_at = edge + 9.5 * step
    return bytes(received)


@contextmanager
def esp32(path, prints=csi_lines, baud=921_600):
    """Prints 50 times a second at its own rate, whichever the port is set to. Gives the source."""
    board, port = os.openpty()
    tty.setraw(port)
    os.set_blocking(board, False)
    path.symlink_to(os.ttyname(port))
    unplugged = threading.Event()

    def run():
        for packet in count():
            if unplugged.wait(0.02):
                return
            with suppress(BlockingIOError):
                os.write(board, through_uart(prints(packet), baud, _BAUDS[termios.tcgetattr(port)[4]]))

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield f"esp32://{path}"
    finally:
        unplugged.set()
        thread.join()
        os.close(board)
        os.close(port)


def examine(config=None, seconds=0.5, **flags):
    """All but the clock, which is this machine's own affair."""
    flags = dict.fromkeys(("source", "broker")) | flags
    return [finding for finding in check_all(config, flags, seconds) if finding.check != "clock"]


def said(findings, status):
    return [f"{each.message} {each.remedy or ''}" for each in findings if each.status == status]


def failure(findings):
    (text,) = said(findings, "failed")
    return text
