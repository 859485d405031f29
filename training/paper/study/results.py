"""What `results.json` holds."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from edge.arrays import Floats
from training.paper.fitting import History
from training.paper.study.plan import Plan

Test = Literal["trained", "unseen"]  # the kind of point that is tested
TESTS: tuple[Test, ...] = ("trained", "unseen")


class Style(NamedTuple):
    label: str
    colour: str
    line: str


STYLES = {
    "wavefix": Style("wavefix", "#0072b2", "-"),
    "lstm": Style("Multi-task LSTM", "#d55e00", "-"),
    "lstm-position": Style("Position LSTM", "#e69f00", "--"),
    "lstm-channel": Style("Channel LSTM", "#e69f00", "-."),
    "neighbours": Style("Weighted neighbours", "#009e73", "--"),
    "dense": Style("Dense network", "#cc79a7", "-."),
    "ipos": Style("iPos-5G", "#56b4e9", "--"),
    "centre": Style("The centre", "0.4", ":"),
    "lstm-helped": Style("Multi-task, labelled by the truth", "#d55e00", ":"),
    "initial": Style("Initial solution", "#009e73", "--"),
    "ls": Style("Pilots, LS", "#cc79a7", "-."),
    "mmse": Style("Pilots, MMSE", "#56b4e9", "--"),
    "known": Style("Known channels", "black", ":"),
}


class ErrorDistribution(BaseModel):
    min_m: float
    mean_m: float
    median_m: float
    p90_m: float
    standard_error_m: float  # of the mean, as if the blocks were independent
    percentiles_m: list[float]  # 0 to 100, for the distribution

    @classmethod
    def of(cls, errors_m: Floats) -> Self:
        percentiles = np.percentile(errors_m, np.arange(101)).round(4).tolist()
        return cls(
            min_m=percentiles[0],
            mean_m=errors_m.mean(),
            median_m=percentiles[50],
            p90_m=percentiles[90],
            standard_error_m=errors_m.std() / np.sqrt(len(errors_m)),
            percentiles_m=percentiles,
        )


class Scores(BaseModel):
    """Of one set of blocks, by method."""

    errors: dict[str, ErrorDistribution]
    symbol_error_rate: dict[str, float]
    reliable: float  # the share of blocks that wavefix's separation called reliable


class ScenarioResults(BaseModel):
    name: str
    taps: int
    subcarriers: int
    description: str
    main: dict[Test, Scores]  # at 25 dB
    by_snr_db: dict[Test, dict[int, Scores]]
    training: dict[str, History]
    latency_ms: dict[str, float] = {}


class StudyResults(BaseModel):
    plan: Plan
    scenarios: list[ScenarioResults]  # the simulated one first
    longer_channels: list[ScenarioResults]  # the simulated one with more taps
