"""Which packets a model can use."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Flags, Indices
from firmware_bridge.packets import Layout, Packets

_MOST_STRANGERS_REMEMBERED = 8
_MOST_NAMES_SHOWN = 6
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


def carries_signal(packets: Packets) -> Flags:
    """[packet]: false where the CSI is all zero, or not finite."""
    values = np.ascontiguousarray(packets.csi).reshape(len(packets), -1).view(np.float32)
    energy = np.einsum("pv,pv->p", values, values)
    return np.isfinite(energy) & (energy > 1e-30)


class LinkTable:
    """Sorts packets to links, and remembers enough about the rest to say why they did not fit."""

    def __init__(self, links: Sequence[Link], aliases: Mapping[str, str] | None = None) -> None:
        """aliases: for each sender that has replaced one of the links', the old one's name."""
        self.links = tuple(links)
        self.senders = tuple(dict.fromkeys(link.sender for link in links))
        self.sender_of_link = np.array([self.senders.index(link.sender) for link in links])
        self.used = 0
        self._counts = np.zeros(len(links), np.int64)
        self.unused: Counter[str] = Counter()  # by reason
        self._strangers: dict[Link, None] = {}
        self._by_layout: dict[Layout, dict[str, int]] = {}
        for index, link in enumerate(links):
            self._by_layout.setdefault(link.layout, {})[link.sender] = index
        for known in self._by_layout.values():
            known |= {new: known[old] for new, old in (aliases or {}).items() if old in known}
        self._needs_rssi = np.array([link.has_rssi for link in links])

    def match(self, packets: Packets) -> tuple[Packets, Indices]:
        """The usable packets, and the link of each."""
        known = self._by_layout.get(packets.layout, {})
        if packets.carrier_hz is not None:
            known = {
                sender: index
                for sender, index in known.items()
                if self.links[index].is_on(packets.carrier_hz)
            }
        link = np.array([known.get(sender, -1) for sender in packets.sender.tolist()])
        has_rssi = np.isfinite(packets.rssi_dbm)
        fits = (link >= 0) & (has_rssi | ~self._needs_rssi[link])
        usable = fits & carries_signal(packets)
        used = int(np.count_nonzero(usable))
        self.used += used
        self._counts += np.bincount(link[usable], minlength=len(self.links))
        if used == len(packets):
            return packets, link
        self.unused["empty CSI"] += int(np.count_nonzero(fits)) - used
        for sender, with_rssi in zip(packets.sender[~fits].tolist(), has_rssi[~fits].tolist(), strict=True):
            surveyed = sender in self.senders
            self.unused["other antennas, bandwidth or channel" if surveyed else "unknown sender"] += 1
            # A surveyed sender in the wrong layout explains more than any number of passers-by.
            if len(self._strangers) < _MOST_STRANGERS_REMEMBERED * (1 + surveyed):
                carriers_hz = (packets.carrier_hz,) if packets.carrier_hz else ()
                self._strangers[Link(sender, packets.layout, with_rssi, carriers_hz)] = None
        return packets[usable], link[usable]

    def take_counts(self) -> dict[str, int]:
        """Usable packets from each sender since the last call."""
        counts = np.bincount(self.sender_of_link, self._counts).astype(int).tolist()
        self._counts[:] = 0
        return dict(zip(self.senders, counts, strict=True))

    def why_nothing_fits(self) -> str:
        for heard in self._strangers:
            if expected := [str(link) for link in self.links if link.sender == heard.sender]:
                return (
                    f"other antennas, bandwidth or channel: sender {heard.sender} comes as {heard}, but the model "
                    f"expects {' or '.join(expected)}. Set up the radios as in the survey, or survey again"
                )
        if self._strangers:
            return (
                f"no known sender: heard {_some([link.sender for link in self._strangers])}, but the model "
                f"knows {_some(self.senders)}. Use the model that was trained for this site"
            )
        return "no packet carries CSI"


def _some(names: Sequence[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:_MOST_NAMES_SHOWN]) + (" and others" if len(unique) > _MOST_NAMES_SHOWN else "")
