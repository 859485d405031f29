"""A live device whose senders freeze during a survey."""

import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.live.device import DeviceSource
from tests.commands import eventually
from training.recorder import recorder as recorder_module
from training.recorder.folder import SurveyFolder
from training.recorder.recorder import Recorder
from training.recorder.route import Route
from training.recorder.saving import Labels
from training.simulator.card import sender_address
from training.simulator.surveyor import SimulationPlan, build


class FreezingDevice(DeviceSource):
    def __init__(self):
        _, self._card, _ = build(SimulationPlan((10, 5), 3, antennas=1))
        self.frozen, self._latest = set(), {}
        super().__init__("device", Esp32Decoder())

    def _open(self, opened):
        pass

    def _receive(self, timeout_s):
        time.sleep(0.01)
        packets = self._card.record(np.array([[2.0, 2.0]]))
        for row, sender in enumerate(packets.sender.tolist()):
            if sender in self.frozen and sender in self._latest:
                packets.csi[row] = self._latest[sender]
            self._latest[sender] = packets.csi[row]
        return [replace(packets, time_s=np.full(len(packets), time.monotonic()))] if len(packets) else []


@pytest.mark.slow
def test_no_point_is_good_while_a_sender_is_frozen(tmp_path):
    device, senders = FreezingDevice(), [sender_address(index) for index in range(3)]
    with closing(SurveyFolder(tmp_path)) as folder, closing(Recorder(device, folder, 0.3)) as recorder:

        def record(x, frozen):
            device.frozen = set(frozen)
            recorder.start(Route(places=[(x, 0)]), Labels("2027-01-04"))
            eventually(lambda: not recorder.status().route)
            return recorder.status().outcome

        one, none, every = record(0, senders[:1]), record(1, []), record(2, senders)
        assert [entry["warning"][:10] for entry in folder.entries()] == ["Frozen CSI", ""]
    assert one.warnings[0].startswith(f"Frozen CSI from {senders[0]}:")
    assert (none.warnings, every.saved) == ([], False)
    assert every.warnings[0].startswith("Frozen CSI")


def test_the_alarm_names_a_frozen_device_but_not_an_earlier_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder_module, "_SILENT_S", 0.3)
    device = FreezingDevice()
    device.frozen = {sender_address(index) for index in range(3)}
    with closing(SurveyFolder(tmp_path)) as folder, closing(Recorder(device, folder, 0.3)) as recorder:
        eventually(lambda: "frozen CSI" in (recorder.status().alarm or ""))
        device.frozen = set()
        eventually(lambda: not recorder.status().alarm)
        monkeypatch.setattr(device, "_receive", lambda timeout_s: time.sleep(timeout_s) or [])
        assert eventually(lambda: recorder.status().alarm).startswith("No packets are arriving")
