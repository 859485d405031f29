"""wavefix's own row: blind separation, then the int8 model that `train --frontend pair` makes."""

from collections.abc import Iterable

import numpy as np

from edge.arrays import Complexes, Flags, Floats
from edge.features.links import Link
from edge.features.moments import Moments
from edge.features.preprocessor import Preprocessor
from edge.inference.interpreter import Int8Network
from edge.model.grid import Grid
from edge.paper.pair import PairFrontEnd
from edge.pipeline import Estimator
from edge.separation.iq_packets import as_packets, layout_of
from edge.separation.separator import Separator
from edge.separation.waveform import Waveform
from training.cross_validation import steps_for
from training.grid import lay_out_grid
from training.network import dense_trainer
from training.paper.array_files import Arrays
from training.paper.pair_examples import PairExamples
from training.paper.study.blocks import Block
from training.paper.study.scenario import ChannelPairs
from training.registry import EXAMPLES
from training.survey.visits import RUN_PACKETS, LinkVisits, Visits


def separate(blocks: Iterable[Block], waveform: Waveform) -> Arrays:
    """`channels` [block, 2, subcarrier] and `reliable` [block]. Like the paper's system, it is given the timing."""
    separator, rng = Separator(waveform, aligned=True), np.random.default_rng(0)
    channels, reliable = [], []
    for block in blocks:
        separator.forget()
        separation = separator.separate(block.samples(waveform, rng))
        channels.append(separation.channels)
        reliable.append(separation.reliable)
    return {"channels": np.array(channels), "reliable": np.array(reliable)}


class _BlockWindows:
    """Each block's channels as a window of its own."""

    def __init__(self, waveform: Waveform) -> None:
        self._layout = layout_of(waveform, waveform.assumed_rate_hz)
        self.links = (Link("iq1", self._layout, False), Link("iq2", self._layout, False))
        self._preprocessor = Preprocessor(self.links, PairFrontEnd.moments_for)

    def __call__(self, channels: Complexes) -> Moments:
        groups = self._preprocessor.select([as_packets(each, self._layout, 0.0) for each in channels]).groups
        return self._preprocessor.sum_windows(groups, np.arange(len(channels)).repeat(2), len(channels))


def train(measurements: ChannelPairs, waveform: Waveform, epochs: int | None, seed: int) -> Arrays:
    """Each measurement is a visit of one block. Its channels are the true ones, as the paper's targets are.

    There is no cross-validation, which only sizes a fix's radius.
    """
    windows, count = _BlockWindows(waveform), len(measurements)
    means = windows(measurements.channels).means[..., : PairExamples.kept_moments(windows.links[0])]
    visit, ones, runs = np.arange(count), np.ones(count), np.ones((count, len(RUN_PACKETS)), np.intp)
    of_link = [
        LinkVisits(visit, own, own[:, None].repeat(len(RUN_PACKETS), axis=1), runs, ones, ones)
        for own in means.swapaxes(0, 1)
    ]
    point = np.unique(measurements.xy, axis=0, return_inverse=True)[1].ravel()
    ground = np.zeros(count, np.intp)
    visits = Visits(windows.links, of_link, point, measurements.session, measurements.xy, ground, ones)
    grid = lay_out_grid(visits.points_xy, visits.points_floor, EXAMPLES["pair"].most_cells)
    rng = np.random.default_rng(seed)
    source = PairExamples(visits, grid, rng)
    trainer = dense_trainer(source, grid, rng)
    trainer.learn(steps_for("pair", grid, epochs), lambda _: None)
    return {
        "tflite": np.frombuffer(trainer.to_tflite(), np.uint8),
        "cells": grid.cells,
        "cell_m": np.array(grid.cell_m),
        **source.front_end.tables,
    }


class BlockLocator:
    def __init__(self, trained: Arrays, waveform: Waveform, centre: Floats) -> None:
        self._windows, self._centre = _BlockWindows(waveform), centre
        front_end, cells = PairFrontEnd(self._windows.links, trained), trained["cells"]
        grid = Grid(cells, np.zeros(len(cells), np.intp), float(trained["cell_m"]))
        self._estimator = Estimator(front_end, Int8Network(trained["tflite"].tobytes()), grid)

    def __call__(self, channels: Complexes, reliable: Flags) -> Floats:
        """[block, 2]. An unreliable block gives no fix, and is scored as if the answer were the centre."""
        xy = np.tile(self._centre, (len(channels), 1))
        if reliable.any():
            xy[reliable] = [each[:2] for each in self._estimator(self._windows(channels[reliable]))]
        return xy
