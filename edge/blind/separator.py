"""From one block of samples after another to each transmitter's channel."""

from dataclasses import dataclass

import numpy as np

from edge.arrays import Complexes
from edge.blind.acquisition import Grid, acquire, take_aligned
from edge.blind.refinement import Observation, Refiner
from edge.blind.reliability import doubt, looks_modulated
from edge.blind.search import Search
from edge.blind.waveform import Waveform


@dataclass(frozen=True)
class Separation:
    channels: Complexes  # [transmitter, subcarrier], at the received scale
    doubt: str | None  # why the channels may be wrong
    noise_power: float  # on a subcarrier, at the received scale
    grid: Grid

    @property
    def reliable(self) -> bool:
        return self.doubt is None


class Separator:
    def __init__(self, waveform: Waveform, *, aligned: bool = False) -> None:
        self.waveform, self._aligned = waveform, aligned
        self._refiner = Refiner(waveform, drifts=not aligned)

    def separate(self, samples: Complexes) -> Separation:
        grid = (take_aligned if self._aligned else acquire)(samples, self.waveform)
        power = float(np.vdot(grid.received, grid.received).real) / grid.received.size
        observation = Observation.of(grid.received * np.float32(power**-0.5), grid.prefix_noise / power)
        if not looks_modulated(observation):
            return Separation(
                np.zeros((self.waveform.transmitters, grid.received.shape[1]), complex),
                "no signal",
                power,
                grid,
            )
        for solution in Search(self._refiner, observation).solutions():
            reason = doubt(solution, self._refiner.mixture)
        self.solution = solution
        return Separation(solution.channels.T * np.sqrt(power), reason, solution.noise * power, grid)
