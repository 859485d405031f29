"""Which packets a model can use."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import compress

import numpy as np

from edge.features.operands import filled
from edge.wording import some
from firmware_bridge.packets import Layout, Packets

ENOUGH_SENDERS = 3  # or boards, heard at one place, for a good position
OTHER_SETUP = "other antennas, bandwidth or channel"  # a reason why packets are left out
UNKNOWN_SENDER = "unknown sender"
_MOST_STRANGERS_REMEMBERED = 8
_MOST_CHANNELS_REMEMBERED = 64
_SAME_CHANNEL_HZ = 2e6


@dataclass(frozen=True)
class Link:
    """One sender as the receiver hears it in one layout."""

    sender: str
    layout: Layout
    has_rssi: bool
    carriers_hz: tuple[float, ...] = ()  # those that it was surveyed on, where the device reports them

    def is_on(self, carrier_hz: float | None) -> bool:
        """On another channel, a sender's signal takes other paths and is as good as a stranger's."""
        if carrier_hz is None or not self.carriers_hz:
            return True
        return any(abs(carrier_hz - surveyed) < _SAME_CHANNEL_HZ for surveyed in self.carriers_hz)

    def __str__(self) -> str:
        carriers = " or ".join(f"{carrier_hz / 1e6:.0f}" for carrier_hz in self.carriers_hz)
        return f"{self.layout}{carriers and f' at {carriers} MHz'}, {'with' if self.has_rssi else 'without'} RSSI"


def carries_signal(packets: Packets) -> list[bool]:
    """[packet]: false where the CSI is all zero, not finite, or too large to square."""
    values = np.ascontiguousarray(packets.csi).reshape(len(packets.csi), -1).view(np.float32)
    means = np.abs(values).dot(filled(values.shape[1], 1 / values.shape[1]))
    return [1e-16 < mean < 1e14 for mean in means.tolist()]


class LinkTable:
    """Sorts packets to links, and remembers enough about the rest to say why they did not fit."""

    def __init__(self, links: Sequence[Link], aliases: Mapping[str, str] | None = None) -> None:
        """aliases: for each sender that has replaced one of the links', the old one's name."""
        self.links = tuple(links)
        self.senders = tuple(dict.fromkeys(link.sender for link in links))
        self.sender_of_link = np.array([self.senders.index(link.sender) for link in links])
        self.used = 0
        self._counts = [0] * len(links)
        self.unused: Counter[str] = Counter()  # by reason
        self._strangers: dict[Link, None] = {}
        self._links_for = lru_cache(_MOST_CHANNELS_REMEMBERED)(
            partial(_links_by_sender, self.links, aliases or {})
        )

    def match(self, packets: Packets) -> tuple[Packets, list[int]]:
        """The usable packets, and the link of each."""
        known = self._links_for(packets.layout, packets.carrier_hz)
        keys = list(zip(packets.sender.tolist(), map(math.isfinite, packets.rssi_dbm.tolist()), strict=True))
        links, usable = [known.get(key, -1) for key in keys], carries_signal(packets)
        if -1 in links or not all(usable):
            for row, link in enumerate(links):
                if link < 0:
                    usable[row] = False
                    self._turn_away(packets, *keys[row])
                elif not usable[row]:
                    self.unused["empty CSI"] += 1
            packets, links = packets[np.array(usable)], list(compress(links, usable))
        self.used += len(links)
        for link in links:
            self._counts[link] += 1
        return packets, links

    def _turn_away(self, packets: Packets, sender: str, has_rssi: bool) -> None:
        surveyed = sender in self.senders
        self.unused[OTHER_SETUP if surveyed else UNKNOWN_SENDER] += 1
        # A surveyed sender in the wrong layout explains more than any number of passers-by.
        if len(self._strangers) < _MOST_STRANGERS_REMEMBERED * (1 + surveyed):
            carriers_hz = (packets.carrier_hz,) if packets.carrier_hz else ()
            self._strangers[Link(sender, packets.layout, has_rssi, carriers_hz)] = None

    def take_counts(self) -> dict[str, int]:
        """Usable packets from each sender since the last call."""
        counts = np.bincount(self.sender_of_link, self._counts).astype(int).tolist()
        self._counts = [0] * len(self.links)
        return dict(zip(self.senders, counts, strict=True))

    def why_nothing_fits(self) -> str:
        for heard in self._strangers:
            if expected := [str(link) for link in self.links if link.sender == heard.sender]:
                return (
                    f"{OTHER_SETUP}: sender {heard.sender} comes as {heard}, but the model "
                    f"expects {' or '.join(expected)}. Set up the radios as in the survey, or survey again"
                )
        if self._strangers:
            return (
                f"no known sender: heard {some(dict.fromkeys(link.sender for link in self._strangers))}, but the model "
                f"knows {some(self.senders)}. Use the model that was trained for this site"
            )
        return "no packet carries CSI"


def _links_by_sender(
    links: Sequence[Link], aliases: Mapping[str, str], layout: Layout, carrier_hz: float | None
) -> dict[tuple[str, bool], int]:
    """The link of a packet in this layout and channel, by its sender and whether it has an RSSI."""
    known = {
        link.sender: index
        for index, link in enumerate(links)
        if link.layout == layout and link.is_on(carrier_hz)
    }
    known |= {new: known[old] for new, old in aliases.items() if old in known}
    return {
        (sender, has_rssi): index
        for sender, index in known.items()
        for has_rssi in (True, links[index].has_rssi)
    }
