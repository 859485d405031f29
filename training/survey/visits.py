"""A survey's captures, summarised into what training needs.

A visit is one stay at one point: a still capture, or the part of a walk that lies in one small square.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.links import Link
from edge.features.moments import Moments
from edge.features.preprocessor import Preprocessor
from edge.features.windows import INDEPENDENT_PACKETS
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.replay import Playable
from training.survey.decoded_once import SurveyCaptures
from training.survey.recency import recency, session_ranks
from training.survey.routes import Routes
from training.survey.survey import Recording, Walk

# Packets in each run kept of a visit. They vary as live windows do, between slow senders and fast ones.
RUN_PACKETS = np.array([1, 1, 1, 2, 2, 3, 3, 5, 5, 10, 10, 10])
WALK_SQUARE_M = 0.75
_SHORTEST_HOLD_S = 1.0


@dataclass(frozen=True)
class LinkVisits:
    """What one link looked like on each visit that heard it."""

    visit: Indices  # [heard]
    mean: Floats  # [heard, moment]
    runs: Floats  # [heard, run, moment], means over consecutive packets
    run_packets: Indices  # [heard, run]
    share: Floats  # [heard], the chance of appearing in a window that the busiest sender closes
    gap_s: Floats  # [heard], the 95th percentile of the time between packets


@dataclass(frozen=True)
class Visits:
    links: tuple[Link, ...]
    of_link: list[LinkVisits]
    point: Indices  # [visit]
    session: Indices  # [visit]
    xy: Floats  # [visit, 2], metres; the same for all visits to a point
    floor: Indices  # [visit]
    recency: Floats  # [visit], its weight relative to other visits to its point
    # [visit, link]: true where the sender was not there yet, so that its silence says nothing. None if all were.
    not_there_yet: Flags | None = None
    routes: Routes | None = None  # where walks passed more than once

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, keep: Flags) -> "Visits":
        renumbered = np.cumsum(keep) - 1
        of_link = []
        for heard in self.of_link:
            rows = {name: array[keep[heard.visit]] for name, array in vars(heard).items()}
            of_link.append(LinkVisits(**rows | {"visit": renumbered[rows["visit"]]}))
        point = np.unique(self.point[keep], return_inverse=True)[1]
        rest = (self.session[keep], self.xy[keep], self.floor[keep], self.recency[keep])
        not_there_yet = None if self.not_there_yet is None else self.not_there_yet[keep]
        routes = self.routes[keep[self.routes.visit]] if self.routes else None
        routes = replace(routes, visit=renumbered[routes.visit]) if routes else None
        return Visits(self.links, of_link, point, *rest, not_there_yet, routes)

    def came_late(self, link: int) -> bool:
        """Whether the link's sender was added or moved after some of the visits."""
        return self.not_there_yet is not None and bool(self.not_there_yet[:, link].any())

    def since_arrival(self, link: int) -> "Visits":
        """The visits at which the link's sender was in its place, with that link alone."""
        alone = replace(
            self, links=(self.links[link],), of_link=[self.of_link[link]], not_there_yet=None, routes=None
        )
        return alone if self.not_there_yet is None else alone[~self.not_there_yet[:, link]]

    @property
    def points_xy(self) -> Floats:
        """[point, 2]"""
        return self.xy[np.unique(self.point, return_index=True)[1]]

    @property
    def points_floor(self) -> Indices:
        """[point]"""
        return self.floor[np.unique(self.point, return_index=True)[1]]

    @property
    def weight(self) -> Floats:
        """[visit]: newer ones weigh more. At each point they average 1, so that no place becomes likelier."""
        return self.recency / (np.bincount(self.point, self.recency) / np.bincount(self.point))[self.point]

    @property
    def revisited(self) -> Flags:
        """[visit]: whether its point was also surveyed in another session."""
        pairs = np.unique(np.column_stack([self.point, self.session]), axis=0)
        return np.bincount(pairs[:, 0])[self.point] > 1

    @property
    def share_on_routes(self) -> float:
        """The share of the visits that lie on a repeated route."""
        return len(np.unique(self.routes.visit)) / len(self) if self.routes else 0.0

    def windows(self, visit: Indices, run: Indices | None) -> Moments:
        """Moments [window, link] of one run [window] of each visit [window], or of the whole visits."""
        width = max(heard.mean.shape[1] for heard in self.of_link)
        count = np.zeros((len(visit), len(self.links)), np.float32)
        means = np.zeros((*count.shape, width), np.float32)
        for link, heard in enumerate(self.of_link):
            windows, rows = self.rows(link, visit)
            count[windows, link] = 1 if run is None else heard.run_packets[rows, run[windows]]
            values = heard.mean[rows] if run is None else heard.runs[rows, run[windows]]
            means[windows, link, : values.shape[1]] = values
        return Moments(count, means * count[..., None])

    def rows(self, link: int, visit: Indices) -> tuple[Indices, Indices]:
        """Which of these visits heard the link, and their rows in its `LinkVisits`."""
        row_of_visit = np.full(len(self), -1)
        row_of_visit[self.of_link[link].visit] = np.arange(len(self.of_link[link].visit))
        which = np.flatnonzero(row_of_visit[visit] >= 0)
        return which, row_of_visit[visit[which]]


