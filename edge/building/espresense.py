"""ESPresense nodes as boards. Each reports a Bluetooth device's level on espresense/devices/ID/NODE.

Nodes report every device that they hear. Only the listed ids are subscribed to, so the others never arrive here.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel

from edge.building.inbox import Arrival, Inbox
from edge.building.messages import MOMENT_TYPE, MomentsMessage, layout_name, moments_topic, sent_moments
from edge.features.csi_moments import csi_moments
from edge.mqtt.connection import Connection
from edge.names import topic_level
from edge.settings import BrokerSettings
from firmware_bridge.level_readings import IMPOSSIBLE_LEVEL, is_possible_level
from firmware_bridge.packets import LEVEL_ONLY, level_packets

REPORT_INTERVAL_S = 5.0  # the nodes' default `skip_ms`; they report sooner when a tag seems to move
# A report is the median of the last 15 s, so it shows a new place only after half of that.
SMOOTHING_LAG_S = 7.5
_STATUS_FILTER = "espresense/rooms/+/status"
_MOST_REPORT_BYTES = 4096
_MOST_NODES = 4096


class _ReportPayload(BaseModel, strict=True):
    rssi: float | None = None


class NodeReport(NamedTuple):
    node: str
    tag: str  # its name
    rssi_dbm: float
    arrived_s: float  # on the monotonic clock; a report carries no time


class EspresenseFeed:
    """The reports of the listed tags, and the nodes' status. Make it before the connection is started."""

    def __init__(self, connection: Connection, tags: Mapping[str, str], drops: Counter[str]) -> None:
        """tags: names by id."""
        self._tags, self._drops = tags, drops
        self._inbox = Inbox(_MOST_REPORT_BYTES, drops)
        self.is_online: dict[str, bool] = {}  # by node. It is replaced whole, so any thread may read it.
        connection.listen([_STATUS_FILTER, *(f"espresense/devices/{each}/+" for each in tags)], self._put)

    def take(self, timeout_s: float) -> list[NodeReport]:
        """The sound reports that have come, as soon as there are any messages."""
        reports = []
        for topic, payload, arrived_s in self._inbox.take(timeout_s):
            _, _, device, node = topic.split("/")
            try:
                rssi_dbm = _ReportPayload.model_validate_json(payload or b"").rssi
                topic_level(node)
            except ValueError:
                self._drops["malformed"] += 1
                continue
            if rssi_dbm is None or not is_possible_level(rssi_dbm):
                self._drops["no level" if rssi_dbm is None else IMPOSSIBLE_LEVEL] += 1
            else:
                reports.append(NodeReport(node, self._tags[device], rssi_dbm, arrived_s))
        return reports

    def _put(self, topic: str, payload: bytes, retained: bool) -> None:
        _, kind, name, _ = topic.split("/")
        if kind == "devices":
            self._inbox.put(topic, payload, retained)
        elif not payload:  # the retained status of a node that was taken down has been cleared
            self.is_online = {node: online for node, online in self.is_online.items() if node != name}
        elif name in self.is_online or len(self.is_online) < _MOST_NODES:
            self.is_online = self.is_online | {name: payload == b"online"}


def as_board_message(report: NodeReport, settings: BrokerSettings) -> Arrival:
    """The message that a wavefix board would send for a window of this one reading."""
    reading = level_packets([0.0], [report.node], [report.rssi_dbm])
    moments = csi_moments(LEVEL_ONLY)(reading.csi, reading.rssi_dbm)
    message = MomentsMessage(
        boot=0,
        clock_s=report.arrived_s,
        interval_s=REPORT_INTERVAL_S,
        age_s=0,
        packets=1,
        layout=layout_name(LEVEL_ONLY),
        rssi=True,
        carrier_hz=None,
        means=moments[0, : sent_moments(LEVEL_ONLY)].astype(MOMENT_TYPE).tobytes(),
    )
    topic = moments_topic(settings, report.node, 0, report.tag)
    return topic, message.to_json().encode(), report.arrived_s
