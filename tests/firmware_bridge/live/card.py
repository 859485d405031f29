"""The kernel's side of nl80211, on a socket pair.

Its list of access points is a real kernel's. The other replies are built here with `struct`, from linux/nl80211.h.
"""

import errno
import socket
import struct
from pathlib import Path

FAMILY, SCAN_GROUP, INDEX = 28, 5, 11  # the family and the interface are those of the real reply
_LINES = Path(__file__).with_name("nl80211_scan.hex").read_text().splitlines()
REAL_LIST = bytes.fromhex("".join(line for line in _LINES if not line.startswith("#")))


def attribute(kind, value):
    return struct.pack("=HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def attributes_in(data):
    found = []
    while data:
        length, kind = struct.unpack_from("=HH", data)
        found.append((kind & 0x3FFF, data[4:length]))
        data = data[length + -length % 4 :]
    return found


def message(kind, sequence, body):
    return struct.pack("=IHHII", 16 + len(body), kind, 0, sequence, 0) + body


def u32(kind, value):
    return attribute(kind, struct.pack("=i", value))


def access_point(address, level_dbm, age_ms=0, elements=b""):
    level = attribute(8, b"\x32") if level_dbm is None else u32(7, 100 * level_dbm)
    own = attribute(1, bytes.fromhex(address.replace(":", ""))) + attribute(6, elements) + level
    return message(FAMILY, 0, b"\x22\1\0\0" + u32(3, INDEX) + attribute(47, own + u32(10, age_ms)))


class Card:
    """It stands in for the netlink socket, and answers each request at once. `now_s` is its clock."""

    def __init__(self, monkeypatch):
        self.now_s, self.listed, self.is_plugged_in, self.scan_s = 100.0, REAL_LIST, True, 3.0
        self.refusals, self.scans, self.groups = [], [], []
        monkeypatch.setattr("firmware_bridge.live.wifi_scan.open_generic_netlink", lambda: self)
        monkeypatch.setattr("firmware_bridge.live.device.RETRY_S", 0)
        monkeypatch.setattr(socket, "if_nametoindex", self._index)

    def _index(self, _name):
        if not self.is_plugged_in:
            raise OSError("no interface with this name")
        return INDEX

    def __enter__(self):
        self._own, self._theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self.fileno, self.recv = self._theirs.fileno, self._theirs.recv
        return self

    def __exit__(self, *_):
        self._own.close()
        self._theirs.close()

    def setsockopt(self, *option):
        self.groups.append(option)

    def announce(self, command, index=INDEX):
        self._own.send(message(FAMILY, 0, bytes([command, 1, 0, 0]) + u32(3, index)))

    def send(self, request):
        length, kind, flags, sequence, _, command = struct.unpack_from("=IHHIIB", request)
        assert length == len(request)
        given = dict(attributes_in(request[20:]))
        if (kind, command) == (16, 3):
            assert given == {2: b"nl80211\0"}
            group = attribute(1, u32(2, SCAN_GROUP) + attribute(1, b"scan\0"))
            body = b"\1\2\0\0" + attribute(1, struct.pack("=H", FAMILY)) + attribute(7, group)
            self._own.send(message(16, sequence, body))
        elif (kind, command, flags) == (FAMILY, 33, 0x5):
            self._scan(request, sequence, given)
        else:
            assert (kind, command, flags, given) == (FAMILY, 32, 0x301, {3: struct.pack("=I", INDEX)})
            self._own.send(self._numbered(self.listed, sequence))
            self._own.send(message(3, sequence, bytes(4)))

    def _scan(self, request, sequence, given):
        self.scans.append(given)
        refusal = errno.ENODEV if not self.is_plugged_in else self.refusals.pop(0) if self.refusals else 0
        self._own.send(message(2, sequence, struct.pack("=i", -refusal) + request[: None if refusal else 16]))
        if not refusal and self.scan_s is not None:
            self.now_s += self.scan_s
            self.announce(34)

    @staticmethod
    def _numbered(listed, sequence):
        data, start = bytearray(listed), 0
        while start < len(data):
            struct.pack_into("=I", data, start + 8, sequence)
            start += struct.unpack_from("=I", data, start)[0]
        return data
