"""Packets to moments, for all of a model's links at once."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edge.arrays import Complexes, Flags, Floats, Indices
from edge.preprocess.links import Link, LinkTable
from edge.preprocess.moments import Moments
from edge.preprocess.operands import filled, joined
from firmware_bridge.packets import Batch, Layout, Packets

_VALUES_PER_PASS = 2**14  # keeps the temporary arrays in a small processor's cache


class PacketMoments(Protocol):
    """A front end's per-packet moments for one layout."""

    width: int

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats: ...


MomentsFor = Callable[[Layout], PacketMoments]


@dataclass(slots=True)
class Heard:
    """Usable packets whose links have one kind of moments, with the link [packet] of each."""

    packets: Packets
    link: Indices

    def __getitem__(self, rows: Flags) -> "Heard":
        return Heard(self.packets[rows], self.link[rows])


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
            kinds = {self._kind[link] for link in set(heard.link.tolist())}
            groups += (
                [heard]
                if len(kinds) == 1
                else [heard[np.take(self._kind, heard.link) == kind] for kind in kinds]
            )
        return groups

    def packet_moments(self, groups: Sequence[Heard]) -> Floats:
        """[packet, moment] for the groups' packets, one group after another."""
        rows = [self._moments_of([heard]) for heard in groups]
        return joined([np.pad(some, ((0, 0), (0, self.width - some.shape[1]))) for some in rows])

    def sum_windows(self, groups: Sequence[Heard], window: Sequence[int] | Indices, windows: int) -> Moments:
        """Moments [window, link], given the window [packet] of the groups' packets, one after another."""
        # A live source leaves many small groups; joined by kind, they cost one pass.
        kinds: dict[int, tuple[list[Heard], list[tuple[int, int]]]] = {}
        start = 0
        for heard in groups:
            link = heard.link.tolist()
            alike, slots = kinds.setdefault(self._kind[link[0]], ([], []))
            alike.append(heard)
            slots += zip(window[start : start + len(link)], link, strict=True)
            start += len(link)
        count = np.zeros((windows, len(self._kind)), np.float32)
        sums = np.zeros((windows, len(self._kind), self.width), np.float32)
        for alike, slots in kinds.values():
            moments, members = self._moments_of(alike), defaultdict(list)
            for packet, slot in enumerate(slots):
                members[slot].append(packet)
            for slot, packets in members.items():
                count[slot] = len(packets)
                filled(len(packets), 1).dot(moments.take(packets, 0), sums[slot][: moments.shape[1]])
        return Moments(count, sums)

    def _moments_of(self, alike: Sequence[Heard]) -> Floats:
        """[packet, moment] of groups of one kind, in that kind's own width."""
        link = alike[0].link[0]
        moments, has_rssi = self._moments[link], self.table.links[link].has_rssi
        csi = joined([heard.packets.csi for heard in alike])
        rssi_dbm = joined([heard.packets.rssi_dbm for heard in alike])
        step = max(1, _VALUES_PER_PASS * len(csi) // csi.size)
        passes = [slice(start, start + step) for start in range(0, len(csi), step)]
        return joined([moments(csi[some], rssi_dbm[some] if has_rssi else None) for some in passes])
