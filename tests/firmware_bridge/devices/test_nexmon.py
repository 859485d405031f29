from io import BytesIO

import dpkt
import numpy as np
import pytest

from firmware_bridge.devices.nexmon import NexmonDecoder
from tests.firmware_bridge import writers as write
from tests.firmware_bridge.samples import (
    assert_holds,
    assert_same,
    count,
    cut_at_random,
    decode,
    nexmon_datagram,
    only,
)
from tests.firmware_bridge.writers import HT20, HT40, LEGACY, OTHER_SENDER, SENDER, VHT80, channel

PACKET = write.ip_packet(nexmon_datagram(0))


def capture(*datagrams):
    return write.pcap_header() + b"".join(write.pcap_record(write.ip_packet(d)) for d in datagrams)


def blocks(*centres):
    return [centre + k for centre in centres for k in LEGACY]


@pytest.mark.parametrize(
    ("chip", "exponent"), [(0x0001, 0), (0xA6DC, 0), (0x0003, -7), (0x006A, -20), (0x006A, 9)]
)
def test_every_chip(chip, exponent):
    csi = channel(0, 1, 1, 56, limit=255)
    datagram = write.nexmon(write.nexmon_spectrum(csi[0, 0], HT20, 64), chip=chip, exponent=exponent)
    packets = only(decode(NexmonDecoder(), capture(datagram)))
    assert_holds(packets, csi * 2.0**exponent, HT20, without=[-28, -27, 27, 28])
    assert (packets.sender[0], packets.carrier_hz) == (SENDER, 5180e6)


def test_only_the_newer_header_has_a_level():
    data = capture(nexmon_datagram(0), nexmon_datagram(1, rssi=-61) + bytes(4))
    np.testing.assert_array_equal(only(decode(NexmonDecoder(), data)).rssi_dbm, [np.nan, -61])


@pytest.mark.parametrize(
    ("size", "width_mhz", "bins", "centre", "kept"),
    [
        (128, 40, HT40, 0, blocks(-32, 32)),
        (128, 20, HT20, 32, blocks(32)),
        (256, 80, VHT80, 0, blocks(-96, -32, 32, 96)),
        (256, 40, HT40, 64, blocks(32, 96)),
        (256, 20, LEGACY, -32, blocks(-32)),
    ],
)
def test_the_occupied_part_is_found_and_its_rotation_undone(size, width_mhz, bins, centre, kept):
    csi, placed = channel(0, 1, 1, len(bins), limit=1000), np.add(bins, centre)
    spectrum = channel(1, 1, 1, size, limit=100)[0, 0]  # noise 20 dB down
    spectrum[placed] = write.rotated(csi, bins, width_mhz)[0, 0]
    packets = only(decode(NexmonDecoder(), capture(write.nexmon(spectrum))))
    assert_holds(packets, csi, placed, without=np.setdiff1d(placed, kept))


@pytest.mark.parametrize(("upper_half_db", "subcarriers"), [(0, 104), (-18, 104), (-np.inf, 52)])
def test_neither_fading_nor_noise_changes_the_layout(upper_half_db, subcarriers):
    random, bins = np.random.default_rng(0), np.array(HT40)
    datagrams = []
    for _ in range(200):
        paths = np.exp(2j * np.pi * (random.random((3, 1)) + random.random((3, 1)) * bins / 20))
        signal = ([[1000], [500], [300]] * paths).sum(axis=0) * np.where(
            bins > 0, 10 ** (upper_half_db / 20), 1
        )
        noise = 30 * (random.normal(size=114) + 1j * random.normal(size=114))
        datagrams.append(write.nexmon(write.nexmon_spectrum(signal + noise, HT40, 128)))
    assert only(decode(NexmonDecoder(), capture(*datagrams))).layout.shape == (1, 1, subcarriers)


def frame_datagrams(csi, cores, **options):
    return [
        write.nexmon(write.nexmon_spectrum(csi[rx, tx], LEGACY, 64), core=core, stream=tx, **options)
        for tx in range(csi.shape[1])
        for rx, core in enumerate(cores)
    ]


def test_datagrams_make_frames_though_the_sequence_is_stuck():
    csi = channel(0, 3, 2, 52)
    data = capture(
        *frame_datagrams(csi, [0, 1, 3]) * 5, *frame_datagrams(csi, [0, 1, 3], sender=OTHER_SENDER)
    )
    decoder = NexmonDecoder()
    groups = decode(decoder, *cut_at_random(data))
    assert_same(groups, decode(NexmonDecoder(), data))
    assert_holds(only(groups), csi, LEGACY, without=[-21, -7, 7, 21])
    assert (decoder.records, only(groups).sender.tolist()) == (36, [SENDER] * 5 + [OTHER_SENDER])


@pytest.mark.parametrize("streams", [1, 2])
def test_a_lost_datagram_costs_its_frame_and_makes_no_new_layout(streams):
    csi = channel(0, 2, streams, 52)
    datagrams = [d for sequence in range(4) for d in frame_datagrams(csi, [0, 1], sequence=sequence)]
    del datagrams[4]
    decoder = NexmonDecoder()
    assert len(only(decode(decoder, capture(*datagrams)))) == 3
    assert decoder.skipped == {"frame with a datagram missing": 1}


def test_a_lasting_change_to_fewer_cores_is_followed():
    both, one = frame_datagrams(channel(0, 2, 1, 52), [0, 1]), frame_datagrams(channel(0, 1, 1, 52), [0])
    groups = decode(NexmonDecoder(), capture(*both * 2, *one * 10))
    assert {layout.rx: len(packets) for layout, packets in groups.items()} == {2: 2, 1: 7}


def test_other_traffic_is_counted_by_reason():
    data = capture(b"hello", nexmon_datagram(0, chip=0x1234), nexmon_datagram(0)[:-8], nexmon_datagram(0))
    decoder = NexmonDecoder()
    assert count(decode(decoder, data + write.pcap_record(bytes(60)))) == 1
    reasons = ["not a Nexmon datagram", "unknown chip or firmware", "length does not match the channel"]
    assert decoder.skipped == dict.fromkeys([*reasons, "not a UDP packet"], 1)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nanoseconds", [False, True])
@pytest.mark.parametrize("link_bytes", [0, 14, 16, 20])
def test_every_kind_of_pcap(order, nanoseconds, link_bytes):
    record = write.pcap_record(write.ip_packet(nexmon_datagram(0), link_bytes), 7_250_000, order, nanoseconds)
    packets = only(decode(NexmonDecoder(), write.pcap_header(order, nanoseconds) + record))
    assert_holds(packets, write.smooth_channel(0, 1, 1, LEGACY), LEGACY)
    assert packets.time_s[0] == 7.25


@pytest.mark.parametrize("order", "<>")
def test_pcapng_interfaces_have_their_own_ticks(order):
    data = write.pcapng_header(order, resolutions=(9, 0x80 | 10)) + write.pcapng_block(5, bytes(12), order)
    data += write.pcapng_record(PACKET, 5 * 10**9, order) + write.pcapng_record(PACKET, 6 * 1024, order, 1)
    data += write.pcapng_header(order, resolutions=(3,)) + write.pcapng_record(PACKET, 7000, order)
    assert only(decode(NexmonDecoder(), data)).time_s.tolist() == [5, 6, 7]


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
def test_files_from_another_library(writer):
    file = BytesIO()
    writer(file).writepkt(PACKET, 1_700_000_000.5)
    assert NexmonDecoder.recognises(file.getvalue())
    assert only(decode(NexmonDecoder(), file.getvalue())).time_s.tolist() == [1_700_000_000.5]
