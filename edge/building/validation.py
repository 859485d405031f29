"""Checking each board's window against the model, and putting it on the locator's clock."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from edge.arrays import Floats
from edge.building.messages import MOMENT_TYPE, MomentsMessage, layout_name, sent_moments, why_invalid
from edge.clocks import MAX_LAG_S, BoardClocks
from edge.features.links import OTHER_SETUP, Link
from firmware_bridge.packets import sender_spelling

_LOUDEST_DB = 300.0  # either way; without an RSSI, the level is in the device's own scale
_MOST_BOARDS_NAMED = 200

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class BoardWindow:
    """One board's, of one tag."""

    board: str
    link: int
    time_s: float  # its end, on the monotonic clock; in a replay, since the capture began
    arrived_s: float
    message: MomentsMessage
    means: Floats  # [moment]


class WindowValidator:
    def __init__(self, links: Sequence[Link], aliases: Mapping[str, str], drops: Counter[str]) -> None:
        """aliases: for each board that has replaced one of the model's, the old one's name."""
        self._links, self._drops = links, drops
        self._link_of = {
            (link.sender, layout_name(link.layout), link.has_rssi): i for i, link in enumerate(links)
        }
        self._bytes = [sent_moments(link.layout) * MOMENT_TYPE.itemsize for link in links]
        self.boards = dict.fromkeys(link.sender for link in links)
        # The settings respell whatever looks like an address, and a board's name may.
        spelt = {sender_spelling(board): board for board in self.boards}
        self._aliases = {new: spelt.get(old, old) for new, old in aliases.items()}
        self._clocks = BoardClocks()
        self._named: set[str] = set(self.boards)

    def window(self, board: str, payload: bytes | None, arrived_s: float) -> BoardWindow | None:
        """None, with the reason counted, if it cannot be used."""
        result = self._check(board, payload, arrived_s)
        if isinstance(result, str):
            self.refuse(board, result)
            return None
        return result

    def refuse(self, board: str, reason: str) -> None:
        if (
            len(self._named) < len(self.boards) + _MOST_BOARDS_NAMED
            and len(board) <= 64
            and board.isprintable()
        ):
            self._named.add(board)
        key = f"{reason}: {board}" if board in self._named else reason
        if not self._drops[key]:
            log.warning("Skipping a message, and counting any more like it: %s.", key)
        self._drops[key] += 1

    def _check(self, name: str, payload: bytes | None, arrived_s: float) -> BoardWindow | str:
        if payload is None:
            return "oversized"
        try:
            message = MomentsMessage.model_validate_json(payload)
        except ValidationError as error:
            return why_invalid(error)
        if (
            board := self._aliases.get(sender_spelling(name), name) if self._aliases else name
        ) not in self.boards:
            return "unknown board"
        link = self._link_of.get((board, message.layout, message.rssi))
        if link is None or not self._links[link].is_on(message.carrier_hz):
            return OTHER_SETUP
        if len(message.means) != self._bytes[link]:
            return "malformed"
        means = np.frombuffer(message.means, MOMENT_TYPE)
        if not np.isfinite(means).all() or abs(float(means[0])) > _LOUDEST_DB:
            return "malformed"
        if message.replayed:
            return BoardWindow(board, link, message.clock_s, arrived_s, message, means)
        lag_s = self._clocks.lag_s(name, message.boot, message.clock_s, arrived_s)
        return (
            "late"
            if lag_s > MAX_LAG_S
            else BoardWindow(board, link, arrived_s - lag_s, arrived_s, message, means)
        )
