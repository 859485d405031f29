"""Real files from modified loggers, newer chips and other programs, against values read independently."""

from collections import Counter

import numpy as np
import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.devices.iax import IaxDecoder
from firmware_bridge.devices.intel5300 import Intel5300Decoder
from firmware_bridge.errors import WavefixError
from tests.firmware_bridge.samples import assert_same, by_layout, cut_at_random, decode, only
from tests.firmware_bridge.writers import LEGACY

STAMPED_INTEL = "../intel5300/long_records_torn_tail.dat"


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "captures/hard"


def packets_of(path):
    return only(by_layout(Capture(path)))


def test_an_intel_log_with_stamps_is_smooth_and_names_its_sender(folder):
    packets = packets_of(folder / STAMPED_INTEL)
    alike = np.abs((packets.csi[..., 1:] * packets.csi[..., :-1].conj()).sum(axis=-1)).sum(axis=(1, 2))
    assert (alike / (np.abs(packets.csi) ** 2).sum(axis=(1, 2, 3))).min() > 0.85
    (sender,) = set(packets.sender)
    assert sender != "unnamed"


def test_iax(folder):
    capture = Capture(folder / "iax_ax210.csi")
    groups = by_layout(capture).values()
    assert (capture.format, capture.records, capture.skipped) == ("iax", 18, {})
    assert sorted(Counter(name for packets in groups for name in packets.sender).values()) == [1, 1, 3, 13]
    first = min(groups, key=lambda packets: packets.time_s[0])
    assert (first.layout.subcarriers[0], first.csi[0, 0, 0, 0]) == (-26, 52 + 90j)


def test_a_c6_at_20_mhz_with_stbc(folder):
    packets = packets_of(folder / "esp32c6_ht20_stbc.csv")
    assert (len(packets), packets.layout.subcarriers, packets.carrier_hz) == (20, tuple(LEGACY), 2437e6)
    assert packets.csi[0, 0, 0, 0] == 46j


def test_a_c5s_12_bit_legacy_field_in_both_forms(folder):
    as_bytes = packets_of(folder / "esp32c5_lltf_12bit.csv")
    as_numbers = packets_of(folder / "esp32c5_lltf_52_values.csv")
    assert (as_bytes.csi.shape, as_bytes.layout) == ((2, 1, 1, 26), as_numbers.layout)
    assert as_bytes.csi[0, 0, 0, :3].tolist() == [145 - 296j, 155 - 304j, 144 - 284j]
    np.testing.assert_array_equal(as_numbers.csi, as_bytes.csi[:1])
    assert (as_numbers.rssi_dbm[0], as_numbers.carrier_hz) == (-73, 5680e6)


def test_a_gzipped_pcap(folder):
    packets = packets_of(folder / "nexmon_pi.pcap.gz")
    assert (packets.csi.shape, packets.carrier_hz) == ((30, 1, 1, 52), 5180e6)
    assert sorted(Counter(packets.sender).values()) == [1, 29]


def test_an_esp32_log_with_a_label_and_no_brackets(folder):
    packets = packets_of(folder / "espcsi_label_no_brackets.csv")
    assert (packets.csi.shape, set(packets.rssi_dbm)) == ((10, 1, 1, 52), {-42, -41})
    assert packets.csi[0, 0, 0, LEGACY.index(1)] == 9j


def test_the_old_nexmon_header_is_named_as_the_reason_for_no_level(folder):
    capture = Capture(folder / "nexmon_no_rssi.pcap")
    assert np.isnan(only(by_layout(capture)).rssi_dbm).tolist() == [True] * 5
    assert "old header" in capture.why_no_level


@pytest.mark.parametrize(
    ("name", "kind"),
    [("espectre_c6.npz", "ESPectre"), ("ruview_s3.csi.jsonl", "RuView"), ("iax_export.mat", "MATLAB")],
)
def test_an_export_is_named_with_the_way_to_convert_it(folder, name, kind):
    with pytest.raises(WavefixError, match=f"{kind}.*numpy.savez"):
        list(Capture(folder / name))


@pytest.mark.parametrize(
    ("name", "decoder_type"),
    [
        (STAMPED_INTEL, Intel5300Decoder),
        ("iax_ax210.csi", IaxDecoder),
        ("esp32c6_ht20_stbc.csv", Esp32Decoder),
        ("esp32c5_lltf_12bit.csv", Esp32Decoder),
        ("espcsi_label_no_brackets.csv", Esp32Decoder),
    ],
)
def test_a_stream_cut_anywhere_gives_the_same_as_the_file(folder, name, decoder_type):
    pieces = cut_at_random((folder / name).read_bytes(), 200)
    assert_same(decode(decoder_type(), *pieces), by_layout(Capture(folder / name)))
