"""A locator whose boards are ESPresense nodes."""

from contextlib import closing

from edge.building.espresense import EspresenseFeed, as_board_message
from edge.building.inbox import Arrival
from edge.building.messages import shard_of
from edge.daemon.locator import LocatorNode
from edge.mqtt.connection import Connection
from firmware_bridge.packets import sender_spelling


class EspresenseLocatorNode(LocatorNode):
    def _subscribe(self) -> None:
        settings = self._settings
        own_tags = {
            device: name for device, name in settings.tags.items() if shard_of(name) in settings.shards
        }
        is_same_broker = settings.nodes_broker is settings
        self._other_broker = None if is_same_broker else Connection(settings.nodes_broker)
        self._feed = EspresenseFeed(self._other_broker or self._broker, own_tags, self._health.drops)

    def run(self) -> None:
        if self._other_broker is None:
            super().run()
            return
        with closing(self._other_broker):
            self._other_broker.start()
            super().run()

    def _take(self, timeout_s: float) -> list[Arrival]:
        return [as_board_message(report, self._settings) for report in self._feed.take(timeout_s)]

    def _missing_boards(self, counts: dict[str, int]) -> list[str]:
        """A silent node is missing unless its status is online and no fix has lacked it."""
        aliases, is_connected = (
            self._settings.aliases,
            (self._other_broker or self._broker).connected.is_set(),
        )
        names = (sender_spelling(node) for node, is_online in self._feed.is_online.items() if is_online)
        online = {aliases.get(name, name) for name in names} if is_connected else set()
        return sorted(
            node
            for node, count in counts.items()
            if not count and (node in self._missing or sender_spelling(node) not in online)
        )
