"""Fixes and silences as events."""

from dataclasses import dataclass
from typing import Literal

from edge.fix import Fix

EventType = Literal["enter", "leave", "lost", "found"]
Change = tuple[EventType, str | None]  # with the zone entered or left


@dataclass
class Presence:
    """Every `enter` is followed by its `leave`, and every `found` by a `lost`."""

    present: bool = False
    zone: str | None = None

    def see(self, fix: Fix) -> list[Change]:
        changes: list[Change] = [] if self.present else [("found", None)]
        self.present = True
        return changes if fix.quality == "unfamiliar" else changes + self._move_to(fix.zone)

    def lose(self) -> list[Change]:
        if not self.present:
            return []
        self.present = False
        return [*self._move_to(None), ("lost", None)]

    def _move_to(self, zone: str | None) -> list[Change]:
        left, self.zone = self.zone, zone
        changes: list[Change] = [("leave", left), ("enter", zone)]
        return [change for change in changes if change[1] is not None and left != zone]
