"""A model's fixes on a survey's test rows, through the path that the daemon uses."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import get_args

import numpy as np
from rich.progress import Progress
from scipy.spatial import KDTree

from edge.arrays import Floats
from edge.fix import Fix, Quality
from edge.locating import NoFitError, locate_capture
from edge.model.file import Model
from edge.model.manifest import Errors
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.replay import Playable
from training.evaluation.baselines import NearestNeighbours
from training.evaluation.channel import ChannelScore, ChannelScorer
from training.evaluation.fingerprints import Fingerprinter, Reception
from training.scores import summarise, warning_if_guessing
from training.survey.decoded_once import DecodedOnce
from training.survey.survey import Recording, Survey, Walk
from training.survey.zone_frame import zones_mismatch

BASELINE_NAMES = {
    "knn_level": "weighted 5 nearest neighbours, level",
    "knn_amplitude": "weighted 5 nearest neighbours, amplitudes",
    "knn_sorensen": "weighted 5 nearest neighbours, Sørensen",
    "centre": "answering the centre",
}
_FAR_OFF_THE_FLOOR_M = 5.0
_MOST_NAMED = 100  # of the test rows that gave no fix

log = logging.getLogger(__name__)


class Walks(Errors):
    zone_changes: int
    true_zone_changes: int


class Evaluation(Errors):
    """The errors at the top are over all fixes, still and moving."""

    still: Errors | None
    moving: Walks | None
    baselines: dict[str, Errors]
    radius_holds: float  # share of fixes
    mean_radius_m: float
    quality: dict[Quality, float]  # shares of fixes
    zone_right: float | None
    floor_right: float | None
    channel: ChannelScore | None
    captures_without_fix: int
    warning: str | None


@dataclass(frozen=True)
class Located:
    recording: Recording
    fixes: list[Fix]
    true_xy: Floats  # [fix, 2]
    true_zones: list[str | None]

    @cached_property
    def xy(self) -> Floats:
        return np.array([(fix.x_m, fix.y_m) for fix in self.fixes])

    @property
    def errors_m(self) -> Floats:
        return np.linalg.norm(self.xy - self.true_xy, axis=1)


@dataclass(frozen=True)
class Results:
    """The summary, and what it was made from."""

    summary: Evaluation
    located: list[Located]
    unlocated: list[Recording]
    baseline_errors_m: dict[str, Floats]
    senders: tuple[str, ...]
    receptions: list[Reception]


def evaluate_model(model: Model, survey: Survey, progress: Progress) -> Results:
    survey.name_flagged(is_test=True)
    if not survey.test:
        raise WavefixError(f"{survey.path}: has no test rows. Mark some points `test` in a column `split`.")
    fingerprinter, channel = Fingerprinter(model.manifest), ChannelScorer(model)
    neighbours = NearestNeighbours()
    located, unlocated = [], {}
    locate = _locate_scans(model, survey) if survey.is_table_of_scans else partial(_locate, model)
    for recording in progress.track(survey.test, description="Locating"):
        capture = DecodedOnce(recording.open(model.manifest.waveform))
        try:
            located.append(locate(recording, capture))
        except NoFitError as error:
            unlocated[recording] = str(error)
            deque(fingerprinter.read(recording, capture), 0)  # only to note what it heard
            continue
        neighbours.queries.add(fingerprinter.read(recording, capture))
        if not isinstance(recording.place, Walk) and not model.manifest.has_levels_alone:
            channel.add(capture)
    if not located:
        raise NoFitError(next(iter(unlocated.values())))
    for reason in list(unlocated.values())[:_MOST_NAMED]:
        log.warning("%s", reason)
    astray = _far_off_the_floor(model, survey.train + survey.test)
    for recording, distance_m in astray.items():
        # A test row still counts, since a score that dropped what the model gets wrong would flatter it.
        outcome = "counts in the errors" if recording.is_test else "is left out of the baselines"
        message = "%s: lies %.0f m off the floor that the model knows, and %s. Check its x and y."
        log.warning(message, survey.where(recording), distance_m, outcome)
    for recording in progress.track(survey.without(astray).train, description="Baselines"):
        stretches = fingerprinter.read(recording, recording.open(model.manifest.waveform))
        neighbours.learn(stretches, keep_all=isinstance(recording.place, Walk) or bool(recording.scans))
    true_xy = np.concatenate([each.true_xy for each in located])
    baselines = {"centre": np.linalg.norm(true_xy - model.manifest.centre, axis=1)} | neighbours.errors_m()
    summary = _summarise(model, located, baselines, channel.score(), len(unlocated))
    return Results(
        summary, located, list(unlocated), baselines, fingerprinter.senders, fingerprinter.receptions
    )


def _far_off_the_floor(model: Model, recordings: list[Recording]) -> dict[Recording, float]:
    """The recordings that lie half the site's size or more from any floor that the model knows, with that distance."""
    cells = KDTree(model.cells)
    far_m = max(_FAR_OFF_THE_FLOOR_M, np.ptp(model.cells, axis=0).max() / 2)
    distances_m = {
        each: float(np.max(cells.query(each.place.xy if isinstance(each.place, Walk) else each.place)[0]))
        for each in recordings
    }
    return {each: distance_m for each, distance_m in distances_m.items() if distance_m > far_m}


