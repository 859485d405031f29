"""From the SOURCE that a user names to something that can be read."""

from collections.abc import Callable
from pathlib import Path
from urllib.parse import SplitResult, unquote

from firmware_bridge.capture import SMALL_CHUNK_BYTES, Capture
from firmware_bridge.iq.recording import is_recording
from firmware_bridge.live import atheros_node, feitcsi_udp, netlink, nexmon_udp
from firmware_bridge.live.replay import ReplaySource
from firmware_bridge.live.source import Source
from firmware_bridge.live.urls import open_url, url_address, url_options

# What an option's value may be: a pattern, and the same in words.
_WHOLE_NUMBER = (r"[1-9][0-9]{0,7}", "a positive whole number")
_WIDTH = (r"20|40|HT40-|80|160", "20, 40, HT40-, 80 or 160")
_FORMAT = (r"NOHT|HT|VHT|HESU", "NOHT, HT, VHT or HESU")


def is_iq(source: str) -> bool:
    """Whether a path or URL names IQ samples. Only the name is looked at."""
    return source.lower().startswith("iq+") if "://" in source else is_recording(Path(source))


def open_source(source: str, *, speed: float = 1.0, loop: bool = False) -> Source:
    """Open a device's URL, or a capture's path; `speed` and `loop` apply to captures.

    A device need not be there yet. A malformed URL or an unreadable capture raises WavefixError.
    """
    if "://" not in source:
        capture = Capture(Path(source), SMALL_CHUNK_BYTES, warns=False)  # a daemon must not log passers-by
        return ReplaySource(capture, speed=speed, loop=loop)
    return open_url(source, _DEVICES)


def _device_path(url: SplitResult, default: str = "") -> str:
    path = unquote(url.path) or default
    if url.netloc or not path or "\0" in path:
        raise ValueError("expected the device's path, so three slashes after the colon")
    return path


def _intel5300(url: SplitResult) -> Source:
    if url.netloc or url.path.strip("/"):
        raise ValueError("this source takes no host or path")
    options = url_options(url, {"group": _WHOLE_NUMBER})
    return netlink.NetlinkSource(None, int(options.get("group", netlink.DEFAULT_GROUP)))


def _atheros(url: SplitResult) -> Source:
    url_options(url, {})
    return atheros_node.AtherosSource(_device_path(url, atheros_node.DEFAULT_PATH))


def _nexmon(url: SplitResult) -> Source:
    url_options(url, {})
    return nexmon_udp.NexmonSource(*url_address(url, nexmon_udp.DEFAULT_HOST, nexmon_udp.DEFAULT_PORT))


def _esp32(url: SplitResult) -> Source:
    from firmware_bridge.live import esp32_serial  # it needs termios, and reading files must not

    baud = int(url_options(url, {"baud": _WHOLE_NUMBER}).get("baud", esp32_serial.DEFAULT_BAUD))
    return esp32_serial.Esp32Source(_device_path(url), baud)


def _feitcsi(url: SplitResult) -> Source:
    options = url_options(url, {"frequency": _WHOLE_NUMBER, "channel-width": _WIDTH, "format": _FORMAT})
    return feitcsi_udp.FeitCsiSource(
        *url_address(url, feitcsi_udp.DEFAULT_HOST, feitcsi_udp.DEFAULT_PORT), options
    )


_DEVICES: dict[str, tuple[Callable[[SplitResult], Source], str]] = {
    "intel5300": (_intel5300, "intel5300://"),
    "atheros": (_atheros, "atheros:///dev/CSI_dev"),
    "nexmon": (_nexmon, "nexmon://0.0.0.0:5500"),
    "esp32": (_esp32, "esp32:///dev/ttyUSB0?baud=921600"),
    "feitcsi": (_feitcsi, "feitcsi://127.0.0.1:8008"),
}
