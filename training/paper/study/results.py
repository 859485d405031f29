"""What `results.json` holds."""

from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from edge.arrays import Floats
from training.paper.study.plan import Plan

Test = Literal["trained", "unseen"]  # the points that it is made at
TESTS: tuple[Test, ...] = ("trained", "unseen")
LABELS = {
    "wavefix": "wavefix",
    "lstm": "Multi-task LSTM",
    "lstm-position": "Position LSTM",
    "lstm-channel": "Channel LSTM",
    "neighbours": "Weighted neighbours",
    "dense": "Dense network",
    "ipos": "iPos-5G",
    "centre": "The centre",
    "lstm-helped": "Multi-task, labelled by the truth",
    "initial": "Initial solution",
    "ls": "Pilots, LS",
    "mmse": "Pilots, MMSE",
    "known": "Known channels",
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
    reliable: float  # the share that wavefix's separation called so


class Training(BaseModel):
    steps: int
    processor_s: float
    levelled_off: bool
    validation_losses: list[float]  # [epoch]


class ScenarioResults(BaseModel):
    name: str
    taps: int
    subcarriers: int
    description: str
    main: dict[Test, Scores]  # at 25 dB
    by_snr_db: dict[Test, dict[int, Scores]]
    training: dict[str, Training]
    latency_ms: dict[str, float] = {}


class StudyResults(BaseModel):
    plan: Plan
    scenarios: list[ScenarioResults]  # the simulated one first
    longer_channels: list[ScenarioResults]  # the simulated one with more taps
