"""Datagram sockets: addressing one, and taking all that waits in it so as to decode it in one go."""

import errno
import select
import socket
import struct
import time
from collections import Counter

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
        self._notes_bytes = socket.CMSG_SPACE(_TIMEVAL.size) + socket.CMSG_SPACE(_DROPS.size)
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
                datagram, notes, _, _ = self._socket.recvmsg(_MAX_DATAGRAM_BYTES, self._notes_bytes)
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ENOBUFS:  # netlink's way to report loss
                    raise
                self._skipped[OVERFLOW] += 1
                continue
            datagrams.append(datagram)
            times_us.append(self._read_notes({kind: note for _, kind, note in notes}))
            size += len(datagram)
            if size >= _MAX_BYTES_PER_READ:
                break
        return datagrams, times_us

    def _read_notes(self, notes: dict[int, bytes]) -> int:
        """Count what the kernel has dropped, and return the time of arrival."""
        if _SO_RXQ_OVFL in notes:
            (drops,) = _DROPS.unpack(notes[_SO_RXQ_OVFL])
            self._skipped[OVERFLOW] += (drops - self._drops) % 2**32
            self._drops = drops
        if _SO_TIMESTAMP not in notes:
            return time.time_ns() // 1000
        seconds, microseconds = _TIMEVAL.unpack(notes[_SO_TIMESTAMP])
        return seconds * 10**6 + microseconds


def udp_socket(host: str, port: int) -> tuple[socket.socket, tuple[str, int]]:
    """A socket of the host's family, and the address to bind or connect it to."""
    family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    return socket.socket(family, kind, protocol), (str(address[0]), port)


def is_host(text: str) -> bool:
    """Whether the resolver would take this as a name or an address."""
    try:
        return text.isprintable() and " " not in text and bool(text.encode("idna"))
    except UnicodeError:
        return False
