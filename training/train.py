"""From a survey to a model: screen the rows, lay out the grid, train, convert, check and calibrate."""

from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
from rich.progress import Progress
from threadpoolctl import threadpool_limits

from converter.check import check_int8
from edge.arrays import Floats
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
from training.evaluation.held_out_neighbours import neighbours_errors
from training.folds import Fold, fold_of_passes, make_folds
from training.grid import lay_out_grid
from training.radio_map.coverage import chance_of_hearing
from training.registry import (
    DEFAULT_FRONT_END,
    DEFAULT_NETWORK,
    EXAMPLES,
    FRONT_END_FOR_BOARDS,
    FRONT_END_FOR_LEVELS,
    NETWORKS,
)
from training.scores import summarise
from training.screening.repeated_routes import find_routes
from training.screening.screen import Screened, screen_survey
from training.survey.decoded_once import SurveyCaptures
from training.survey.scans import holds_levels_alone, was_heard_by_boards
from training.survey.survey import Survey
from training.survey.visits import Visits, hold_s
from training.survey.zone_frame import ZonesMismatchError, zones_mismatch
from training.survey.zones import zones_from_survey

_FEWEST_POINTS = 3
_COVERED = 0.95  # chance of hearing a link, above which its absence degrades a fix
_SHORTEST_LOST_AFTER_S = 10.0


def train_model(
    survey: Survey,
    progress: Progress,
    *,
    frontend: str | None = None,
    network: str = DEFAULT_NETWORK,
    zones: list[Zone] | None = None,
    waveform: Waveform | None = None,
    epochs: int | None = None,
    seed: int = 0,
) -> Model:
    """Train on the survey's `train` rows. The same survey, settings and seed give the same model."""
    with threadpool_limits(1):
        frontend, survey, visits, samples = _read(survey, frontend, network, waveform, progress)
        kind, of_boards = EXAMPLES[frontend], frontend == FRONT_END_FOR_LEVELS and was_heard_by_boards(survey)
        folds, held_out_by = _folds_of(survey, visits, seed)
        if mismatch := zones_mismatch(zones or [], visits.points_xy, visits.points_floor):
            raise ZonesMismatchError(mismatch)
        grid = lay_out_grid(visits.points_xy, visits.points_floor, kind.most_cells)
        front_end, trainer, tested = train_and_cross_validate(
            frontend, network, visits, grid, folds, epochs, seed, progress, levels_of_tags=of_boards
        )
        progress.stop()
        tflite, tables = trainer.to_tflite(), front_end.tables
        # Each network gets a fresh front end, so that both see the same inputs even if it draws noise.
        in_keras, in_int8 = (
            locate_visits(Estimator(front_end_type(frontend)(visits.links, tables), run, grid), visits)
            for run in (trainer, network_type(network)(tflite))
        )
    results = [result for fold, result in tested if fold.passes is None]
    if not (results and in_keras and in_int8):
        raise WavefixError(f"{survey.path}: too few points hear the model's senders to measure its error.")
    shift_m = check_int8(in_keras.xy, in_int8.xy, in_int8.true_xy, grid.cell_m)
    gap_s = [_usual_gap_s(heard.gap_s) for heard in visits.of_link]
    manifest = Manifest(
        format_version=kind.format_version,
        site=survey.path.resolve().parent.name,
        frontend=frontend,
        of_boards=of_boards,
        network=network,
        waveform=waveform,
        links=list(visits.links),
        hold_s=list(map(hold_s, gap_s)),
        lost_after_s=max(_SHORTEST_LOST_AFTER_S, 3 * min(gap_s)),
        cell_m=grid.cell_m,
        centre=visits.points_xy.mean(axis=0).tolist(),
        zones=zones or zones_from_survey(survey),
        calibration=calibrate(results, NETWORKS[network].most_novelty, kind.false_alarms_off_map),
        measured=_measurements(frontend, visits, tested, held_out_by, shift_m),
    )
    covered = chance_of_hearing(visits, grid.cells, grid.cell_floor, grid.spacing_m) > _COVERED
    model = Model(manifest, tflite, tables, grid.cells, grid.cell_floor, covered, samples, np.zeros(2))
    fix = locate_samples(model)
    return replace(model, sample_xy=np.array([fix.x_m, fix.y_m]))