def hold_s(gap_s: float) -> float:
    """How long a link's last packets stand in for new ones, given the longest usual gap between them."""
    return max(_SHORTEST_HOLD_S, 2 * gap_s)


def read_visits(
    recordings: Iterable[Recording],
    captures: SurveyCaptures,
    preprocessor: Preprocessor,
    kept_moments: Callable[[Link], int],
) -> tuple[Visits, list[Recording]]:
    """The visits, and the recording of each. Of each link's moments, the first `kept_moments(link)` are kept."""
    links = preprocessor.links
    widths = [kept_moments(link) for link in links]
    summaries: list[list[tuple[object, ...]]] = [[] for _ in links]
    point_ids: dict[object, int] = {}
    point: list[int] = []
    session, xy, sources = [], [], []
    for recording in recordings:
        time_s, link, moments = read_packets(captures.open(recording), preprocessor, max(widths))
        if not len(time_s):
            continue
        for key, place, rows in stays(recording, time_s):
            busiest = np.bincount(link[rows]).max()
            for index in np.unique(link[rows]).tolist():
                own = rows[link[rows] == index]
                share = min(1.0, INDEPENDENT_PACKETS * len(own) / busiest)
                gap_s = np.quantile(np.diff(time_s[own]), 0.95) if len(own) > 1 else np.nan
                summaries[index].append((len(point), *_summary(moments[own, : widths[index]]), share, gap_s))
            point.append(point_ids.setdefault((key, recording.floor), len(point_ids)))
            # A second pass of a walk crosses other spots in a square, so it is no revisit. See `Routes`.
            session.append("" if isinstance(recording.place, Walk) else recording.session)
            xy.append(place)
            sources.append(recording)
    if unheard := [link.sender for link, rows in zip(links, summaries, strict=True) if not rows]:
        raise WavefixError(f"{unheard[0]} is heard only outside the times of the survey's paths.")
    centres = np.column_stack([np.bincount(point, axis) / np.bincount(point) for axis in np.array(xy).T])
    of_link = [LinkVisits(*map(np.array, zip(*rows, strict=True))) for rows in summaries]
    visits = Visits(
        links,
        of_link,
        np.array(point),
        session_ranks(session),
        centres[point],
        np.array([each.floor for each in sources]),
        recency([each.session for each in sources]),
    )
    return visits, sources


def read_packets(capture: Playable, preprocessor: Preprocessor, width: int) -> tuple[Floats, Indices, Floats]:
    """Time [packet], link [packet] and moments [packet, width] of the usable packets."""
    links: list[Indices] = [np.empty(0, np.intp)]
    times, moments = [np.empty(0)], [np.empty((0, width), np.float32)]
    for batch in capture:
        if groups := preprocessor.select(batch).groups:
            times += [heard.packets.time_s for heard in groups]
            links += [np.array(heard.link) for heard in groups]
            moments.append(preprocessor.packet_moments(groups)[:, :width].copy())
    return np.concatenate(times), np.concatenate(links), np.concatenate(moments)


def stays(recording: Recording, time_s: Floats) -> Sequence[tuple[object, Floats, Indices]]:
    """For each visit in a recording: what identifies its point, where it was, and its packets."""
    place = recording.place
    if not isinstance(place, Walk):
        return [(np.round(place, 3).tobytes(), np.array(place), np.arange(len(time_s)))]
    recording.check_clock(time_s)
    rows, xy = recording.truth(time_s)
    squares, square = np.unique(np.floor(xy / WALK_SQUARE_M), axis=0, return_inverse=True)
    order = np.argsort(square.ravel(), kind="stable")
    members = np.split(order, np.cumsum(np.bincount(square.ravel()))[:-1])
    return [(tuple(key), xy[own].mean(axis=0), rows[own]) for key, own in zip(squares, members, strict=True)]


def _summary(moments: Floats) -> tuple[Floats, Floats, Indices]:
    """The mean of moments [packet, moment], and the means and lengths of runs spread evenly through them."""
    lengths = np.minimum(RUN_PACKETS, len(moments))
    spread = np.arange(len(lengths)) * 0.618 % 1  # golden-ratio steps: runs of one length lie far apart
    starts = (spread * (len(moments) - lengths + 1)).astype(int)
    runs = [
        moments[start : start + length].mean(axis=0) for start, length in zip(starts, lengths, strict=True)
    ]
    return moments.mean(axis=0, dtype=np.float64).astype(np.float32), np.array(runs), lengths
