"""Trains a site's network, and in parallel one network for each cross-validation fold."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pkgutil import resolve_name
from threading import Event

import numpy as np
from rich.progress import Progress

from edge.inference.front_end import FrontEnd
from edge.pipeline import Estimator
from training.calibration import FoldResult, locate_scans, locate_visits, locate_windows
from training.folds import Fold
from training.grid import SurveyGrid
from training.registry import EXAMPLES, FRONT_END_FOR_LEVELS, NETWORKS
from training.survey.visits import Visits
from training.trainer import Trainer

_STEPS_PER_EPOCH = 100
_FOLD_SHARE_OF_STEPS = 0.45


def steps_for(frontend: str, grid: SurveyGrid, epochs: int | None) -> int:
    kind = EXAMPLES[frontend]
    usual = round(kind.epochs * max(1, len(grid.cells) / kind.cells_for_epochs))
    return _STEPS_PER_EPOCH * (epochs or usual)


def train_and_cross_validate(
    frontend: str,
    network: str,
    visits: Visits,
    grid: SurveyGrid,
    folds: list[Fold],
    epochs: int | None,
    seed: int,
    progress: Progress,
    *,
    levels_of_tags: bool,
) -> tuple[FrontEnd, Trainer, list[tuple[Fold, FoldResult]]]:
    """The front end and network for all visits, and each fold's result from a network that is trained briefly."""
    new_source, new_trainer = resolve_name(EXAMPLES[frontend].source), resolve_name(NETWORKS[network].trainer)
    if levels_of_tags:
        new_source = partial(new_source, of_tags=True)
    steps = steps_for(frontend, grid, epochs)
    # A route's detail is learnt last, so brief training would say little about held-out passes.
    fold_steps = [round(steps * _FOLD_SHARE_OF_STEPS) if fold.passes is None else steps for fold in folds]
    abandoned = Event()
    progress_bar = partial(_progress_bar, progress, abandoned)

    def train(
        some: Visits, steps: int, stream: int, advance: Callable[[int], None]
    ) -> tuple[FrontEnd, Trainer]:
        advance(0)
        rng = np.random.default_rng([seed, stream])
        source = new_source(some, grid, rng)
        trainer = new_trainer(source, grid, rng)
        trainer.learn(steps, advance)
        return source.front_end, trainer

    def cross_validate(index: int, advance: Callable[[int], None]) -> FoldResult | None:
        fold = folds[index]
        front_end, trainer = train(fold.visits_to_learn(visits), fold_steps[index], 1 + index, advance)
        estimator, held_out = Estimator(front_end, trainer, grid), visits[fold.test]
        if visits.routes and fold.passes is not None:
            passes = visits.routes[fold.passes]
            return locate_windows(estimator, passes.moments, passes.xy, passes.floor)
        if frontend == FRONT_END_FOR_LEVELS:
            return locate_scans(
                estimator, held_out, np.random.default_rng([seed, 1 + index, 1]), of_tags=levels_of_tags
            )
        return locate_visits(estimator, held_out)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        try:
            final = pool.submit(train, visits, steps, 0, progress_bar("Training", steps))
            advance = progress_bar("Cross-validating", sum(fold_steps))
            pending = [pool.submit(cross_validate, index, advance) for index in range(len(folds))]
            results = ((fold, future.result()) for fold, future in zip(folds, pending, strict=True))
            return *final.result(), [(fold, result) for fold, result in results if result]
        finally:
            abandoned.set()  # or Ctrl-C would wait for the training to end


def _progress_bar(
    progress: Progress, abandoned: Event, description: str, total: int
) -> Callable[[int], None]:
    """A function that advances a new bar, and that stops the training once it is abandoned."""
    task = progress.add_task(description, total=total)

    def advance(done: int) -> None:
        if abandoned.is_set():
            raise InterruptedError
        progress.advance(task, done)

    return advance
