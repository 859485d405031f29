"""Packets to moments, for all of a model's links at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from typing import NamedTuple, Protocol

import numpy as np

from edge.arrays import Complexes, Floats
from edge.features.links import Link, LinkTable, Unmatched
from edge.features.moments import Moments
from firmware_bridge.packets import Batch, Layout, Packets

_VALUES_PER_PASS = 2**15  # keeps the temporary arrays in a small processor's cache
_FEW_MOMENTS = 16  # so few, as a level has, are summed for all links in one call


class PacketMoments(Protocol):
    """A front end's per-packet moments for one layout."""

    width: int

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats: ...


MomentsFor = Callable[[Layout], PacketMoments]


class LinkPackets(NamedTuple):
    """Packets whose links all have one kind of moments."""

    packets: Packets
    link: list[int]  # [packet]


class Selection(NamedTuple):
    groups: list[LinkPackets]
    unmatched: Unmatched


class Preprocessor:
    def __init__(
        self, links: Sequence[Link], moments_for: MomentsFor, aliases: Mapping[str, str] | None = None
    ) -> None:
        self.links, self._table = tuple(links), LinkTable(links, aliases)
        self._moments = [moments_for(link.layout) for link in links]
        # Links of one kind have the same moments. A kind is numbered as its first link.
        first: dict[tuple[Layout, bool], int] = {}
        self._kind = [first.setdefault((link.layout, link.has_rssi), at) for at, link in enumerate(links)]
        self.width = max(moments.width for moments in self._moments)

    def select(self, batch: Batch) -> Selection:
        """Sort a batch's packets to the links."""
        selection = Selection([], [])
        for packets in batch:
            packets, links, unmatched = self._table.match(packets)
            selection.unmatched.extend(unmatched)
            kinds = [self._kind[link] for link in links]
            for kind in set(kinds):
                own = [each == kind for each in kinds]
                selection.groups.append(
                    LinkPackets(packets if all(own) else packets[own], list(compress(links, own)))
                )
        return selection

    def packet_moments(self, groups: Sequence[LinkPackets]) -> Floats:
        """[packet, moment] for the groups' packets, one group after another."""
        rows = [self._moments_of([group]) for group in groups]
        return np.concatenate([np.pad(some, ((0, 0), (0, self.width - some.shape[1]))) for some in rows])

    def sum_windows(self, groups: Sequence[LinkPackets], window: Iterable[int], windows: int) -> Moments:
        """Moments [window, link], given the window [packet] of the groups' packets, one after another."""
        # A live source leaves many small groups; joined by kind, they cost one pass.
        groups_of_kind: dict[int, list[LinkPackets]] = defaultdict(list)
        slots_of_kind: dict[int, list[tuple[int, int]]] = defaultdict(list)  # each packet's link and window
        window = iter(window)
        for group in groups:
            groups_of_kind[kind := self._kind[group.link[0]]].append(group)
            slots_of_kind[kind].extend(zip(group.link, window, strict=False))
        count = np.zeros((windows, len(self.links)), np.float32)
        sums = np.zeros((windows, len(self.links), self.width), np.float32)
        for kind, slots in slots_of_kind.items():
            moments, packets_of_slot = self._moments_of(groups_of_kind[kind]), defaultdict(list)
            if moments.shape[1] <= _FEW_MOMENTS:
                link_of, window_of = map(np.array, zip(*slots, strict=True))
                np.add.at(count, (window_of, link_of), np.float32(1))
                np.add.at(sums[:, :, : moments.shape[1]], (window_of, link_of), moments)
                continue
            ones = np.ones(len(slots), np.float32)  # a product sums rows faster than `sum` does
            for packet, slot in enumerate(slots):
                packets_of_slot[slot].append(packet)
            for (link, index), packets in packets_of_slot.items():
                count[index, link] = len(packets)
                ones[: len(packets)].dot(
                    moments.take(packets, axis=0), out=sums[index, link, : moments.shape[1]]
                )
        return Moments(count, sums)

    def _moments_of(self, alike: Sequence[LinkPackets]) -> Floats:
        """[packet, moment] of groups of one kind."""
        link, csi, rssi_dbm = alike[0].link[0], alike[0].packets.csi, alike[0].packets.rssi_dbm
        if len(alike) > 1:
            csi = np.concatenate([group.packets.csi for group in alike])
            rssi_dbm = np.concatenate([group.packets.rssi_dbm for group in alike])
        moments, has_rssi = self._moments[link], self.links[link].has_rssi
        if csi.size <= _VALUES_PER_PASS:
            return moments(csi, rssi_dbm if has_rssi else None)
        step = 1 + _VALUES_PER_PASS // csi[0].size
        passes = [
            moments(csi[start : start + step], rssi_dbm[start : start + step] if has_rssi else None)
            for start in range(0, len(csi), step)
        ]
        return np.concatenate(passes)
