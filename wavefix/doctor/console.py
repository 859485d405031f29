"""Diagnosing an ESP32's serial port: silence, a wrong baud rate, other text, or an overloaded line."""

import re
import time

from firmware_bridge.devices.esp32 import COLOUR_CODE
from firmware_bridge.devices.esp32_lines import MARKER
from firmware_bridge.live.esp32_serial import Esp32Source
from wavefix.doctor.activity import SourceActivity
from wavefix.doctor.devices import serial_source
from wavefix.doctor.findings import Finding

_USUAL_BAUDS = (921_600, 115_200, 2_000_000, 460_800, 1_000_000, 1_500_000, 230_400, 3_000_000)
_TRIAL_S = 0.4
_FEWEST_BYTES = 32  # fewer are a glitch from plugging in
_TEXT_SHARE = 0.9
_BITS_PER_BYTE = 10  # with the start and stop bits
_FULL_SHARE = 0.9
_NOT_TEXT = re.compile(rb"[^\x20-\x7e\r\n\t\x1b]")
_REMEDY_FOR_SILENCE = (
    "Check that a sender is switched on, near, and on the receiver's channel. Then press the board's "
    "reset button while doctor runs: if it stays silent, it is the wrong port, or the board's other socket."
)
_REMEDIES = {  # by a part of what the board prints
    b"waiting for download": "The board is waiting to be flashed. Press its reset button, without holding BOOT.",
    b"Brownout": "The board keeps losing power. Use a shorter cable or a powered hub.",
    b"invalid header": "The board has no firmware. Flash esp-csi's csi_recv or csi_recv_router.",
    b"": "Flash firmware that prints CSI_DATA, such as esp-csi's csi_recv, and check that it has a sender. "
    "If it is still joining a network, give it longer with --seconds 15.",
}


def explain_console(port: Esp32Source, activity: SourceActivity) -> Finding | None:
    """Why a port gave no packet. None if it did give CSI lines, which were unusable."""
    if port.bytes_read < _FEWEST_BYTES:
        message = f"The device is silent: the port is open, but no data came in {activity.seconds:.0f} s."
        return Finding("packets", "failed", message, _REMEDY_FOR_SILENCE)
    if not _is_text(port.latest_bytes):
        return _wrong_baud(port)
    if MARKER in port.latest_bytes:
        return None
    lines = COLOUR_CODE.sub(b"", port.latest_bytes).decode("ascii", "replace").strip().splitlines()
    message = "The board prints text, so the baud rate is right, but no CSI lines."
    remedy = next(remedy for sign, remedy in _REMEDIES.items() if sign in port.latest_bytes)
    return Finding("packets", "failed", message, remedy, [f"It said: {line[:100]}" for line in lines[-3:]])


def check_load(port: Esp32Source, activity: SourceActivity) -> Finding | None:
    share = activity.rate_hz(port.bytes_read * _BITS_PER_BYTE) / port.baud
    # Native USB carries more than its nominal rate, and is then not full.
    if not _FULL_SHARE < share < 2 - _FULL_SHARE:
        return None
    return Finding(
        "packets",
        "warning",
        f"The serial line is full at {port.baud} baud, so the board has to drop packets.",
        "Have the senders send less often, or raise the baud rate in the firmware and in ?baud=.",
    )


def _is_text(data: bytes) -> bool:
    # Digits sent at a near rate can come out as letters, but then their commas and line ends are gone.
    has_words = len(re.findall(rb"[ ,\n]", data)) > len(data) / 50
    return has_words and len(_NOT_TEXT.findall(data)) <= (1 - _TEXT_SHARE) * len(data)


def _wrong_baud(port: Esp32Source) -> Finding:
    given = port.baud
    message = f"Wrong baud rate: at {given} baud the port gives garbled bytes."
    right = next((baud for baud in _USUAL_BAUDS if baud != given and _reads_at(port, baud)), None)
    if right is None:
        remedy = (
            "None of the usual rates gave text. Look up the firmware's console rate "
            "(CONFIG_ESP_CONSOLE_UART_BAUDRATE) and give it with ?baud=, and check that this is the ESP32's port."
        )
        return Finding("packets", "failed", message, remedy)
    remedy = f"The board speaks at {right} baud. Use the source '{serial_source(port.path)}?baud={right}'."
    return Finding("packets", "failed", message, remedy, data={"baud": right})


def _reads_at(port: Esp32Source, baud: int) -> bool:
    if not port.switch_baud(baud):
        return False
    deadline_s = time.monotonic() + _TRIAL_S
    while (left_s := deadline_s - time.monotonic()) > 0:
        if port.read(left_s):
            return True
    return port.bytes_read >= _FEWEST_BYTES and _is_text(port.latest_bytes)