def _front_end_for(survey: Survey, asked: str | None, network: str, captures: SurveyCaptures) -> str:
    """The front end to train. Refuses settings that do not suit the survey."""
    if asked in (None, FRONT_END_FOR_LEVELS):
        if not captures.waveform and holds_levels_alone(survey.train, captures):
            return FRONT_END_FOR_LEVELS
        if asked:
            raise WavefixError(
                f"{survey.path}: holds CSI, and not levels alone. Leave out --frontend {asked}."
            )
    asked = asked or DEFAULT_FRONT_END
    if survey.has_boards and (asked != DEFAULT_FRONT_END or captures.waveform):
        raise WavefixError(
            f"{survey.path}: has several receivers, which needs cards' CSI and --frontend csi."
        )
    if not NETWORKS[network].gives_floor and len(survey.floors) > 1:
        raise WavefixError(f"{survey.path}: has several floors, but --network {network} gives only x and y.")
    return FRONT_END_FOR_BOARDS if survey.has_boards else asked


def _read(
    survey: Survey, asked: str | None, network: str, waveform: Waveform | None, progress: Progress
) -> tuple[str, Survey, Visits, Batch]:
    """The front end, the survey without the rows left out, its visits, and sample packets. Others are freed."""
    captures = SurveyCaptures(waveform)
    frontend = _front_end_for(survey, asked, network, captures)
    levels_alone = frontend == FRONT_END_FOR_LEVELS
    source_type, moments_for = resolve_name(EXAMPLES[frontend].source), front_end_type(frontend).moments_for
    screened = screen_survey(survey, captures, source_type, moments_for, progress, levels_alone=levels_alone)
    samples = _sample_packets(screened, captures, 1 if levels_alone else INDEPENDENT_PACKETS)
    visits = screened.visits
    if frontend == DEFAULT_FRONT_END:  # for tags, learning routes costs accuracy everywhere else
        visits = replace(
            visits, routes=find_routes(visits, screened.sources, captures, screened.preprocessor)
        )
    return frontend, screened.survey, visits, samples


def _folds_of(survey: Survey, visits: Visits, seed: int) -> tuple[list[Fold], str]:
    folds, held_out_by = make_folds(visits, np.random.default_rng(seed))
    most = np.unique(visits.points_floor, return_counts=True)[1].max()  # points on one floor
    if most < (2 if held_out_by == "sessions" else _FEWEST_POINTS) or not folds:
        raise WavefixError(
            f"{survey.path}: has {most} different position(s) to train on, too few to hold any out "
            f"and measure the error. Survey at least {_FEWEST_POINTS}."
        )
    return folds + fold_of_passes(visits, np.random.default_rng(seed)), held_out_by


def _measurements(
    frontend: str,
    visits: Visits,
    tested: list[tuple[Fold, FoldResult]],
    held_out_by: str,
    int8_shift_m: float,
) -> Measurements:
    on_visits = [(fold, result) for fold, result in tested if fold.passes is None]
    on_passes = [(fold, result) for fold, result in tested if fold.passes is not None]
    results = [result for _, result in on_visits]
    # The paper's front ends keep no levels or amplitudes for nearest neighbours to use.
    has_levels = frontend in (DEFAULT_FRONT_END, FRONT_END_FOR_BOARDS, FRONT_END_FOR_LEVELS)
    true_xy = np.concatenate([result.true_xy for result in results])
    floor_right = np.concatenate([result.floor_right for result in results])
    return Measurements(
        held_out=summarise(np.concatenate([result.errors_m for result in results])),
        held_out_by=held_out_by,
        centre=summarise(np.linalg.norm(true_xy - visits.points_xy.mean(axis=0), axis=1)),
        floor_right=floor_right.mean() if np.ptp(visits.floor) else None,
        int8_shift_m=int8_shift_m,
        neighbours=neighbours_errors(visits, on_visits) if has_levels else None,
        held_out_passes=summarise(on_passes[0][1].errors_m) if on_passes else None,
        neighbours_on_passes=neighbours_errors(visits, on_passes) if on_passes else None,
    )


def _usual_gap_s(gaps_s: Floats) -> float:
    known = gaps_s[np.isfinite(gaps_s)]
    return float(np.quantile(known, 0.9)) if len(known) else 0.0


def _sample_packets(screened: Screened, captures: SurveyCaptures, per_link: int) -> Batch:
    """About one window, a group per link, from whichever of a few captures hears the most links."""
    survey, preprocessor = screened.survey, screened.preprocessor
    best: Batch = []
    for recording in survey.train[:: -(-len(survey.train) // 8)]:
        groups = next(
            filter(None, (preprocessor.select(batch).groups for batch in captures.open(recording))), []
        )
        samples = [
            heard.packets[np.flatnonzero(np.equal(heard.link, link))[:per_link]]
            for heard in groups
            for link in np.unique(heard.link)
        ]
        best = max(best, samples, key=len)
    return best
