"""Finished steps on disk, so that a study goes on where it was stopped."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from firmware_bridge.errors import WavefixError
from training.paper.array_files import Arrays, read_arrays, write_arrays
from training.paper.study.plan import Plan
from training.paper.study.scenario import Scenario


class Workspace:
    """One scenario's folder. It refuses other data or another plan than it began with; only the epochs may change."""

    def __init__(self, output: Path, scenario: Scenario, plan: Plan) -> None:
        self._folder = output / "work" / f"{scenario.name}-{scenario.taps}"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WavefixError(
                f"{output}: cannot be written: {error.strerror}. Name another folder."
            ) from error
        digest = hashlib.sha256(repr(replace(plan, epochs=0, stop_when_level=True)).encode())
        for measurements in scenario.splits.values():
            digest.update(measurements.channels.tobytes() + measurements.xy.tobytes())
        origin = self.once("origin", lambda: {"digest": np.array(digest.hexdigest())})
        if origin["digest"] != digest.hexdigest():
            raise WavefixError(
                f"{self._folder}: holds a study of other data, or with another --seed or --quick. "
                "Name another folder, or delete this one."
            )

    def path(self, step: str) -> Path:
        return self._folder / f"{step}.npz"

    def once(self, step: str, work: Callable[[], Arrays]) -> Arrays:
        if not self.path(step).exists():
            write_arrays(self.path(step), **work())
        return read_arrays(self.path(step))

    def once_a_version(self, step: str, work: Callable[[], Arrays]) -> Arrays:
        """For wavefix's own results, which an upgrade may change."""
        return self.once(f"{step}-{version('wavefix')}", work)
