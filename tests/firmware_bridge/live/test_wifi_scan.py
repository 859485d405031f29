import errno
import struct
from contextlib import closing

import pytest

from firmware_bridge.errors import SettingsError
from firmware_bridge.live.wifi_scan import WifiScanSource
from firmware_bridge.packets import LEVEL_ONLY
from firmware_bridge.sources import open_source
from tests.firmware_bridge.live.card import INDEX, SCAN_GROUP, Card, access_point, attributes_in

# As the capture's own publisher parsed them. They were heard 490, 480, 470 and 460 ms before.
REAL_LEVELS = {
    "14:22:db:00:b6:65": -43,
    "14:22:db:00:06:a7": -33,
    "14:22:db:00:da:05": -19,
    "14:22:db:00:d7:25": -28,
}


@pytest.fixture
def card(monkeypatch):
    return Card(monkeypatch)


@pytest.fixture
def source(card):
    with closing(WifiScanSource("wlan0", clock=lambda: card.now_s)) as opened:
        yield opened


def heard(source):
    groups = [packets for _ in range(4) for packets in source.read(0)]
    assert all(each.layout == LEVEL_ONLY and len(set(each.time_s)) == 1 for each in groups)
    return {
        str(name): level for each in groups for name, level in zip(each.sender, each.rssi_dbm, strict=True)
    }


def test_a_real_reply_gives_each_access_points_level(card, source):
    assert heard(source) == REAL_LEVELS
    assert card.groups == [(270, 1, SCAN_GROUP)]
    assert card.scans == [{3: struct.pack("=I", INDEX), 45: b"\4\0\1\0"}]  # one empty SSID, and no flags


def test_what_was_heard_before_the_scan_began_is_left_out(card, source):
    card.scan_s = 0.465
    assert list(heard(source)) == list(REAL_LEVELS)[2:]


@pytest.mark.parametrize(("scan_s", "pause_s"), [(1, 2), (8, 4)])
def test_the_card_is_left_alone_between_scans(card, source, scan_s, pause_s):
    card.scan_s = scan_s
    assert heard(source)
    card.now_s += pause_s - 0.1
    assert not heard(source)
    card.now_s += 0.2
    assert heard(source)


def test_another_programs_scan_is_waited_for_and_not_used(card, source):
    card.refusals = [errno.EBUSY]
    assert not heard(source)
    card.announce(34)
    assert not heard(source)
    assert (source.fault, len(card.scans)) == (None, 1)
    card.now_s += 1
    assert heard(source) == REAL_LEVELS


def test_an_aborted_scan_and_another_cards_give_nothing(card, source):
    card.scan_s = None
    assert not heard(source)
    card.now_s += 3
    card.announce(34, INDEX + 1)
    card.announce(35)
    assert not heard(source)
    assert source.skipped == {"aborted scan": 1}


def test_a_scan_that_never_ends_is_a_fault_and_is_tried_again(card, source):
    card.scan_s = None
    heard(source)
    card.now_s, card.scan_s = card.now_s + 31, 3
    source.read(0)
    assert "No scan finishes" in source.fault.remedy
    assert heard(source) == REAL_LEVELS


def test_the_interface_may_go_away_and_come_back(card, source):
    card.is_plugged_in = False
    assert not heard(source)
    assert "iw dev" in source.fault.remedy
    card.is_plugged_in = True
    assert heard(source) == REAL_LEVELS
    assert source.fault is None


def test_an_ssid_is_never_read_and_unusable_levels_are_counted(card, source):
    posing = access_point("02:00:00:00:00:09", -10)
    card.listed = (
        access_point("02:00:00:00:00:01", -60, elements=b"\0\xff\n" + posing)
        + access_point("02:00:00:00:00:01", -61)
        + access_point("02:00:00:00:00:02", 0)
        + access_point("02:00:00:00:00:03", None)
    )
    assert heard(source) == {"02:00:00:00:00:01": -60}
    assert source.skipped == {"impossible level": 1, "no level in dBm": 1}


def test_the_url_chooses_channels(card):
    with closing(open_source("wifi://wlan0?mhz=2437,2412,2437")) as source:
        heard(source)
    assert [struct.unpack("=I", each)[0] for _, each in attributes_in(card.scans[0][44])] == [2412, 2437]


@pytest.mark.parametrize("rest", ["", "/wlan0", "wlan0/x", "wlan0?mhz=6", "wlan0?pause_s=-1", "w" * 16])
def test_a_malformed_url_is_refused_with_an_example(card, rest):
    with pytest.raises(SettingsError, match="For example: wifi://wlan0"):
        open_source(f"wifi://{rest}")
