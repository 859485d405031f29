"""A board's part in a survey: sending one tag's packets whole, for as long as it is asked to."""

import math
import time
from dataclasses import replace

import numpy as np

from edge.arrays import Floats
from edge.building.messages import MAX_PACKETS_BYTES, PacketsMessage, csi_type, packets_topic, survey_topic
from edge.mqtt.connection import Connection
from edge.settings import Settings
from firmware_bridge.packets import Layout, Packets

LEASE_S = 5.0  # so that a survey that dies leaves no board flooding the network
_GATHER_S = 0.1
_BYTES_PER_PACKET = 40  # beside its CSI


class SurveyRelay:
    def __init__(self, settings: Settings, broker: Connection, boot: int) -> None:
        self._settings, self._broker, self._boot = settings, broker, boot
        self._asked_s = dict.fromkeys(settings.tags.values(), -math.inf)
        self._waiting: dict[tuple[str, Layout, float | None], list[Packets]] = {}
        self.due_s = math.inf
        broker.listen([survey_topic(settings, "+")], self._on_request)

    def _on_request(self, topic: str, _payload: bytes, retained: bool) -> None:
        if not retained and (tag := topic.rpartition("/")[2]) in self._asked_s:
            self._asked_s[tag] = time.monotonic()

    def add(self, tag: str, packets: Packets, monotonic_s: Floats) -> None:
        """monotonic_s: [packet], when each was heard."""
        if (now_s := time.monotonic()) - self._asked_s[tag] < LEASE_S:
            timed = replace(packets, time_s=np.asarray(monotonic_s, np.float64))
            self._waiting.setdefault((tag, packets.layout, packets.carrier_hz), []).append(timed)
            self.due_s = min(self.due_s, now_s + _GATHER_S)

    def send_due(self, now_s: float) -> None:
        if now_s < self.due_s:
            return
        for (tag, layout, carrier_hz), groups in self._waiting.items():
            csi, time_s, rssi_dbm = (
                np.concatenate([getattr(group, name) for group in groups])
                for name in ("csi", "time_s", "rssi_dbm")
            )
            step = max(1, MAX_PACKETS_BYTES // 2 // (csi[0].nbytes + _BYTES_PER_PACKET))
            for start in range(0, len(csi), step):
                rows, sent_s = slice(start, start + step), time.monotonic()
                message = PacketsMessage(
                    boot=self._boot,
                    clock_s=sent_s,
                    age_s=(sent_s - time_s[rows]).round(5).tolist(),
                    rssi_dbm=[each if math.isfinite(each) else None for each in rssi_dbm[rows].tolist()],
                    carrier_hz=carrier_hz,
                    csi=csi[rows].astype(csi_type(layout.has_phase)).tobytes(),
                    **vars(layout),
                )
                self._broker.send_fresh(
                    packets_topic(self._settings, self._settings.name, tag), message.to_json()
                )
        self._waiting, self.due_s = {}, math.inf
