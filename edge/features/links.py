"""Which packets a model can use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edge.arrays import Flags
from firmware_bridge.packets import LEVEL_ONLY, Layout, Packets

ENOUGH_SENDERS = 3  # or boards, heard at one place, for a good position
OTHER_SETUP = "other antennas, bandwidth or channel"  # a reason why packets are left out
UNKNOWN_SENDER = "unknown sender"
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
        """Whether it was surveyed on this channel. On another one, its fading is unrelated to the survey's."""
        if carrier_hz is None or not self.carriers_hz:
            return True
        return any(abs(carrier_hz - surveyed) < _SAME_CHANNEL_HZ for surveyed in self.carriers_hz)

    def __str__(self) -> str:
        if self.layout == LEVEL_ONLY and self.has_rssi:
            return str(self.layout)
        carriers = " or ".join(f"{carrier_hz / 1e6:.0f}" for carrier_hz in self.carriers_hz)
        return f"{self.layout}{carriers and f' at {carriers} MHz'}, {'with' if self.has_rssi else 'without'} RSSI"


Unmatched = list[tuple[Link, int]]  # links that a model lacks, each with its number of packets


def carries_signal(packets: Packets) -> Flags:
    """[packet]: false where the CSI is all zero, not finite, or too large to square."""
    mean = np.abs(packets.csi).mean(axis=(1, 2, 3))
    return (mean > 1e-16) & (mean < 1e14)


class LinkTable:
    """Finds the link of each packet."""

    def __init__(self, links: Sequence[Link], aliases: Mapping[str, str] | None = None) -> None:
        """aliases: for each sender that has replaced one of the links', the old one's name."""
        self._links, self._aliases = links, aliases or {}
        self._links_for = lru_cache(_MOST_CHANNELS_REMEMBERED)(self._links_by_sender)

    def match(self, packets: Packets) -> tuple[Packets, list[int], Unmatched]:
        """The packets that belong to a link, the link of each, and what the others were."""
        known = self._links_for(packets.layout, packets.carrier_hz)
        keys = list(zip(packets.sender.tolist(), np.isfinite(packets.rssi_dbm).tolist(), strict=True))
        links = [known[key] for key in keys if key in known]
        if len(links) == len(keys):
            return packets, links, []
        carriers_hz = (packets.carrier_hz,) if packets.carrier_hz else ()
        unmatched = [
            (Link(sender, packets.layout, has_rssi, carriers_hz), count)
            for (sender, has_rssi), count in Counter(key for key in keys if key not in known).items()
        ]
        return packets[np.array([key in known for key in keys])], links, unmatched

    def _links_by_sender(self, layout: Layout, carrier_hz: float | None) -> dict[tuple[str, bool], int]:
        """The link of a packet in this layout and channel, by its sender and whether it has an RSSI."""
        known = {
            link.sender: index
            for index, link in enumerate(self._links)
            if link.layout == layout and link.is_on(carrier_hz)
        }
        known |= {new: known[old] for new, old in self._aliases.items() if old in known}
        return {
            (sender, has_rssi): index
            for sender, index in known.items()
            for has_rssi in (True, self._links[index].has_rssi)
        }
