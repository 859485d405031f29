"""Processor time from one block to its channels and its position."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from edge.arrays import Complexes
from edge.paper.blind import as_sequence, encode
from edge.separation.roots import moment_roots, sort_roots
from edge.separation.separator import Separator
from training.paper.initial_solution import initial_solution
from training.paper.study.blocks import Block, Blocks
from training.paper.study.methods import TrainedNetwork
from training.paper.study.plan import MAIN_SNR_DB
from training.paper.study.product import BlockLocator
from training.paper.study.scenario import Scenario
from training.paper.timing import processor_ms


def time_systems(
    blocks: Blocks, scenario: Scenario, networks: Mapping[str, TrainedNetwork], locate: BlockLocator
) -> dict[str, float]:
    """Each system's median, run in turns. The paper's systems start after the FFT, and wavefix before it."""
    separator, rng = Separator(scenario.waveform, aligned=True), np.random.default_rng(0)

    def run_networks(received: Complexes, *names: str) -> None:
        roots = as_sequence(encode(sort_roots(moment_roots(received))[None]))
        for name in names:
            networks[name].run(roots)

    def run_baseline(received: Complexes) -> None:
        initial_solution(received, scenario.taps)
        run_networks(received, "lstm-position")

    def run_wavefix(samples: Complexes) -> None:
        separation = separator.separate(samples)
        locate(separation.channels[None], np.array([separation.reliable]))

    times_ms = []
    for block in blocks:
        following = Block.mixed(block.channels, MAIN_SNR_DB, rng)
        systems = {
            "Initial solution and position LSTM": partial(run_baseline, block.received),
            "Two single-task LSTMs": partial(run_networks, block.received, "lstm-channel", "lstm-position"),
            "Multi-task LSTM": partial(run_networks, block.received, "lstm"),
            "wavefix, first block": partial(run_wavefix, block.samples(scenario.waveform, rng)),
            "wavefix, following block": partial(run_wavefix, following.samples(scenario.waveform, rng)),
        }
        separator.forget()
        times_ms.append([processor_ms(system) for system in systems.values()])
    return dict(zip(systems, np.median(times_ms, axis=0).tolist(), strict=True))
