"""Packets to moments, for all of a model's links at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.preprocess.links import Link, LinkTable
from edge.preprocess.moments import Moments
from firmware_bridge.packets import Batch, Layout, Packets

_VALUES_PER_PASS = 2**14  # keeps the temporary arrays in a small processor's cache


class PacketMoments(Protocol):
    """A front end's per-packet moments for one layout."""

    width: int

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats: ...


MomentsFor = Callable[[Layout], PacketMoments]


@dataclass(frozen=True)
class Heard:
    """Usable packets of one layout, with the link [packet] of each."""

    packets: Packets
    link: Indices

    def __getitem__(self, rows: slice) -> "Heard":
        return Heard(self.packets[rows], self.link[rows])


class Preprocessor:
    def __init__(
        self, links: Sequence[Link], moments_for: MomentsFor, aliases: Mapping[str, str] | None = None
    ) -> None:
        self.table = LinkTable(links, aliases)
        self._moments = [moments_for(link.layout) for link in links]
        self._has_rssi = [link.has_rssi for link in links]
        self._kind_of_link = np.array(
            [
                next(
                    i for i, other in enumerate(links) if _same_moments(link, other)
                )  # the first of its kind
                for link in links
            ]
        )
        self.width = max(moments.width for moments in self._moments)

    def select(self, batch: Batch) -> list[Heard]:
        matched = [Heard(*self.table.match(packets)) for packets in batch]
        return [heard for heard in matched if len(heard.link)]

    def packet_moments(self, groups: Sequence[Heard]) -> Floats:
        """[packet, moment] for the groups' packets, one group after another."""
        link = np.concatenate([heard.link for heard in groups])
        kinds = self._kind_of_link[link]
        rows = np.zeros((len(link), self.width), np.float32)
        for kind in set(kinds.tolist()):
            # A live source leaves many small groups; joined, they cost one pass.
            layout, moments = self.table.links[kind].layout, self._moments[kind]
            alike = np.array([heard.packets.layout == layout for heard in groups])
            chosen = [heard.packets for heard, same in zip(groups, alike, strict=True) if same]
            places = np.flatnonzero(alike.repeat([len(heard.link) for heard in groups]))
            csi = np.concatenate([packets.csi for packets in chosen])
            rssi_dbm = np.concatenate([packets.rssi_dbm for packets in chosen])
            wanted = np.flatnonzero(kinds[places] == kind)
            step = max(1, _VALUES_PER_PASS // csi[0].size)
            for start in range(0, len(wanted), step):
                some = wanted[start : start + step]
                levels = rssi_dbm[some] if self._has_rssi[kind] else None
                rows[places[some], : moments.width] = moments(csi[some], levels)
        return rows

    def sum_windows(self, groups: Sequence[Heard], window: Indices, windows: int) -> Moments:
        """Moments [window, link], given the window [packet] of the groups' packets, one after another."""
        links = len(self.table.links)
        slot = window * links + np.concatenate([heard.link for heard in groups])
        count = np.bincount(slot, minlength=windows * links)
        filled = np.flatnonzero(count)
        rows = self.packet_moments(groups)[np.argsort(slot, kind="stable")]
        sums = np.zeros((windows * links, self.width), np.float32)
        start = 0
        for index, packets in zip(filled.tolist(), count[filled].tolist(), strict=True):
            # Several times quicker than `np.add.reduceat`, which walks down the columns.
            np.add.reduce(rows[start : start + packets], out=sums[index])
            start += packets
        return Moments(count.reshape(windows, links).astype(np.float32), sums.reshape(windows, links, -1))


def _same_moments(link: Link, other: Link) -> bool:
    return link.layout == other.layout and link.has_rssi == other.has_rssi
