"""The packets of one recording, while it is being made."""

import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Floats
from firmware_bridge.generic import MAX_LAYOUTS, write_generic_layouts
from firmware_bridge.packets import Batch, Layout, Packets, join_batches

MAX_BYTES = 32 * 2**20  # of CSI; beyond it, packets are thinned at random
_BYTES_PER_GROUP = 1000  # Python's overhead for one `Packets`


PacketKinds = frozenset[tuple[Layout, float | None]]  # the layouts and carriers that a sender used


@dataclass(frozen=True)
class SenderPackets:
    """One sender in one recording."""

    time_s: Floats  # [packet], ascending
    rssi_dbm: Floats  # [packet]
    kinds: PacketKinds

    def __len__(self) -> int:
        return len(self.time_s)


def by_sender(groups: Iterable[Packets]) -> dict[str, SenderPackets]:
    parts: dict[str, list[Packets]] = defaultdict(list)
    for packets in groups:
        for sender in np.unique(packets.sender).tolist():
            parts[sender].append(packets[packets.sender == sender])
    heard = {}
    for sender, own in parts.items():
        time_s = np.concatenate([packets.time_s for packets in own])
        order = np.argsort(time_s, kind="stable")
        rssi_dbm = np.concatenate([packets.rssi_dbm for packets in own])
        kinds = frozenset((packets.layout, packets.carrier_hz) for packets in own)
        heard[sender] = SenderPackets(time_s[order], rssi_dbm[order], kinds)
    return heard


class RecordingBuffer:
    def __init__(self, started_s: float, is_on_own_clock: bool) -> None:
        """is_on_own_clock: whether the packets' times are already those of the monotonic clock."""
        self.started_s = started_s  # on the monotonic clock; what arrives earlier is left out
        self.groups: list[Packets] = []
        self.counts: Counter[str] = Counter()  # by sender, before any thinning
        # The offset of the capture's clock from the monotonic one, taken from the least delayed packet.
        self.clock_ahead_s = 0.0 if is_on_own_clock else -np.inf
        self._earliest_s = started_s if is_on_own_clock else -np.inf
        self._bytes, self._kept_share = 0, 1.0
        self._rng = np.random.default_rng(0)

    def add(self, batch: Batch, now_s: float) -> None:
        if now_s < self.started_s:
            return
        for packets in filter(len, (each[each.time_s >= self._earliest_s] for each in batch)):
            self.clock_ahead_s = max(self.clock_ahead_s, float(packets.time_s[-1]) - now_s)
            self.counts.update(packets.sender.tolist())
            self._keep(packets, self._kept_share)
        if self._bytes > MAX_BYTES:
            groups, self.groups, self._bytes, self._kept_share = self.groups, [], 0, self._kept_share / 2
            for packets in groups:
                self._keep(packets, 0.5)

    def _keep(self, packets: Packets, share: float) -> None:
        if len(kept := packets[self._rng.random(len(packets)) < share]):
            self.groups.append(kept)
            self._bytes += kept.csi.nbytes + _BYTES_PER_GROUP


def renamed(groups: Iterable[Packets], new_name: Callable[[str], str | None]) -> list[Packets]:
    """Each sender's packets under its new name. Those of a sender that gets none are left out."""
    kept = []
    for packets in groups:
        senders, sender_of_packet = np.unique(packets.sender, return_inverse=True)
        names = np.array([new_name(sender) or "" for sender in senders.tolist()])[sender_of_packet]
        if (is_named := names != "").any():
            kept.append(replace(packets[is_named], sender=names[is_named]))
    return kept


def capture_bytes(groups: list[Packets]) -> bytes:
    """A generic capture, with the commonest layout first and each layout's packets in order of time."""
    layouts = sorted(join_batches(groups), key=len, reverse=True)[:MAX_LAYOUTS]
    in_order = [[packets[np.argsort(packets.time_s, kind="stable")]] for packets in layouts]
    write_generic_layouts(content := io.BytesIO(), in_order)
    return content.getvalue()
