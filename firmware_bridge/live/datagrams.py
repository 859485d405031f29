"""Datagram sockets. Everything that waits in one is read at once, so that it is decoded as one batch."""

import errno
import select
import socket
import struct
import time
from collections import Counter
from contextlib import ExitStack

from firmware_bridge.live.device import DeviceSource, Feed

_RECEIVE_BUFFER_BYTES = 2**21
_MAX_DATAGRAM_BYTES = 2**16
_MAX_BYTES_PER_READ, _MAX_DATAGRAMS_PER_READ = 2**20, 1024
_SO_TIMESTAMP, _SO_RXQ_OVFL = 29, 40  # Linux; the socket module names neither
_TIMEVAL, _DROPS = struct.Struct("ll"), struct.Struct("I")
OVERFLOW = "socket overflowed"


class DatagramReader:
    def __init__(self, connection: socket.socket, skipped: Counter[str]) -> None:
        self._socket, self._skipped = connection, skipped
        self._drops = 0
        self._ancillary_bytes = socket.CMSG_SPACE(_TIMEVAL.size) + socket.CMSG_SPACE(_DROPS.size)
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER_BYTES)
        for option in (_SO_TIMESTAMP, _SO_RXQ_OVFL):
            connection.setsockopt(socket.SOL_SOCKET, option, 1)

    def read(self, timeout_s: float) -> tuple[list[bytes], list[int]]:
        """The datagrams, and the Unix time in microseconds at which the kernel received each."""
        datagrams: list[bytes] = []
        times_us = []
        size = 0
        select.select([self._socket], [], [], timeout_s)
        for _ in range(_MAX_DATAGRAMS_PER_READ):
            try:
                datagram, ancillary, _, _ = self._socket.recvmsg(_MAX_DATAGRAM_BYTES, self._ancillary_bytes)
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ENOBUFS:  # netlink's way to report loss
                    raise
                self._skipped[OVERFLOW] += 1
                continue
            datagrams.append(datagram)
            times_us.append(self._read_ancillary({kind: data for _, kind, data in ancillary}))
            size += len(datagram)
            if size >= _MAX_BYTES_PER_READ:
                break
        return datagrams, times_us

    def _read_ancillary(self, ancillary: dict[int, bytes]) -> int:
        """Count what the kernel has dropped, and return the time of arrival."""
        if _SO_RXQ_OVFL in ancillary:
            (drops,) = _DROPS.unpack(ancillary[_SO_RXQ_OVFL])
            self._skipped[OVERFLOW] += (drops - self._drops) % 2**32
            self._drops = drops
        if _SO_TIMESTAMP not in ancillary:
            return time.time_ns() // 1000
        seconds, microseconds = _TIMEVAL.unpack(ancillary[_SO_TIMESTAMP])
        return seconds * 10**6 + microseconds


def udp_socket(host: str, port: int) -> tuple[socket.socket, tuple[str, int]]:
    """A socket of the host's family, and the address to bind or connect it to."""
    family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    return socket.socket(family, kind, protocol), (str(address[0]), port)


class ListeningSource(DeviceSource):
    """A device that sends UDP datagrams to this machine."""

    def __init__(self, scheme: str, host: str, port: int, decoder: Feed) -> None:
        self._host, self._port = host, port
        super().__init__(f"{scheme}://{host}:{port}", decoder)

    def _open(self, opened: ExitStack) -> None:
        listener, address = udp_socket(self._host, self._port)
        self._reader = DatagramReader(opened.enter_context(listener), self.skipped)
        listener.bind(address)

    def _remedy(self, error: OSError) -> str:
        if error.errno == errno.EADDRINUSE:
            return "Stop the other program that listens on this port"
        return "Give an address of this machine, usually 0.0.0.0"
