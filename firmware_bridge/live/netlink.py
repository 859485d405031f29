"""The Intel 5300's live feed: one record per datagram on the kernel's connector socket."""

import errno
import socket
import struct
from contextlib import ExitStack
from urllib.parse import SplitResult

from firmware_bridge.devices.intel5300 import Intel5300Decoder
from firmware_bridge.live.datagrams import DatagramReader
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.urls import WHOLE_NUMBER, url_options
from firmware_bridge.packets import Batch

DEFAULT_GROUP = 26  # CN_NETLINK_USERS + 15 in the kernels that the CSI Tool supports
_NETLINK_CONNECTOR, _SOL_NETLINK, _ADD_MEMBERSHIP = 11, 270, 1
_ENVELOPE = struct.Struct("=16xI12xH2x")  # the netlink header, then the connector's: its group and length


def open_connector(group: int) -> socket.socket:
    with ExitStack() as on_failure:
        connector = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_CONNECTOR)
        on_failure.enter_context(connector)
        connector.bind((0, 0))
        connector.setsockopt(_SOL_NETLINK, _ADD_MEMBERSHIP, group)
        on_failure.pop_all()
    return connector


class NetlinkSource(DeviceSource):
    """Reads the socket `connector`. If that is None, it opens the kernel's connector, and reopens it after a fault."""

    def __init__(self, connector: socket.socket | None, group: int) -> None:
        self._given_connector, self._group = connector, group
        super().__init__("intel5300://", Intel5300Decoder())

    def _open(self, opened: ExitStack) -> None:
        connector = opened.enter_context(self._given_connector or open_connector(self._group))
        self._reader = DatagramReader(connector, self.skipped)

    def _remedy(self, error: OSError) -> str:
        if error.errno == errno.EPERM:
            return "Run as root or with CAP_NET_ADMIN"
        return f"Check that the CSI Tool's driver is loaded and uses netlink group {self._group}"

    def _receive(self, timeout_s: float) -> Batch:
        records = []
        for datagram in self._reader.read(timeout_s)[0]:
            group, length = _ENVELOPE.unpack_from(datagram.ljust(_ENVELOPE.size, b"\0"))
            body = datagram[_ENVELOPE.size : _ENVELOPE.size + length]
            if group == self._group and len(body) == length:
                records.append(length.to_bytes(2, "big") + body)
            else:
                self.skipped["not a whole datagram from the card"] += 1
        return self.decoder.feed(b"".join(records), final=True)


def open_netlink(url: SplitResult) -> NetlinkSource:
    if url.netloc or url.path.strip("/"):
        raise ValueError("this source takes no host or path")
    return NetlinkSource(None, int(url_options(url, {"group": WHOLE_NUMBER}).get("group", DEFAULT_GROUP)))
