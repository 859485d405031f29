"""From the SOURCE that a user names to something that can be read."""

from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.live import netlink
from firmware_bridge.live.replay import ReplaySource
from firmware_bridge.live.source import Source


def open_source(source: str, *, speed: float = 1.0, loop: bool = False) -> Source:
    """Open a device's URL, or a capture's path; `speed` and `loop` apply to captures."""
    if "://" not in source:
        return ReplaySource(Capture(Path(source)), speed=speed, loop=loop)
    url = urlsplit(source)
    if url.scheme != "intel5300":
        raise WavefixError(f"{source}: unknown kind of source. Give a capture's path, or intel5300://.")
    group = parse_qs(url.query).get("group", [str(netlink.DEFAULT_GROUP)])[0]
    if not group.isdecimal():
        raise WavefixError(f"{source}: group must be a whole number.")
    return netlink.NetlinkSource(netlink.open_connector(int(group)), int(group))
