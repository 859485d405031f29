"""The Intel 5300's live feed: one record per datagram on the kernel's connector socket."""

import errno
import select
import socket
import struct

from firmware_bridge.devices.intel5300 import MAX_RECORD_BYTES, Intel5300Decoder
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch

DEFAULT_GROUP = 26  # CN_NETLINK_USERS + 15 in the kernels that the CSI Tool supports
_NETLINK_CONNECTOR, _SOL_NETLINK, _ADD_MEMBERSHIP = 11, 270, 1
_ENVELOPE = struct.Struct("=16xI12xH2x")  # the netlink header, then the connector's: its group and length
_RECEIVE_BUFFER_BYTES = 2**21
_MAX_DATAGRAMS_PER_READ = 1024


def open_connector(group: int) -> socket.socket:
    connector = None
    try:
        connector = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_CONNECTOR)
        connector.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        connector.bind((0, 0))
        connector.setsockopt(_SOL_NETLINK, _ADD_MEMBERSHIP, group)
    except OSError as error:
        if connector:
            connector.close()
        remedy = (
            "Run as root or with CAP_NET_ADMIN"
            if error.errno == errno.EPERM
            else "Check that the CSI Tool's driver is loaded"
        )
        raise WavefixError(
            f"intel5300://: cannot join netlink group {group}: {error.strerror}. {remedy}."
        ) from error
    return connector


class NetlinkSource(Source):
    def __init__(self, connector: socket.socket, group: int) -> None:
        self.decoder = Intel5300Decoder()
        self._connector, self._group = connector, group
        connector.setblocking(False)

    def read(self, timeout_s: float) -> Batch:
        if not select.select([self._connector], [], [], timeout_s)[0]:
            return []
        records = []
        for _ in range(_MAX_DATAGRAMS_PER_READ):
            try:
                datagram = self._connector.recv(_ENVELOPE.size + MAX_RECORD_BYTES)
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                self.decoder.skipped["socket overflowed"] += 1
                continue
            group, length = _ENVELOPE.unpack_from(datagram.ljust(_ENVELOPE.size, b"\0"))
            body = datagram[_ENVELOPE.size : _ENVELOPE.size + length]
            if group == self._group and len(body) == length:
                records.append(length.to_bytes(2, "big") + body)
            else:
                self.decoder.skipped["not a whole datagram from the card"] += 1
        return self.decoder.feed(b"".join(records), final=True)

    def close(self) -> None:
        self._connector.close()
