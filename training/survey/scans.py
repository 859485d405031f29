"""A survey of levels alone, as visits. Each scan is a visit of its own, since what one scan hears together matters.

Where readings do not come as scans, as from boards, a scan is a window such as the daemon would cut.
Levels are [scan, link] in dBm throughout, and NaN where a link was not heard.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edge.arrays import Floats, Indices
from edge.features.preprocessor import Preprocessor
from edge.features.windows import DEFAULT_INTERVAL_S, ScanWindower, TrackedWindower
from edge.inference.levels import levels_of
from firmware_bridge.errors import WavefixError
from firmware_bridge.level_log import find_log_header, name_column_of
from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import LEVEL_ONLY, whole_instants
from firmware_bridge.table import CsvFile
from training.survey.decoded_once import SurveyCaptures
from training.survey.recency import recency, session_ranks
from training.survey.survey import Recording, Survey, Walk
from training.survey.visits import RUN_PACKETS, LinkVisits, Visits, hold_s, stays

_MOST_SAMPLED = 32  # recordings, to find how often readings come
_MOST_SCANS_OF_A_VISIT = 200


def holds_levels_alone(recordings: Sequence[Recording], captures: SurveyCaptures) -> bool:
    return all(
        packets.layout == LEVEL_ONLY and np.isfinite(packets.rssi_dbm).all()
        for recording in recordings
        for batch in captures.open(recording)
        for packets in batch
    )


def was_heard_by_boards(survey: Survey) -> bool:
    """Whether fixed boards heard a tag: by the survey's column `receiver`, or by that of its level logs."""
    if survey.has_boards or survey.is_table_of_scans:
        return survey.has_boards
    file = CsvFile(survey.train[0].file, on_cut_short=lambda: None)
    header = find_log_header(file)
    return header is not None and name_column_of(file, header) == "receiver"


