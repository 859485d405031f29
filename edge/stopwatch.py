"""Dividing the pipeline's time among its stages."""

from array import array
from collections import deque
from collections.abc import Iterable, Sequence
from time import perf_counter
from typing import Literal, get_args

from pydantic import BaseModel, ConfigDict

Stage = Literal["decoding", "moments", "front_end", "network", "position", "tracking", "publishing"]
STAGES: tuple[Stage, ...] = get_args(Stage)
Record = Sequence[float]  # [stage], seconds a fix
MOST_RECORDS = 5000


class Stopwatch:
    def __init__(self) -> None:
        self._spent_s = dict.fromkeys(STAGES, 0.0)
        self._marked_s = perf_counter()
        self._records: deque[Record] = deque(maxlen=MOST_RECORDS)

    @property
    def records(self) -> int:
        return len(self._records)

    def resume(self, decoding_s: float) -> None:
        """After a read, of which this much was work. The rest was waiting, and belongs to no stage."""
        self._spent_s["decoding"] += decoding_s
        self._marked_s = perf_counter()

    def lap(self, stage: Stage) -> None:
        """What was done since the last lap belongs to this stage."""
        now_s = perf_counter()
        self._spent_s[stage] += now_s - self._marked_s
        self._marked_s = now_s

    def record(self, fixes: int) -> None:
        """The laps since the last record gave this many fixes, which share their time."""
        spent_s, self._spent_s = self._spent_s, dict.fromkeys(STAGES, 0.0)
        if fixes:
            self._records.append(array("f", [each / fixes for each in spent_s.values()]))

    def take_records(self) -> list[Record]:
        """The newest records since the last call."""
        records = list(self._records)
        self._records.clear()
        return records


class Times(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    p50_ms: float
    p99_ms: float
    worst_ms: float


def times_of(seconds: Iterable[float]) -> Times:
    """Of at least one. Each percentile is a time that occurred."""
    ordered = sorted(seconds)
    p50, p99, worst = (
        round(1e3 * ordered[(len(ordered) * percent - 1) // 100], 4) for percent in (50, 99, 100)
    )
    return Times(p50_ms=p50, p99_ms=p99, worst_ms=worst)


def stage_times(records: Sequence[Record]) -> dict[str, Times]:
    """Of the stages that ran."""
    columns = zip(STAGES, zip(*records, strict=True), strict=False)
    return {stage: times_of(seconds) for stage, seconds in columns if any(seconds)}