def _locate(model: Model, recording: Recording, capture: Playable) -> Located:
    fixes = list(locate_capture(model, recording.file, capture, track=isinstance(recording.place, Walk)))
    return _with_truth(model, recording, fixes)


def _locate_scans(model: Model, survey: Survey) -> Callable[[Recording, Playable], Located]:
    """As `_locate`, for a fingerprint table. Its thousands of test scans go through one pipeline, to save time."""
    table = survey.test[0].table
    assert table
    scans = table.capture([recording.scans[0] for recording in survey.test])
    fix_of_scan = {int(fix.time_s): fix for fix in locate_capture(model, table.path, scans)}

    def locate(recording: Recording, _: Playable) -> Located:
        if not (fix := fix_of_scan.get(recording.scans[0])):
            raise NoFitError(f"{survey.where(recording)}: the scan hears none of the model's senders.")
        return _with_truth(model, recording, [fix])

    return locate


def _with_truth(model: Model, recording: Recording, fixes: list[Fix]) -> Located:
    time_s = np.array([fix.time_s for fix in fixes])
    recording.check_clock(time_s)
    kept, true_xy = recording.truth(time_s)
    true_zones = model.zones.on(recording.floor).names_at(true_xy)
    # Without outlines, the model's zone at the true place is only its guess, and the row's own is the truth.
    if recording.zone and not any(zone.polygons for zone in model.manifest.zones):
        true_zones = [recording.zone] * len(kept)
    return Located(recording, [fixes[index] for index in kept], true_xy, true_zones)


def _summarise(
    model: Model,
    located: list[Located],
    baseline_errors_m: dict[str, Floats],
    channel: ChannelScore | None,
    captures_without_fix: int,
) -> Evaluation:
    still = [each for each in located if not isinstance(each.recording.place, Walk)]
    moving = [each for each in located if isinstance(each.recording.place, Walk)]
    fixes = [fix for each in located for fix in each.fixes]
    errors_m = np.concatenate([each.errors_m for each in located])
    radius_m = np.array([fix.radius_m for fix in fixes])
    true_floor = np.array([each.recording.floor for each in located for _ in each.fixes])
    right_floor = true_floor == [fix.floor for fix in fixes]
    right_zone = [
        fix.zone == zone for each in located for fix, zone in zip(each.fixes, each.true_zones, strict=True)
    ]
    qualities = Counter(fix.quality for fix in fixes)
    overall, baselines = summarise(errors_m), {key: summarise(row) for key, row in baseline_errors_m.items()}
    if mismatch := zones_mismatch(model.manifest.zones, model.cells, model.cell_floor):
        mismatch = f"The model's zones are not scored, as {mismatch} Then train again."
    warnings = [mismatch, warning_if_guessing(overall, baselines["centre"], model.manifest)]
    return Evaluation(
        **overall.model_dump(),
        still=summarise(np.concatenate([each.errors_m for each in still])) if still else None,
        moving=_score_walks(moving) if moving else None,
        baselines=baselines,
        radius_holds=float(np.mean(errors_m <= radius_m)),
        mean_radius_m=radius_m.mean(),
        quality={quality: qualities[quality] / len(fixes) for quality in get_args(Quality)},
        zone_right=float(np.mean(right_zone)) if model.manifest.zones and not mismatch else None,
        floor_right=float(np.mean(right_floor)) if len(model.floors) > 1 else None,
        channel=channel,
        captures_without_fix=captures_without_fix,
        warning=" ".join(filter(None, warnings)) or None,
    )


def _score_walks(walks: list[Located]) -> Walks:
    def changes(zones: list[str | None]) -> int:
        return sum(before != after for before, after in pairwise(zones))

    return Walks(
        **summarise(np.concatenate([walk.errors_m for walk in walks])).model_dump(),
        zone_changes=sum(changes([fix.zone for fix in walk.fixes]) for walk in walks),
        true_zone_changes=sum(changes(walk.true_zones) for walk in walks),
    )
