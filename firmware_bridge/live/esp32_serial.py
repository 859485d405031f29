"""An ESP32's live feed: its console, on a serial port."""

import errno
import fcntl
import os
import select
import termios
from contextlib import ExitStack, suppress
from urllib.parse import SplitResult

import serial

from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.urls import WHOLE_NUMBER, url_device_path, url_options
from firmware_bridge.packets import Batch

DEFAULT_BAUD = 921_600
_MAX_BYTES_PER_READ = 2**16
_REMEMBERED_BYTES = 2048


class Esp32Source(DeviceSource):
    def __init__(self, url: SplitResult) -> None:
        self.baud = int(url_options(url, {"baud": WHOLE_NUMBER}).get("baud", DEFAULT_BAUD))
        self.path = url_device_path(url)
        self.bytes_read, self.latest_bytes = 0, b""  # these tell a silent board from a garbled one
        super().__init__(f"esp32://{self.path}", Esp32Decoder())

    def _open(self, opened: ExitStack) -> None:
        try:
            # DTR and RTS stay asserted, as Linux opens them: clearing DTR first would reset the board.
            self._port = opened.enter_context(serial.Serial(self.path, self.baud, timeout=0, exclusive=True))
        except serial.SerialException as error:
            raise OSError(error.errno, os.strerror(error.errno) if error.errno else str(error)) from error
        except (ValueError, termios.error) as error:
            raise OSError(errno.EINVAL, f"The port cannot be set to {self.baud} baud") from error
        # The lock stops only programs that ask for it; this stops the rest, unless they run as root.
        fcntl.ioctl(self._port, termios.TIOCEXCL)
        opened.callback(self._share_port)

    def _share_port(self) -> None:
        with suppress(OSError):  # it may be unplugged
            fcntl.ioctl(self._port, termios.TIOCNXCL)

    def switch_baud(self, baud: int) -> bool:
        """Change the rate without reopening the port, which can restart the board. Returns whether that worked."""
        try:
            self._port.baudrate = baud
            self._port.reset_input_buffer()
        except (OSError, ValueError, termios.error):
            return False
        self.baud, self.bytes_read, self.latest_bytes = baud, 0, b""
        return True

    def _remedy(self, error: OSError) -> str:
        return {
            errno.EACCES: "Add the user to the port's group, usually dialout",
            errno.EAGAIN: "Close the other program that has the port open",
            errno.EBUSY: "Close the other program that has the port open",
            errno.EINVAL: "Give the firmware's rate with ?baud=",
        }.get(error.errno or 0, "Check that the board is plugged in at this path")

    def _receive(self, timeout_s: float) -> Batch:
        if not select.select([self._port], [], [], timeout_s)[0]:
            return []
        data = self._port.read(_MAX_BYTES_PER_READ)
        self.bytes_read += len(data)
        self.latest_bytes = (self.latest_bytes + data)[-_REMEMBERED_BYTES:]
        return self.decoder.feed(data)
