"""One scenario: train every method, and score them all on the same blocks."""

from collections.abc import Callable
from functools import partial

import numpy as np

from edge.arrays import Complexes
from training.paper.detection import labelled_like, labelled_on_each_subcarrier, symbol_error_rate
from training.paper.initial_solution import initial_solution
from training.paper.pilots import Pilots
from training.paper.study import product
from training.paper.study.blocks import Block, Blocks
from training.paper.study.latency import time_systems
from training.paper.study.methods import Locate, Methods
from training.paper.study.plan import MAIN_SNR_DB, MAIN_TAPS, Plan
from training.paper.study.results import TESTS, ErrorDistribution, ScenarioResults, Scores, Test
from training.paper.study.scenario import Scenario
from training.paper.study.workspace import Workspace


class Experiment:
    """With other than the main number of taps, only the multi-task LSTM and wavefix are tried, at one SNR."""

    def __init__(
        self, scenario: Scenario, plan: Plan, work: Workspace, report: Callable[[str], None]
    ) -> None:
        self._scenario, self._plan, self._work, self._report = scenario, plan, work, report
        self._is_main = scenario.taps == MAIN_TAPS
        self._methods = methods = Methods(scenario, plan, work, report)
        names: list[str] = ["lstm", "lstm-position", "lstm-channel", "dense"] if self._is_main else ["lstm"]
        self._networks = {name: methods.network(name) for name in names}
        self._locators: dict[str, Locate] = {
            name: network.locate for name, network in self._networks.items() if name != "lstm-channel"
        }
        if self._is_main:
            self._locators |= {"neighbours": methods.neighbours(), "ipos": methods.ipos()}
        report(f"{scenario.name}, {scenario.taps} taps, wavefix")
        surveyed = scenario.splits["train"][np.arange(min(plan.train_blocks, len(scenario.splits["train"])))]
        trained = work.once_a_version(
            "wavefix", lambda: product.train(surveyed, scenario.waveform, plan.wavefix_epochs, plan.seed)
        )
        self._centre = np.unique(surveyed.xy, axis=0).mean(axis=0)
        self._wavefix = product.BlockLocator(trained, scenario.waveform, self._centre)
        self._pilots = Pilots(surveyed.channels)

    def results(self) -> ScenarioResults:
        scenario, plan = self._scenario, self._plan
        snrs_db = plan.snrs_db if self._is_main else ()
        sweep = partial(self._score, count=plan.sweep_blocks, with_symbols=True)
        return ScenarioResults(
            name=scenario.name,
            taps=scenario.taps,
            subcarriers=scenario.subcarriers,
            description=scenario.description,
            main={test: self._score(test, MAIN_SNR_DB, plan.test_blocks) for test in TESTS},
            by_snr_db={test: {snr_db: sweep(test, snr_db) for snr_db in snrs_db} for test in TESTS},
            training=self._methods.histories,
        )

    def latency_ms(self) -> dict[str, float]:
        self._report("Timing")
        blocks = Blocks(self._scenario, "trained", self._plan.timed_blocks, MAIN_SNR_DB, self._plan.seed)
        return time_systems(blocks, self._scenario, self._networks, self._wavefix)

    def _score(self, test: Test, snr_db: int, count: int, *, with_symbols: bool = False) -> Scores:
        scenario = self._scenario
        self._report(f"{scenario.name}, {scenario.taps} taps, {test} points at {snr_db} dB")
        blocks = Blocks(scenario, test, count, snr_db, self._plan.seed)
        separated = self._work.once_a_version(
            f"{test}-{snr_db}dB-{count}", partial(product.separate, blocks, scenario.waveform)
        )
        roots = blocks.roots()
        answers = {"wavefix": self._wavefix(separated["channels"], separated["reliable"])}
        answers |= {name: locate(roots) for name, locate in self._locators.items()} | {"centre": self._centre}
        rates = self._symbol_error_rates(blocks, roots, separated["channels"]) if with_symbols else {}
        errors_m = {name: np.linalg.norm(xy - blocks.xy, axis=1) for name, xy in answers.items()}
        return Scores(
            errors={name: ErrorDistribution.of(each) for name, each in errors_m.items()},
            symbol_error_rate=rates,
            reliable=separated["reliable"].mean(),
        )

    def _symbol_error_rates(self, blocks: Blocks, roots: Complexes, separated: Complexes) -> dict[str, float]:
        blind = {"wavefix": separated}
        blind |= {name: self._networks[name].channels(roots) for name in ("lstm", "lstm-channel")}
        rng, rates = np.random.default_rng(self._plan.seed), []
        for index, block in enumerate(blocks):
            estimates = self._estimates(
                block, {name: channels[index] for name, channels in blind.items()}, rng
            )
            rates.append([symbol_error_rate(block.received, each, block.sent) for each in estimates.values()])
        return dict(zip(estimates, np.mean(rates, axis=0).tolist(), strict=True))

    def _estimates(
        self, block: Block, blind: dict[str, Complexes], rng: np.random.Generator
    ) -> dict[str, Complexes]:
        """Each method's channels [2, subcarrier] for the block."""
        blind = blind | {"initial": initial_solution(block.received, self._scenario.taps)}
        heard = self._pilots.hear(block.channels, block.noise_power, rng)
        return {name: labelled_like(channels, block.channels) for name, channels in blind.items()} | {
            "lstm-helped": labelled_on_each_subcarrier(blind["lstm"], block.channels),
            "ls": self._pilots.least_squares(heard),
            "mmse": self._pilots.mmse(heard, block.noise_power),
            "known": block.channels,
        }
