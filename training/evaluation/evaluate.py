"""A model's fixes on a survey's test rows, through the path that the daemon uses."""

import logging
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import get_args

import numpy as np
from rich.progress import Progress

from edge.arrays import Floats
from edge.fix import Fix, Quality
from edge.locator import Locator, NoFitError
from edge.model.file import Model
from edge.model.manifest import Errors
from edge.tracking.zones import BuildingZones
from firmware_bridge.errors import WavefixError
from training.evaluation.baselines import NearestNeighbours
from training.evaluation.channel import ChannelScore, score_channel
from training.scores import summarise, warning_if_guessing
from training.survey.survey import Recording, Survey, Walk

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
class _Located:
    recording: Recording
    fixes: list[Fix]
    true_xy: Floats  # [fix, 2]

    @property
    def errors_m(self) -> Floats:
        return np.linalg.norm(np.array([(fix.x_m, fix.y_m) for fix in self.fixes]) - self.true_xy, axis=1)


def evaluate_model(model: Model, survey: Survey, progress: Progress) -> Evaluation:
    if not survey.test:
        raise WavefixError(f"{survey.path}: has no test rows. Mark some points `test` in a column `split`.")
    located = _locate_all(model, survey, progress)
    still = [each for each in located if not isinstance(each.recording.place, Walk)]
    moving = [each for each in located if isinstance(each.recording.place, Walk)]
    fixes = [fix for each in located for fix in each.fixes]
    errors_m = np.concatenate([each.errors_m for each in located])
    true_xy = np.concatenate([each.true_xy for each in located])
    radius_m = np.array([fix.radius_m for fix in fixes])
    true_floor = np.array([each.recording.floor for each in located for _ in each.fixes])
    true_zones = model.zones.names_at(true_xy, true_floor)
    right_zone = [fix.zone == zone for fix, zone in zip(fixes, true_zones, strict=True)]
    right_floor = true_floor == [fix.floor for fix in fixes]
    qualities = Counter(fix.quality for fix in fixes)

    baselines = {"centre": summarise(np.linalg.norm(true_xy - model.manifest.centre, axis=1))}
    if neighbours := NearestNeighbours(model.manifest, progress.track(survey.train, description="Baselines")):
        missed_m = np.concatenate([part for each in located for part in neighbours.errors_m(each.recording)])
        baselines |= {
            f"knn_{kind}": summarise(row) for kind, row in zip(neighbours.KINDS, missed_m.T, strict=True)
        }
    overall = summarise(errors_m)
    return Evaluation(
        **overall.model_dump(),
        still=summarise(np.concatenate([each.errors_m for each in still])) if still else None,
        moving=_score_walks(moving, model.zones) if moving else None,
        baselines=baselines,
        radius_holds=float(np.mean(errors_m <= radius_m)),
        mean_radius_m=radius_m.mean(),
        quality={quality: qualities[quality] / len(fixes) for quality in get_args(Quality)},
        zone_right=float(np.mean(right_zone)) if model.manifest.zones else None,
        floor_right=float(np.mean(right_floor)) if len(model.floors) > 1 else None,
        channel=score_channel(
            model, progress.track([each.recording for each in still], description="Channels")
        ),
        captures_without_fix=len(survey.test) - len(located),
        warning=warning_if_guessing(overall, baselines["centre"], model.manifest),
    )


def _locate_all(model: Model, survey: Survey, progress: Progress) -> list[_Located]:
    located, misfits = [], []
    for recording in progress.track(survey.test, description="Locating"):
        try:
            locator = Locator(model, track=isinstance(recording.place, Walk))
            fixes = list(locator.locate_capture(recording.open(model.manifest.waveform), recording.file))
        except NoFitError as error:
            misfits.append(error)
            continue
        time_s = np.array([fix.time_s for fix in fixes])
        recording.check_clock(time_s)
        kept, true_xy = recording.truth(time_s)
        located.append(_Located(recording, [fixes[index] for index in kept], true_xy))
    if not located:
        raise misfits[0]
    for misfit in misfits:
        log.warning("%s", misfit)
    return located


def _score_walks(walks: list[_Located], building: BuildingZones) -> Walks:
    def changes(zones: list[str | None]) -> int:
        return sum(before != after for before, after in pairwise(zones))

    return Walks(
        **summarise(np.concatenate([walk.errors_m for walk in walks])).model_dump(),
        zone_changes=sum(changes([fix.zone for fix in walk.fixes]) for walk in walks),
        true_zone_changes=sum(
            changes(building.on(walk.recording.floor).names_at(walk.true_xy)) for walk in walks
        ),
    )
