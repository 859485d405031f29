"""Fixes and silences as events."""

from dataclasses import dataclass
from typing import Literal

from edge.fix import Fix

EventType = Literal["enter", "leave", "lost", "found"]
Change = tuple[EventType, str | None, int | None]  # with the zone entered or left, and the floor


@dataclass
class Presence:
    """Every `enter` is followed by its `leave`, and every `found` by a `lost`."""

    present: bool = False
    zone: str | None = None
    floor: int | None = None

    def see(self, fix: Fix) -> list[Change]:
        changes: list[Change] = [] if self.present else [("found", None, None)]
        self.present = True
        return changes if fix.quality == "unfamiliar" else changes + self._move_to(fix.zone, fix.floor)

    def lose(self) -> list[Change]:
        if not self.present:
            return []
        self.present = False
        return [*self._move_to(None, None), ("lost", None, None)]

    def _move_to(self, zone: str | None, floor: int | None) -> list[Change]:
        if (zone, floor) == (self.zone, self.floor):
            return []
        changes: list[Change] = [("leave", self.zone, self.floor), ("enter", zone, floor)]
        self.zone, self.floor = zone, floor
        return [change for change in changes if change[1] is not None]
