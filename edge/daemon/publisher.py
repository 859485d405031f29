"""One node's topics."""

from importlib.metadata import version
from uuid import uuid4

from edge.daemon.broker import Broker
from edge.daemon.messages import Event, State, info_of, position_of, wall_clock
from edge.daemon.settings import Settings
from edge.locator import Fix
from edge.model.file import Model
from edge.tracking.presence import Change, Presence


class Publisher:
    def __init__(self, settings: Settings, model: Model) -> None:
        self._name, self._model = settings.name, model
        self._lossless = settings.is_replay and settings.speed == 0
        node = f"{settings.base_topic}/node/{settings.name}"
        self._target = f"{settings.base_topic}/target/{settings.name}"
        self.broker = Broker(settings.broker, node, f"{node}/status")
        self.presence = Presence()
        self.fixes = 0
        self.broker.retain(f"{node}/info", info_of(model, settings.name, version("wavefix")).to_json())
        self._send_state()

    def send_fix(self, fix: Fix) -> None:
        self.fixes += 1
        position = position_of(fix, self._model, self._name, self.fixes)
        self.broker.send_fresh(f"{self._target}/position", position.to_json(), wait=self._lossless)
        self._send_changes(self.presence.see(fix))

    def send_lost(self) -> None:
        self._send_changes(self.presence.lose())

    def close(self) -> None:
        self.send_lost()
        self.broker.close()

    def _send_changes(self, changes: list[Change]) -> None:
        for kind, zone in changes:
            event = Event(type=kind, target=self._name, zone=zone, time=wall_clock(), id=str(uuid4()))
            self.broker.send_surely(f"{self._target}/event", event.to_json())
        if changes:
            self._send_state()

    def _send_state(self) -> None:
        present, zone = self.presence.present, self.presence.zone
        state = State(target=self._name, node=self._name, present=present, zone=zone, since=wall_clock())
        self.broker.retain(f"{self._target}/state", state.to_json())
