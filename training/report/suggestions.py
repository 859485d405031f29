"""Where more survey points would help most, and why."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Floats
from edge.features.links import ENOUGH_SENDERS
from edge.model.file import Model
from training.evaluation.evaluate import Results
from training.grid import apart_by_floor
from training.report.coverage import link_noun
from training.report.markup import metres, share
from training.report.spots import Spot
from training.survey.survey import Walk

MOST_SUGGESTIONS = 8
_GAP_SPACINGS = 1.5  # farther than this from any surveyed point is a gap; a held-out point of a grid is not
_SAME_POINT_SPACINGS = 0.1
_APART_SPACINGS = 2.0
_LARGE_ERROR = 2.0  # times the median over the spots
_FEWEST_FIXES_ON_A_WALK = 3
_PROBES_PER_SIDE = 24  # of a zone


@dataclass(frozen=True)
class Suggestion:
    floor: int
    xy: Floats  # [2], metres
    reason: str
    worth_m: float  # the error seen there, or to be expected: what they are ranked by
    reach_m: float = 0.0  # lesser suggestions this near are about the same gap


class _Surveyed:
    """The training points, or the model's cells if the survey lists none."""

    def __init__(self, model: Model, results: Results) -> None:
        self.noun, self._receptions = link_noun(model), results.receptions
        self._reception_tree = KDTree([apart_by_floor(each.xy, each.floor) for each in results.receptions])
        trained = [each for each in results.receptions if not each.is_test]
        xy = np.array([each.xy for each in trained]) if trained else model.cells
        floors = np.array([each.floor for each in trained]) if trained else model.cell_floor
        self._trees = {
            floor: KDTree(np.unique(xy[floors == floor], axis=0)) for floor in set(floors.tolist())
        }
        neighbours_m = np.concatenate([tree.query(tree.data, [3])[0][:, 0] for tree in self._trees.values()])
        usual_m = float(np.median(neighbours_m))
        self.knows_points = bool(trained) and np.isfinite(usual_m)
        self.spacing_m = usual_m if self.knows_points else 2 * model.manifest.cell_m

    def heard_at(self, spot: Spot) -> int:
        """How many senders or boards."""
        nearest = self._receptions[self._reception_tree.query(apart_by_floor(spot.xy, spot.floor))[1]]
        return int(np.isfinite(nearest.level_db).sum())

    def distance_m(self, xy: Floats, floor: int) -> Floats:
        """[...] for xy [..., 2]; infinite on a floor that has no point."""
        return self._trees[floor].query(xy)[0] if floor in self._trees else np.full(xy.shape[:-1], np.inf)


def suggest(model: Model, results: Results, spots: list[Spot]) -> list[Suggestion]:
    surveyed = _Surveyed(model, results)
    candidates = [*_unlocated(results), *_poor_spots(spots, surveyed), *_gaps(model, surveyed)]
    chosen: list[Suggestion] = []
    for candidate in sorted(candidates, key=lambda each: -each.worth_m):
        if len(chosen) < MOST_SUGGESTIONS and not any(
            other.floor == candidate.floor
            and np.hypot(*(other.xy - candidate.xy))
            < max(other.reach_m, _APART_SPACINGS * surveyed.spacing_m)
            for other in chosen
        ):
            chosen.append(candidate)
    return chosen


def _unlocated(results: Results) -> Iterator[Suggestion]:
    for recording in results.unlocated:
        if not isinstance(recording.place, Walk):
            reason = (
                f"{recording.file.name} gave no fix: nothing in it fits the model. See what is heard here."
            )
            yield Suggestion(recording.floor, np.array(recording.place), reason, np.inf)


def _poor_spots(spots: list[Spot], surveyed: _Surveyed) -> Iterator[Suggestion]:
    usual_m = float(np.median([spot.error_m for spot in spots]))
    for spot in spots:
        symptoms = {
            f"fixes are off by {metres(spot.error_m)}, against {metres(usual_m)} at a typical spot": (
                spot.error_m > max(_LARGE_ERROR * usual_m, surveyed.spacing_m / 2)
            ),
            f"{share(spot.wrong_floor)} of fixes name the wrong floor": spot.wrong_floor >= 0.25,
            f"{share(spot.unfamiliar)} of fixes are unfamiliar": spot.unfamiliar > 0.5,
        }
        if any(symptoms.values()) and (not spot.on_a_walk or spot.fixes >= _FEWEST_FIXES_ON_A_WALK):
            seen = ", and ".join(symptom for symptom, shown in symptoms.items() if shown)
            seen = f"On a walk, {seen}" if spot.on_a_walk else seen[0].upper() + seen[1:]
            reason = f"{seen}. {_cause(spot, surveyed)}".strip()
            if (heard := surveyed.heard_at(spot)) < ENOUGH_SENDERS:
                reason += f" With only {heard} heard here, another {surveyed.noun} may help more than points."
            worth_m = spot.error_m + surveyed.spacing_m * (spot.unfamiliar + 4 * spot.wrong_floor)
            yield Suggestion(spot.floor, spot.xy, reason, worth_m)


def _cause(spot: Spot, surveyed: _Surveyed) -> str:
    distance_m = float(surveyed.distance_m(spot.xy, spot.floor))
    if not np.isfinite(distance_m):
        return "This floor has no training point."
    if not surveyed.knows_points:
        return ""
    if not spot.on_a_walk and distance_m < _SAME_POINT_SPACINGS * surveyed.spacing_m:
        return "It has a training point, so the signal varies: record it again, on another day."
    return f"The nearest training point is {metres(distance_m)} away."


def _gaps(model: Model, surveyed: _Surveyed) -> Iterator[Suggestion]:
    """Only drawn zones and the model's own cells are known to be floor, and not a wall or a yard."""
    for floor in model.floors:
        xy = np.vstack([model.cells[model.cell_floor == floor], *_probes(model, floor)])
        distance_m = surveyed.distance_m(xy, floor)
        far = np.isfinite(distance_m) & (distance_m > _GAP_SPACINGS * surveyed.spacing_m)
        for place, gap_m in zip(xy[far], distance_m[far].tolist(), strict=True):
            reason = f"Nothing was surveyed within {metres(gap_m)}"
            if surveyed.knows_points:
                reason += f", where points are usually {metres(surveyed.spacing_m)} apart"
            yield Suggestion(floor, place, reason + ".", gap_m, reach_m=gap_m)


def _probes(model: Model, floor: int) -> Iterator[Floats]:
    """[probe, 2] in each outline, clear of its bounding walls."""
    steps = np.linspace(0.15, 0.85, _PROBES_PER_SIDE)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    for zone in model.manifest.zones:
        for rings in zone.polygons if zone.floor in (floor, None) else []:
            xy = np.min(rings[0], axis=0) + grid * np.ptp(rings[0], axis=0)
            yield xy[[name == zone.name for name in model.zones.on(floor).names_at(xy)]]
