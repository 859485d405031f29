"""Which links a survey hears often enough to learn from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from edge.features.links import ENOUGH_SENDERS, Link
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.replay import Playable
from training.survey.decoded_once import SurveyCaptures
from training.survey.survey import Recording, Walk

MAX_LINKS, MAX_LEVEL_LINKS = 128, 2048  # with CSI, and with levels alone
_FEWEST_PLACES = 3  # a sender heard at fewer is a passer-by
_FEWEST_PACKETS_ON_A_WALK = 30
# A sender changes its streams and bandwidth as it likes. A layout counts at a place where it carries this
# share of the sender's packets, and is learnt if it counts at this share of the sender's places.
_SHARE_OF_PACKETS, _SHARE_OF_PLACES = 0.3, 0.1


@dataclass(frozen=True)
class Census:
    links: list[Link]  # most heard first
    beyond_limit: list[Link]


def take_census(
    recordings: Iterable[Recording], opener: SurveyCaptures, *, levels_alone: bool = False
) -> Census:
    """levels_alone: keep even the senders that one place hears. A faint access point may be all that marks it."""
    most_links, fewest_places = (MAX_LEVEL_LINKS, 1) if levels_alone else (MAX_LINKS, _FEWEST_PLACES)
    places_of_link: dict[Link, set[object]] = defaultdict(set)
    captures: Counter[Link] = Counter()
    captures_of_sender: Counter[str] = Counter()
    packets: Counter[Link] = Counter()
    carriers: dict[Link, set[float]] = defaultdict(set)
    links_of_place: dict[object, set[Link]] = defaultdict(set)
    for recording in recordings:
        heard = _count_packets(opener.open(recording), carriers)
        of_sender: Counter[str] = Counter()
        for link, count in heard.items():
            of_sender[link.sender] += count
        captures_of_sender.update(of_sender.keys())
        packets.update(heard)
        links_of_place[place := (recording.place, recording.floor)].update(heard)
        for link, count in heard.items():
            if count >= _SHARE_OF_PACKETS * of_sender[link.sender]:
                captures[link] += 1
                walked = isinstance(recording.place, Walk) and count >= _FEWEST_PACKETS_ON_A_WALK
                places_of_link[link] |= {(place, i) for i in range(_FEWEST_PLACES if walked else 1)}
    links = [
        link
        for link, places in places_of_link.items()
        if len(places) >= min(fewest_places, len(links_of_place))
        and captures[link] >= _SHARE_OF_PLACES * captures_of_sender[link.sender]
    ]
    if not links:
        raise WavefixError(
            f"no sender is heard, with the same antennas and bandwidth, at {_FEWEST_PLACES} or more of the "
            f"survey's points. Check the captures with `wavefix {'separate' if opener.waveform else 'inspect'}`."
        )
    links.sort(key=lambda link: (-captures[link], -packets[link], link.sender))
    kept = _within_limit(links, links_of_place, most_links) if len(links) > most_links else links
    is_kept = set(kept)
    return Census(
        [replace(link, carriers_hz=tuple(sorted(carriers[link]))) for link in kept],
        [link for link in links if link not in is_kept],
    )


def _within_limit(
    links: list[Link], links_of_place: Mapping[object, set[Link]], most_links: int
) -> list[Link]:
    """Keep enough links for every place, so that a quiet wing keeps its own, and then the most heard."""
    rank = {link: index for index, link in enumerate(links)}
    heard_at = [sorted(rank[link] for link in heard if link in rank) for heard in links_of_place.values()]
    kept: set[int] = set()
    for wanted in range(1, ENOUGH_SENDERS + 1):
        for heard in heard_at:
            if len(kept.intersection(heard)) < min(wanted, len(heard)):
                kept.add(next(index for index in heard if index not in kept))
    if len(kept) > most_links:
        raise WavefixError(
            f"the survey hears {len(links)} senders or boards, and needs {len(kept)} of them to cover its "
            f"points, but a model takes at most {most_links}. Make a survey and a model for each part of the site."
        )
    spare = [index for index in range(len(links)) if index not in kept]
    return [links[index] for index in sorted(kept.union(spare[: most_links - len(kept)]))]


def _count_packets(capture: Playable, carriers: dict[Link, set[float]]) -> Counter[Link]:
    """Also adds each link's carriers to `carriers`."""
    counts: Counter[Link] = Counter()
    for batch in capture:
        for packets in batch:
            kinds = Counter(zip(packets.sender.tolist(), np.isfinite(packets.rssi_dbm).tolist(), strict=True))
            for (sender, has_rssi), count in kinds.items():
                counts[link := Link(sender, packets.layout, has_rssi)] += count
                carriers[link] |= {packets.carrier_hz} if packets.carrier_hz else set()
    return counts
