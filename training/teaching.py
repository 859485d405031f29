"""Teaching a site's network, and beside it the networks that cross-validate it."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
from rich.progress import Progress

from converter.int8 import to_int8
from converter.tflite import to_float
from edge.pipeline import Estimator
from training.calibration import Trial, try_on
from training.floor import Floor
from training.folds import Fold
from training.lessons.base import Lessons
from training.network import Trainee
from training.paper.trainee import LstmTrainee
from training.survey.visits import Visits

_EPOCHS, _CELLS_FOR_EPOCHS = 18, 1000  # a larger floor gets more in proportion
_PAIR_EPOCHS = 54  # it learns every fade of every point, where the others learn a smooth map
_STEPS_PER_EPOCH = 100
_FOLD_SHARE_OF_STEPS = 0.45
_EXAMPLES_FOR_RANGES = 512


def steps_for(frontend: str, floor: Floor, epochs: int | None) -> int:
    usual = _PAIR_EPOCHS if frontend == "pair" else _EPOCHS
    return _STEPS_PER_EPOCH * (epochs or round(usual * max(1, len(floor.cells) / _CELLS_FOR_EPOCHS)))


def convert(trainee: Trainee | LstmTrainee, lessons: Lessons) -> bytes:
    if isinstance(trainee, LstmTrainee):
        return to_float(trainee.model)
    return to_int8(trainee.model, lessons.draw(_EXAMPLES_FOR_RANGES).inputs)


def train_side_by_side(
    lessons_type: type[Lessons],
    network: str,
    visits: Visits,
    floor: Floor,
    folds: list[Fold],
    steps: int,
    seed: int,
    progress: Progress,
) -> tuple[Lessons, Trainee | LstmTrainee, list[Trial]]:
    """The network for all visits, and the trials of a briefly trained one per fold on the visits that it lacked."""
    fold_steps = round(steps * _FOLD_SHARE_OF_STEPS)
    abandoned = Event()

    def progress_bar(description: str, total: int) -> Callable[[int], None]:
        task = progress.add_task(description, total=total)

        def advance(done: int) -> None:
            if abandoned.is_set():
                raise InterruptedError
            progress.advance(task, done)

        return advance

    def teach(
        some: Visits, steps: int, stream: int, advance: Callable[[int], None]
    ) -> tuple[Lessons, Trainee | LstmTrainee]:
        advance(0)
        rng = np.random.default_rng([seed, stream])
        lessons = lessons_type(some, floor, rng)
        trainee = (
            Trainee(lessons, floor, rng) if network == "dense" else LstmTrainee(network, lessons, floor, rng)
        )
        trainee.learn(steps, advance)
        return lessons, trainee

    def cross_validate(index: int, advance: Callable[[int], None]) -> Trial | None:
        lessons, trainee = teach(visits[folds[index].learn], fold_steps, 1 + index, advance)
        return try_on(
            Estimator(lessons.front_end, trainee, floor),
            visits[folds[index].test],
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            final = pool.submit(teach, visits, steps, 0, progress_bar("Training", steps))
            advance = progress_bar("Cross-validating", fold_steps * len(folds))
            pending = [pool.submit(cross_validate, index, advance) for index in range(len(folds))]
            return *final.result(), [trial for future in pending if (trial := future.result())]
        finally:
            abandoned.set()  # or Ctrl-C would wait for the training to end
