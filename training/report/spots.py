"""The test fixes, gathered by where they truly were."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from edge.arrays import Floats
from edge.fix import Fix
from training.evaluation.evaluate import Located
from training.survey.survey import Walk
from training.survey.visits import stays


@dataclass(frozen=True)
class Spot:
    """A test point with all its captures, or a small square of floor that test walks crossed."""

    floor: int
    xy: Floats  # [2], metres
    on_a_walk: bool
    fixes: int
    error_m: float  # mean
    answer_xy: Floats  # [2], the median
    unfamiliar: float  # share of the fixes
    wrong_floor: float  # likewise


def gather_spots(located: list[Located]) -> list[Spot]:
    members: dict[tuple[int, bool, object], list[tuple[Fix, Floats]]] = defaultdict(list)
    for each in located:
        recording = each.recording
        for key, _, rows in stays(recording, np.array([fix.time_s for fix in each.fixes])):
            members[recording.floor, isinstance(recording.place, Walk), key] += [
                (each.fixes[row], each.true_xy[row]) for row in rows
            ]
    return [_spot(floor, on_a_walk, own) for (floor, on_a_walk, _), own in members.items()]


def _spot(floor: int, on_a_walk: bool, members: list[tuple[Fix, Floats]]) -> Spot:
    fixes, true_xy = [fix for fix, _ in members], np.array([xy for _, xy in members])
    answers = np.array([(fix.x_m, fix.y_m) for fix in fixes])
    return Spot(
        floor,
        true_xy.mean(axis=0),
        on_a_walk,
        len(fixes),
        float(np.linalg.norm(answers - true_xy, axis=1).mean()),
        np.median(answers, axis=0),
        unfamiliar=sum(fix.quality == "unfamiliar" for fix in fixes) / len(fixes),
        wrong_floor=sum(fix.floor != floor for fix in fixes) / len(fixes),
    )
