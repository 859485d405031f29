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
from training.calibration import FoldResult, locate_visits
from training.examples.base import ExampleSource
from training.folds import Fold
from training.grid import SurveyGrid
from training.paper.lstm_trainer import LstmTrainer
from training.survey.visits import Visits
from training.trainer import Trainer

_EPOCHS, _CELLS_FOR_EPOCHS = 18, 1000  # a larger floor gets more in proportion
_PAIR_EPOCHS = 54  # it learns every fade of every point, where the others learn a smooth map
_STEPS_PER_EPOCH = 100
_FOLD_SHARE_OF_STEPS = 0.45
_EXAMPLES_FOR_RANGES = 512


def steps_for(frontend: str, grid: SurveyGrid, epochs: int | None) -> int:
    usual = _PAIR_EPOCHS if frontend == "pair" else _EPOCHS
    return _STEPS_PER_EPOCH * (epochs or round(usual * max(1, len(grid.cells) / _CELLS_FOR_EPOCHS)))


def convert(trainer: Trainer | LstmTrainer, source: ExampleSource) -> bytes:
    if isinstance(trainer, LstmTrainer):
        return to_float(trainer.model)
    return to_int8(trainer.model, source.draw(_EXAMPLES_FOR_RANGES).inputs)


def train_side_by_side(
    source_type: type[ExampleSource],
    network: str,
    visits: Visits,
    grid: SurveyGrid,
    folds: list[Fold],
    steps: int,
    seed: int,
    progress: Progress,
) -> tuple[ExampleSource, Trainer | LstmTrainer, list[FoldResult]]:
    """The network for all visits, and the results of a briefly trained one per fold on the visits that it lacked."""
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
    ) -> tuple[ExampleSource, Trainer | LstmTrainer]:
        advance(0)
        rng = np.random.default_rng([seed, stream])
        source = source_type(some, grid, rng)
        trainer = (
            Trainer(source, grid, rng) if network == "dense" else LstmTrainer(network, source, grid, rng)
        )
        trainer.learn(steps, advance)
        return source, trainer

    def cross_validate(index: int, advance: Callable[[int], None]) -> FoldResult | None:
        source, trainer = teach(visits[folds[index].learn], fold_steps, 1 + index, advance)
        return locate_visits(
            Estimator(source.front_end, trainer, grid),
            visits[folds[index].test],
        )

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            final = pool.submit(teach, visits, steps, 0, progress_bar("Training", steps))
            advance = progress_bar("Cross-validating", fold_steps * len(folds))
            pending = [pool.submit(cross_validate, index, advance) for index in range(len(folds))]
            return *final.result(), [result for future in pending if (result := future.result())]
        finally:
            abandoned.set()  # or Ctrl-C would wait for the training to end
