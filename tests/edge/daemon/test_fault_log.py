from collections import Counter

from edge.daemon.fault_log import FaultLog
from firmware_bridge.screening import FROZEN, NOISE, PacketScreen


def test_a_lasting_fault_is_logged_hourly_and_only_listed_senders_are_named(caplog):
    screen, fault_log = PacketScreen(Counter()), FaultLog({"aa": "trolley", "bb": "bed"})
    for minute in range(90):
        screen.left_out = {("aa", FROZEN): 1 + minute, ("bb", NOISE): 2, (f"stranger{minute}", FROZEN): 1}
        fault_log.look_at(screen, 60.0 * minute)
    assert ["trolley (frozen CSI)" in message for message in caplog.messages] == [True, False] * 2
    assert "stranger" not in caplog.text
    assert "bed" not in caplog.text


def test_a_fault_that_is_over_is_not_logged_again(caplog):
    screen, fault_log = PacketScreen(Counter()), FaultLog({})
    screen.left_out = {("aa", FROZEN): 5}
    for hour in range(3):
        fault_log.look_at(screen, 4000.0 * hour)
    assert len(caplog.messages) == 1
