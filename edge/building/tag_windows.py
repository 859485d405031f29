"""A board's packets to windows of moments, tag by tag. Other devices' packets go no further."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from edge.features.csi_moments import csi_moments
from edge.features.links import Link
from edge.features.preprocessor import LinkPackets, Preprocessor
from edge.features.windows import TrackedWindower, Windows
from firmware_bridge.packets import Batch, Packets


def allowed_packets(batch: Batch, tags: Mapping[str, str]) -> Iterator[tuple[str, Packets]]:
    """Each listed tag's name and packets; of these, all or none have an RSSI."""
    for packets in batch:
        rows: dict[tuple[str, bool], list[int]] = {}
        for row, kind in enumerate(
            zip(packets.sender.tolist(), np.isfinite(packets.rssi_dbm).tolist(), strict=True)
        ):
            if kind[0] in tags:
                rows.setdefault(kind, []).append(row)
        for (sender, _), own in rows.items():
            yield tags[sender], packets if len(own) == len(packets) else packets[np.array(own)]


@dataclass
class _OpenWindow:
    tag: str
    windower: TrackedWindower
    end_s: float = math.inf  # on the capture's clock


class TagWindows:
    """After a silence, a tag's next packet starts its window. So a slow tag's windows close together on all boards."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._open: dict[Link, _OpenWindow] = {}

    @property
    def next_end_s(self) -> float:
        return min((each.end_s for each in self._open.values()), default=math.inf)

    def add(self, tag: str, packets: Packets) -> Iterator[tuple[str, Link, Windows]]:
        """The windows that one of `allowed_packets` closes."""
        carriers_hz = (packets.carrier_hz,) if packets.carrier_hz else ()
        link = Link(
            str(packets.sender[0]), packets.layout, bool(np.isfinite(packets.rssi_dbm[0])), carriers_hz
        )
        if link not in self._open:
            preprocessor = Preprocessor([link], csi_moments)
            self._open[link] = _OpenWindow(tag, TrackedWindower(preprocessor, np.zeros(1), self._interval_s))
        own = self._open[link]
        closed = own.windower.add([LinkPackets(packets, [0] * len(packets))])
        own.end_s = float(packets.time_s[-1]) + (own.windower.closes_in_s or 0)
        if closed:
            yield tag, link, closed

    def close_before(self, time_s: float) -> Iterator[tuple[str, Link, Windows]]:
        for link in [link for link, own in self._open.items() if own.end_s <= time_s]:
            own = self._open.pop(link)
            if closed := own.windower.add([], flush=True):
                yield own.tag, link, closed
