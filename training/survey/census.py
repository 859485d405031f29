"""Which links a survey hears often enough to learn from."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from edge.blind.waveform import Waveform
from edge.preprocess.links import Link, carries_signal
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.replay import Playable
from training.survey.survey import Recording, Walk

MAX_LINKS = 128
_FEWEST_PLACES = 3  # a sender heard at fewer is a passer-by
_FEWEST_PACKETS_ON_A_WALK = 30
# A sender changes its streams and bandwidth as it likes. A layout counts at a place where it carries this
# share of the sender's packets, and is learnt if it counts at this share of the sender's places.
_SHARE_OF_PACKETS, _SHARE_OF_PLACES = 0.3, 0.1


def find_links(recordings: Iterable[Recording], waveform: Waveform | None) -> list[Link]:
    """The links, most heard first."""
    places_of_link: dict[Link, set[object]] = defaultdict(set)
    captures: Counter[Link] = Counter()
    captures_of_sender: Counter[str] = Counter()
    packets: Counter[Link] = Counter()
    carriers: dict[Link, set[float]] = defaultdict(set)
    all_places = set()
    for recording in recordings:
        heard = _count_packets(recording.open(waveform), carriers)
        of_sender: Counter[str] = Counter()
        for link, count in heard.items():
            of_sender[link.sender] += count
        captures_of_sender.update(of_sender.keys())
        packets += heard
        all_places.add(place := (recording.place, recording.floor))
        for link, count in heard.items():
            if count >= _SHARE_OF_PACKETS * of_sender[link.sender]:
                captures[link] += 1
                walked = isinstance(recording.place, Walk) and count >= _FEWEST_PACKETS_ON_A_WALK
                places_of_link[link] |= {(place, i) for i in range(_FEWEST_PLACES if walked else 1)}
    links = [
        link
        for link, places in places_of_link.items()
        if len(places) >= min(_FEWEST_PLACES, len(all_places))
        and captures[link] >= _SHARE_OF_PLACES * captures_of_sender[link.sender]
    ]
    if not links:
        raise WavefixError(
            f"no sender is heard, with the same antennas and bandwidth, at {_FEWEST_PLACES} or more of the "
            f"survey's points. Check the captures with `wavefix {'separate' if waveform else 'inspect'}`."
        )
    links.sort(key=lambda link: (-captures[link], -packets[link], link.sender))
    return [replace(link, carriers_hz=tuple(sorted(carriers[link]))) for link in links[:MAX_LINKS]]


def _count_packets(capture: Playable, carriers: dict[Link, set[float]]) -> Counter[Link]:
    """Also adds each link's carriers to `carriers`."""
    counts: Counter[Link] = Counter()
    for batch in capture:
        for packets in batch:
            usable = carries_signal(packets)
            kinds = Counter(
                zip(
                    packets.sender[usable].tolist(),
                    np.isfinite(packets.rssi_dbm[usable]).tolist(),
                    strict=True,
                )
            )
            for (sender, has_rssi), count in kinds.items():
                counts[link := Link(sender, packets.layout, has_rssi)] += count
                carriers[link] |= {packets.carrier_hz} if packets.carrier_hz else set()
    return counts
