"""From a survey to a model: screen the rows, lay out the grid, train, convert, check and calibrate."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from converter.check import check_int8
from edge.arrays import Floats
from edge.features.preprocessor import Preprocessor
from edge.features.windows import INDEPENDENT_PACKETS
from edge.loading import locate_samples
from edge.model.file import Model
from edge.model.manifest import Manifest, Measurements, Zone
from edge.pipeline import Estimator
from edge.registry import front_end_type, network_type
from edge.separation.waveform import Waveform
from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import Batch
from training.calibration import FoldResult, calibrate, locate_visits
from training.cross_validation import train_and_cross_validate
from training.folds import Fold, make_folds
from training.grid import lay_out_grid
from training.radio_map.coverage import chance_of_hearing
from training.registry import DEFAULT_FRONT_END, DEFAULT_NETWORK, EXAMPLES, FRONT_END_FOR_BOARDS, NETWORKS
from training.scores import summarise
from training.screening.screen import screen_survey
from training.survey.decoded_once import SurveyCaptures
from training.survey.survey import Survey
from training.survey.visits import Visits
from training.survey.zone_frame import ZonesMismatchError, zones_mismatch
from training.survey.zones import zones_from_survey

_FEWEST_POINTS = 3
_COVERED = 0.95  # chance of hearing a link, above which its absence degrades a fix
_SHORTEST_HOLD_S, _SHORTEST_LOST_AFTER_S = 1.0, 10.0


def train_model(
    survey: Survey,
    progress: Progress,
    *,
    frontend: str = DEFAULT_FRONT_END,
    network: str = DEFAULT_NETWORK,
    zones: list[Zone] | None = None,
    waveform: Waveform | None = None,
    epochs: int | None = None,
    seed: int = 0,
) -> Model:
    """Train on the survey's `train` rows. The same survey, settings and seed give the same model."""
    frontend = _front_end_for(survey, frontend, network, waveform)
    with threadpool_limits(1):
        survey, visits, samples = _read(survey, frontend, waveform, progress)
        folds, held_out_by = _folds_of(survey, visits, seed)
        if mismatch := zones_mismatch(zones or [], visits.points_xy, visits.points_floor):
            raise ZonesMismatchError(mismatch)
        grid = lay_out_grid(visits.points_xy, visits.points_floor)
        front_end, trainer, results = train_and_cross_validate(
            frontend, network, visits, grid, folds, epochs, seed, progress
        )
        progress.stop()
        tflite, tables = trainer.to_tflite(), front_end.tables
        # Each network gets a fresh front end, so that both see the same inputs even if it draws noise.
        in_keras, in_int8 = (
            locate_visits(Estimator(front_end_type(frontend)(visits.links, tables), run, grid), visits)
            for run in (trainer, network_type(network)(tflite))
        )
    if not (results and in_keras and in_int8):
        raise WavefixError(f"{survey.path}: too few points hear the model's senders to measure its error.")
    shift_m = check_int8(in_keras.xy, in_int8.xy, in_int8.true_xy, grid.cell_m)
    gap_s = [_usual_gap_s(heard.gap_s) for heard in visits.of_link]
    manifest = Manifest(
        format_version=EXAMPLES[frontend].format_version,
        site=survey.path.resolve().parent.name,
        frontend=frontend,
        network=network,
        waveform=waveform,
        links=list(visits.links),
        hold_s=[max(_SHORTEST_HOLD_S, 2 * gap) for gap in gap_s],
        lost_after_s=max(_SHORTEST_LOST_AFTER_S, 3 * min(gap_s)),
        cell_m=grid.cell_m,
        centre=visits.points_xy.mean(axis=0).tolist(),
        zones=zones or zones_from_survey(survey),
        calibration=calibrate(results, NETWORKS[network].most_novelty),
        measured=_measurements(visits, results, held_out_by, shift_m),
    )
    covered = chance_of_hearing(visits, grid.cells, grid.cell_floor, grid.spacing_m) > _COVERED
    model = Model(manifest, tflite, tables, grid.cells, grid.cell_floor, covered, samples, np.zeros(2))
    fix = locate_samples(model)
    return replace(model, sample_xy=np.array([fix.x_m, fix.y_m]))


def _front_end_for(survey: Survey, asked: str, network: str, waveform: Waveform | None) -> str:
    """The front end to train. Refuses settings that do not suit the survey."""
    if survey.has_boards and (asked != DEFAULT_FRONT_END or waveform):
        raise WavefixError(
            f"{survey.path}: has several receivers, which needs cards' CSI and --frontend csi."
        )
    if not NETWORKS[network].gives_floor and len(survey.floors) > 1:
        raise WavefixError(f"{survey.path}: has several floors, but --network {network} gives only x and y.")
    return FRONT_END_FOR_BOARDS if survey.has_boards else asked


def _read(
    survey: Survey, frontend: str, waveform: Waveform | None, progress: Progress
) -> tuple[Survey, Visits, Batch]:
    """The survey without the rows left out, its visits, and sample packets. The other packets are freed."""
    captures = SurveyCaptures(waveform)
    source_type, moments_for = resolve_name(EXAMPLES[frontend].source), front_end_type(frontend).moments_for
    screened = screen_survey(survey, captures, source_type, moments_for, progress)
    return screened.survey, screened.visits, _sample_packets(screened.survey, captures, screened.preprocessor)


def _folds_of(survey: Survey, visits: Visits, seed: int) -> tuple[list[Fold], str]:
    folds, held_out_by = make_folds(visits, np.random.default_rng(seed))
    most = np.unique(visits.points_floor, return_counts=True)[1].max()  # points on one floor
    if most < (2 if held_out_by == "sessions" else _FEWEST_POINTS) or not folds:
        raise WavefixError(
            f"{survey.path}: has {most} different position(s) to train on, too few to hold any out "
            f"and measure the error. Survey at least {_FEWEST_POINTS}."
        )
    return folds, held_out_by


def _measurements(
    visits: Visits, results: list[FoldResult], held_out_by: str, int8_shift_m: float
) -> Measurements:
    true_xy = np.concatenate([result.true_xy for result in results])
    floor_right = np.concatenate([result.floor_right for result in results])
    return Measurements(
        held_out=summarise(np.concatenate([result.errors_m for result in results])),
        held_out_by=held_out_by,
        centre=summarise(np.linalg.norm(true_xy - visits.points_xy.mean(axis=0), axis=1)),
        floor_right=floor_right.mean() if np.ptp(visits.floor) else None,
        int8_shift_m=int8_shift_m,
    )


def _usual_gap_s(gaps_s: Floats) -> float:
    known = gaps_s[np.isfinite(gaps_s)]
    return float(np.quantile(known, 0.9)) if len(known) else 0.0


def _sample_packets(survey: Survey, captures: SurveyCaptures, preprocessor: Preprocessor) -> Batch:
    """About one window, a group per link, from whichever of a few captures hears the most links."""
    best: Batch = []
    for recording in survey.train[:: -(-len(survey.train) // 8)]:
        groups = next(
            filter(None, (preprocessor.select(batch).groups for batch in captures.open(recording))), []
        )
        samples = [
            heard.packets[np.flatnonzero(np.equal(heard.link, link))[:INDEPENDENT_PACKETS]]
            for heard in groups
            for link in np.unique(heard.link)
        ]
        best = max(best, samples, key=len)
    return best
