"""An ESP32's live feed: its console, on a serial port."""

import errno
import os
import select
import termios
from contextlib import ExitStack

import serial

from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.packets import Batch

DEFAULT_BAUD = 921_600
_MAX_BYTES_PER_READ = 2**16


class Esp32Source(DeviceSource):
    def __init__(self, path: str, baud: int) -> None:
        self._path, self._baud = path, baud
        super().__init__(f"esp32://{path}", Esp32Decoder())

    def _open(self, opened: ExitStack) -> None:
        try:
            # DTR and RTS stay asserted, as Linux opens them: clearing DTR first would reset the board.
            self._port = opened.enter_context(
                serial.Serial(self._path, self._baud, timeout=0, exclusive=True)
            )
        except serial.SerialException as error:
            raise OSError(error.errno, os.strerror(error.errno) if error.errno else str(error)) from error
        except (ValueError, termios.error) as error:
            raise OSError(errno.EINVAL, f"The port cannot be set to {self._baud} baud") from error

    def _remedy(self, error: OSError) -> str:
        return {
            errno.EACCES: "Add the user to the port's group, usually dialout",
            errno.EAGAIN: "Close the other program that has the port open",
            errno.EINVAL: "Give the firmware's rate with ?baud=",
        }.get(error.errno or 0, "Check that the board is plugged in at this path")

    def _receive(self, timeout_s: float) -> Batch:
        if not select.select([self._port], [], [], timeout_s)[0]:
            return []
        return self.decoder.feed(self._port.read(_MAX_BYTES_PER_READ))
