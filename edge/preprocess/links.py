"""Which packets a model can use."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge.arrays import Indices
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


def carries_signal(packets: Packets) -> list[bool]:
    """[packet]: false where the CSI is all zero, not finite, or too large to square."""
    magnitudes = np.abs(packets.csi).reshape(len(packets.csi), -1)
    return [1e-15 < peak < 1e17 for peak in np.maximum.reduce(magnitudes, 1).tolist()]


class LinkTable:
    """Sorts packets to links, and remembers enough about the rest to say why they did not fit."""

    def __init__(self, links: Sequence[Link], aliases: Mapping[str, str] | None = None) -> None:
        """aliases: for each sender that has replaced one of the links', the old one's name."""
        self.links = tuple(links)
        self.senders = tuple(dict.fromkeys(link.sender for link in links))
        self.sender_of_link = np.array([self.senders.index(link.sender) for link in links])
        self.used = 0
        self._counts = dict.fromkeys(self.senders, 0)
        self.unused: Counter[str] = Counter()  # by reason
        self._strangers: dict[Link, None] = {}
        self._by_layout: dict[Layout, dict[str, int]] = {}
        for index, link in enumerate(links):
            self._by_layout.setdefault(link.layout, {})[link.sender] = index
        for known in self._by_layout.values():
            known |= {new: known[old] for new, old in (aliases or {}).items() if old in known}

    def match(self, packets: Packets) -> tuple[Packets, Indices]:
        """The usable packets, and the link of each."""
        known, carrier_hz = self._by_layout.get(packets.layout, {}), packets.carrier_hz
        if carrier_hz is not None:
            known = {sender: index for sender, index in known.items() if self.links[index].is_on(carrier_hz)}
        senders, levels = packets.sender.tolist(), packets.rssi_dbm.tolist()
        signal = carries_signal(packets) if known else []
        rows, links = [], []
        for row, (sender, rssi_dbm) in enumerate(zip(senders, levels, strict=True)):
            index, has_rssi = known.get(sender), math.isfinite(rssi_dbm)
            if index is None or (self.links[index].has_rssi and not has_rssi):
                self._turn_away(sender, packets, has_rssi)
            elif signal[row]:
                rows.append(row)
                links.append(index)
                self._counts[self.links[index].sender] += 1
            else:
                self.unused["empty CSI"] += 1
        self.used += len(rows)
        return packets if len(rows) == len(senders) else packets[np.array(rows, np.intp)], np.array(
            links, np.intp
        )

    def _turn_away(self, sender: str, packets: Packets, has_rssi: bool) -> None:
        surveyed = sender in self._counts
        self.unused["other antennas, bandwidth or channel" if surveyed else "unknown sender"] += 1
        # A surveyed sender in the wrong layout explains more than any number of passers-by.
        if len(self._strangers) < _MOST_STRANGERS_REMEMBERED * (1 + surveyed):
            carriers_hz = (packets.carrier_hz,) if packets.carrier_hz else ()
            self._strangers[Link(sender, packets.layout, has_rssi, carriers_hz)] = None

    def take_counts(self) -> dict[str, int]:
        """Usable packets from each sender since the last call."""
        counts, self._counts = self._counts, dict.fromkeys(self.senders, 0)
        return counts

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
