"""Packets to moments, for all of a model's links at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Protocol

import numpy as np

from edge.arrays import Complexes, Floats
from edge.features.links import Link, LinkTable
from edge.features.moments import Moments
from edge.features.operands import filled
from firmware_bridge.packets import Batch, Layout, Packets

_VALUES_PER_PASS = 2**15  # keeps the temporary arrays in a small processor's cache


class PacketMoments(Protocol):
    """A front end's per-packet moments for one layout."""

    width: int

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats: ...


MomentsFor = Callable[[Layout], PacketMoments]


@dataclass(slots=True)
class Heard:
    """Usable packets whose links have one kind of moments, with the link [packet] of each."""

    packets: Packets
    link: list[int]

    def __getitem__(self, rows: list[bool]) -> "Heard":
        return Heard(self.packets[rows], list(compress(self.link, rows)))


class Preprocessor:
    def __init__(
        self, links: Sequence[Link], moments_for: MomentsFor, aliases: Mapping[str, str] | None = None
    ) -> None:
        self.table = LinkTable(links, aliases)
        self._moments = [moments_for(link.layout) for link in links]
        # Links of one kind have the same moments. A kind is numbered as its first link.
        kinds = [(link.layout, link.has_rssi) for link in links]
        self._kind = [kinds.index(kind) for kind in kinds]
        self.width = max(moments.width for moments in self._moments)

    def select(self, batch: Batch) -> list[Heard]:
        groups = []
        for packets in batch:
            heard = Heard(*self.table.match(packets))
            if len(kinds := set(map(self._kind.__getitem__, heard.link))) == 1:
                groups.append(heard)
            else:
                groups += [heard[[self._kind[link] == kind for link in heard.link]] for kind in kinds]
        return groups

    def packet_moments(self, groups: Sequence[Heard]) -> Floats:
        """[packet, moment] for the groups' packets, one group after another."""
        rows = [self._moments_of([heard]) for heard in groups]
        return np.concatenate([np.pad(some, ((0, 0), (0, self.width - some.shape[1]))) for some in rows])

    def sum_windows(self, groups: Sequence[Heard], window: Iterable[int], windows: int) -> Moments:
        """Moments [window, link], given the window [packet] of the groups' packets, one after another."""
        # A live source leaves many small groups; joined by kind, they cost one pass.
        kinds: dict[int, tuple[list[Heard], list[tuple[int, int]]]] = {}
        window = iter(window)
        for heard in groups:
            alike, slots = kinds.setdefault(self._kind[heard.link[0]], ([], []))
            alike.append(heard)
            slots += zip(heard.link, window, strict=False)
        count = np.zeros((windows, len(self._kind)), np.float32)
        sums = np.zeros((windows, len(self._kind), self.width), np.float32)
        for alike, slots in kinds.values():
            moments, members = self._moments_of(alike), defaultdict(list)
            for packet, slot in enumerate(slots):
                members[slot].append(packet)
            for (link, index), packets in members.items():
                count[index, link] = len(packets)
                filled(len(packets), 1).dot(moments.take(packets, 0), sums[index, link, : moments.shape[1]])
        return Moments(count, sums)

    def _moments_of(self, alike: Sequence[Heard]) -> Floats:
        """[packet, moment] of groups of one kind."""
        link, csi, rssi_dbm = alike[0].link[0], alike[0].packets.csi, alike[0].packets.rssi_dbm
        if len(alike) > 1:
            csi = np.concatenate([heard.packets.csi for heard in alike])
            rssi_dbm = np.concatenate([heard.packets.rssi_dbm for heard in alike])
        return _in_passes(self._moments[link], csi, rssi_dbm if self.table.links[link].has_rssi else None)


def _in_passes(moments: PacketMoments, csi: Complexes, rssi_dbm: Floats | None) -> Floats:
    if csi.size <= _VALUES_PER_PASS:
        return moments(csi, rssi_dbm)
    step = max(1, _VALUES_PER_PASS // csi[0].size)
    passes = [slice(start, start + step) for start in range(0, len(csi), step)]
    return np.concatenate(
        [moments(csi[some], None if rssi_dbm is None else rssi_dbm[some]) for some in passes]
    )
