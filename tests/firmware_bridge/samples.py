"""A short stream in every format, and ways to decode and compare streams."""

from collections import defaultdict
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from firmware_bridge.devices.atheros import AtherosDecoder
from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.devices.feitcsi import FeitCsiDecoder
from firmware_bridge.devices.iax import IaxDecoder
from firmware_bridge.devices.intel5300 import Intel5300Decoder
from firmware_bridge.devices.nexmon import NexmonDecoder
from firmware_bridge.devices.picoscenes import PicoScenesDecoder
from firmware_bridge.packets import Packets
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.writers import LEGACY, smooth_channel

PACKETS = 40


def time_us(packet):
    return 10**6 + 10**4 * packet


def _mixed(packet, tones):
    return smooth_channel(packet, 2, 1 + (packet % 3 == 0), range(tones))


def nexmon_datagram(packet, **options):
    return write.nexmon(
        write.nexmon_spectrum(smooth_channel(packet, 1, 1, LEGACY)[0, 0], LEGACY, 64), **options
    )


def esp32_line(packet, **options):
    field = write.esp32_field(smooth_channel(packet, 1, 1, LEGACY)[0, 0], LEGACY, 64, ascending=False)
    return write.esp32(field, time_us(packet), **options)


def _picoscenes(packet):
    csi = _mixed(packet, 52)
    if packet % 2:
        return write.picoscenes(write.ax200_matrix(csi), csi.shape, 0x2000, time_us(packet))
    return write.picoscenes(write.radio_matrix(csi, LEGACY), csi.shape, 0x1234, 1000 * time_us(packet))


class Format(NamedTuple):
    decoder: object  # makes one
    record: object  # from the packet's number to its bytes
    header: bytes = b""


FORMATS = {
    "intel5300": Format(
        Intel5300Decoder, lambda n: write.intel(_mixed(n, 30), time_us(n), sender=write.SENDER)
    ),
    "atheros": Format(AtherosDecoder, lambda n: write.atheros(_mixed(n, 56), time_us(n), order=">"), b"\xff"),
    "atheros-node": Format(
        lambda: AtherosDecoder(length_last=True),
        lambda n: write.atheros(_mixed(n, 56), time_us(n), length_last=True),
    ),
    "nexmon": Format(
        NexmonDecoder,
        lambda n: write.pcap_record(write.ip_packet(nexmon_datagram(n)), time_us(n)),
        write.pcap_header(),
    ),
    "nexmon-pcapng": Format(
        NexmonDecoder,
        lambda n: write.pcapng_record(write.ip_packet(nexmon_datagram(n)), time_us(n)),
        write.pcapng_header(),
    ),
    "esp32": Format(Esp32Decoder, esp32_line),
    "feitcsi": Format(FeitCsiDecoder, lambda n: write.feitcsi(_mixed(n, 56), time_us(n))),
    "iax": Format(IaxDecoder, lambda n: write.iax(_mixed(n, 56), time_us(n))),
    "picoscenes": Format(PicoScenesDecoder, _picoscenes),
}
FILE_FORMATS = [name for name in FORMATS if name != "atheros-node"]


@cache
def records(name):
    return tuple(FORMATS[name].record(packet) for packet in range(PACKETS))


def stream(name):
    return FORMATS[name].header + b"".join(records(name))


def cut(data, places):
    bounds = [0, *sorted(places), len(data)]
    return [data[start:stop] for start, stop in pairwise(bounds)]


def cut_at_random(data, pieces=60):
    return cut(data, np.random.default_rng(0).integers(len(data), size=pieces).tolist())


def by_layout(batches):
    """All packets of each layout as one group; also holds the batches to their contract."""
    groups, latest_s = defaultdict(list), -np.inf
    for batch in filter(None, batches):
        assert min(packets.time_s[0] for packets in batch) >= latest_s
        assert len({(packets.layout, packets.carrier_hz) for packets in batch}) == len(batch)
        latest_s = max(packets.time_s[-1] for packets in batch)
        for packets in batch:
            assert packets.csi.shape == (len(packets), *packets.layout.shape)
            assert packets.csi.dtype == (np.complex64 if packets.layout.has_phase else np.float32)
            assert packets.rssi_dbm.dtype == np.float32
            assert np.isfinite(packets.csi).all()
            assert not np.isinf(packets.rssi_dbm).any()
            assert (np.diff(packets.time_s) >= 0).all()
            assert (np.diff(packets.layout.subcarriers) > 0).all()
            groups[packets.layout].append(packets)
    columns = ("csi", "time_s", "sender", "rssi_dbm")
    return {
        layout: Packets(
            layout,
            *(np.concatenate([getattr(part, column) for part in parts]) for column in columns),
            parts[0].carrier_hz,
        )
        for layout, parts in groups.items()
    }


def decode(decoder, *pieces):
    return by_layout([*map(decoder.feed, pieces), decoder.feed(b"", final=True)])


def only(groups):
    (packets,) = groups.values()
    return packets


def count(groups):
    return sum(map(len, groups.values()))


def assert_same(actual, expected, columns=("csi", "time_s", "sender", "rssi_dbm")):
    assert actual.keys() == expected.keys()
    for layout, packets in expected.items():
        for column in columns:
            np.testing.assert_array_equal(getattr(actual[layout], column), getattr(packets, column))


def assert_holds(packets, csi, bins, *, without=()):
    """The first packet is `csi`, which is given at `bins`, less the bins `without`."""
    kept = ~np.isin(bins, without)
    assert packets.layout.subcarriers == tuple(np.array(bins)[kept])
    np.testing.assert_array_equal(packets.csi[0], csi[..., kept])
