"""Telling the log which senders' packets are being left out, without naming passers-by."""

import logging
from collections.abc import Mapping

from firmware_bridge.screening import FAULT_MEANINGS, FAULT_REMEDIES, FROZEN, PacketScreen

_FEWEST_PACKETS = 10  # a stray empty or noisy packet is only counted
_REMINDER_S = 3600.0

log = logging.getLogger(__name__)


class FaultLog:
    """Logs each fault of each sender when it begins, and once an hour while it lasts."""

    def __init__(self, names: Mapping[str, str]) -> None:
        """names: for each sender that may be named, by its address. All the others share one nameless line."""
        self.names = names
        self._counted: dict[tuple[str, str], int] = {}  # the screen's counts at the last look
        self._logged_s: dict[tuple[str | None, str], float] = {}  # by name and reason

    def look_at(self, screen: PacketScreen, now_s: float) -> None:
        for (sender, reason), count in screen.left_out.items():
            is_lasting = reason == FROZEN or count >= _FEWEST_PACKETS
            if is_lasting and count != self._counted.get((sender, reason)):
                self._log(self.names.get(sender), reason, now_s)
        self._counted = dict(screen.left_out)

    def _log(self, name: str | None, reason: str, now_s: float) -> None:
        if (name, reason) in self._logged_s and now_s - self._logged_s[name, reason] < _REMINDER_S:
            return
        self._logged_s[name, reason] = now_s
        log.warning(
            "Leaving out packets from %s (%s): %s. %s",
            name or "an unlisted sender, which `wavefix doctor` can name",
            reason,
            FAULT_MEANINGS[reason],
            FAULT_REMEDIES[reason],
        )