def read_scan_visits(
    recordings: Sequence[Recording], captures: SurveyCaptures, preprocessor: Preprocessor
) -> tuple[Visits, list[Recording]]:
    """The visits, and the recording of each. Links that no visit heard are left out."""
    sampled = recordings[:: -(-len(recordings) // _MOST_SAMPLED)]
    gap_s = _gap_between_readings_s([captures.open(each) for each in sampled])
    point_ids: dict[object, int] = {}
    levels, point, xy, sources = [], [], [], []
    for recording in recordings:
        time_s, own = _scans_of(captures.open(recording), preprocessor, gap_s)
        for key, place, rows in stays(recording, time_s) if len(time_s) else []:
            rows = rows[:: -(-len(rows) // _MOST_SCANS_OF_A_VISIT)]
            levels.append(own[rows])
            point += [point_ids.setdefault((key, recording.floor), len(point_ids))] * len(rows)
            xy += [place] * len(rows)
            sources += [recording] * len(rows)
    if not levels:
        raise WavefixError("no train row holds a level. Check the files with `wavefix inspect`.")
    all_levels = np.concatenate(levels)
    heard = np.flatnonzero(~np.isnan(all_levels).all(axis=0))
    centres = np.column_stack([np.bincount(point, axis) / np.bincount(point) for axis in np.array(xy).T])
    visits = Visits(
        tuple(preprocessor.links[link] for link in heard),
        [_link_visits(all_levels[:, link], gap_s) for link in heard],
        np.array(point),
        # A second pass of a walk crosses other spots in a square, so it is no revisit.
        session_ranks(["" if isinstance(each.place, Walk) else each.session for each in sources]),
        centres[point],
        np.array([each.floor for each in sources]),
        recency([each.session for each in sources]),
    )
    return visits, sources


def _gap_between_readings_s(captures: Sequence[Playable]) -> float:
    """The longest usual time between one link's readings. NaN if they come as whole scans, which stand alone."""
    gaps_s: list[float] = []
    steps_s: list[float] = []  # from one reading of any link to the next
    for capture in captures:
        if not capture.separate_scans and (groups := [packets for batch in capture for packets in batch]):
            time_s = np.concatenate([packets.time_s for packets in groups])
            sender = np.concatenate([packets.sender for packets in groups])
            steps_s += np.diff(np.sort(time_s)).tolist()
            gaps_s += [gap for name in np.unique(sender) for gap in np.diff(np.sort(time_s[sender == name]))]
    if not gaps_s:
        return np.nan
    pauses_s = [step for step in steps_s if step > 0]
    # In scans, most readings share their time, and the pause that follows is about as long as a link's gap.
    if not pauses_s or (2 * len(pauses_s) <= len(steps_s) and 2 * np.median(pauses_s) > np.median(gaps_s)):
        return np.nan
    return float(np.quantile(gaps_s, 0.9))


def _scans_of(capture: Playable, preprocessor: Preprocessor, gap_s: float) -> tuple[Floats, Floats]:
    """The time [scan] and levels of each scan."""
    links = len(preprocessor.links)
    in_scans = capture.separate_scans or np.isnan(gap_s)
    stream = (
        ScanWindower(preprocessor).windows_of(whole_instants(capture))
        if in_scans
        else TrackedWindower(preprocessor, np.full(links, hold_s(gap_s))).windows_of(capture)
    )
    times_s: list[Floats] = [np.empty(0)]
    levels: list[Floats] = [np.empty((0, links), np.float32)]
    for windows in stream:
        times_s.append(windows.end_s)
        levels.append(levels_of(windows.moments))
    time_s = np.concatenate(times_s)
    if in_scans or not len(time_s):
        return time_s, np.concatenate(levels)
    # Windows within one gap share most of their readings, so only the last of each gap is kept.
    period = (time_s - time_s[0]) // max(gap_s, DEFAULT_INTERVAL_S)
    last = np.diff(period, append=np.inf) > 0
    return time_s[last], np.concatenate(levels)[last]


def _link_visits(level_dbm: Floats, gap_s: float) -> LinkVisits:
    """level_dbm: [visit]. Every run of a visit is its one reading."""
    visit = np.flatnonzero(~np.isnan(level_dbm))
    mean, runs = level_dbm[visit, None].astype(np.float32), (len(visit), len(RUN_PACKETS))
    return LinkVisits(
        visit=visit,
        mean=mean,
        runs=np.broadcast_to(mean[:, None], (*runs, 1)),
        run_packets=np.broadcast_to(np.int8(1), runs),
        share=np.ones(len(visit)),
        gap_s=np.full(len(visit), gap_s),
    )


def levels_of_visits(visits: Visits) -> Floats:
    levels = np.full((len(visits), len(visits.links)), np.nan, np.float32)
    for link, heard in enumerate(visits.of_link):
        levels[heard.visit, link] = heard.mean[:, 0]
    return levels


def with_levels(visits: Visits, levels: Floats) -> Visits:
    """The same visits, had they heard these levels."""
    return replace(visits, of_link=[_link_visits(own, np.nan) for own in levels.T])


def averaged_by_stay(visits: Visits, sources: Sequence[Recording]) -> tuple[Visits, list[Recording]]:
    """One visit for each recording and point, with the mean levels of its scans; and the recording of each."""
    stay_ids: dict[tuple[Recording, int], int] = {}
    stay: Indices = np.array(
        [stay_ids.setdefault(key, len(stay_ids)) for key in zip(sources, visits.point.tolist(), strict=True)]
    )
    mean_dbm = np.full((len(stay_ids), len(visits.links)), np.nan)
    for link, heard in enumerate(visits.of_link):
        scans = np.bincount(stay[heard.visit], minlength=len(stay_ids))
        total_dbm = np.bincount(stay[heard.visit], heard.mean[:, 0], len(stay_ids))
        np.divide(total_dbm, scans, out=mean_dbm[:, link], where=scans > 0)
    is_first = np.diff(stay, prepend=-1) > 0  # the scans of a stay follow one another
    return with_levels(visits[is_first], mean_dbm), [recording for recording, _ in stay_ids]
