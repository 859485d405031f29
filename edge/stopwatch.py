"""Dividing the pipeline's time among its stages."""

from array import array
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import Any, Literal, Protocol, TypeVar, cast, get_args

from pydantic import BaseModel, ConfigDict

Stage = Literal["decoding", "moments", "front_end", "network", "position", "tracking", "publishing"]
STAGES: tuple[Stage, ...] = get_args(Stage)
Record = Sequence[float]  # [stage], seconds a fix
MOST_RECORDS = 5000


_Function = TypeVar("_Function", bound=Callable[..., Any])


class Timed(Protocol):
    """Wraps a function so that its time counts towards a stage."""

    def __call__(self, stage: Stage, function: _Function) -> _Function: ...


def untimed(stage: Stage, function: _Function) -> _Function:
    return function


class Stopwatch:
    def __init__(self) -> None:
        self._spent_s = dict.fromkeys(STAGES, 0.0)
        self._nested_s = 0.0  # spent in timed functions that the running one has called
        self._records: deque[Record] = deque(maxlen=MOST_RECORDS)

    @property
    def records(self) -> int:
        return len(self._records)

    def timed(self, stage: Stage, function: _Function) -> _Function:
        """Time that one timed function spends in another counts only towards the inner one's stage."""

        def run(*arguments: Any) -> Any:
            outer_s, self._nested_s, started_s = self._nested_s, 0.0, perf_counter()
            result = function(*arguments)
            elapsed_s = perf_counter() - started_s
            self.add(stage, elapsed_s - self._nested_s)
            self._nested_s = outer_s + elapsed_s
            return result

        return cast(_Function, run)

    def add(self, stage: Stage, seconds: float) -> None:
        self._spent_s[stage] += seconds

    def record(self, fixes: int) -> None:
        """Share the time since the last record among this many fixes; with none, discard it."""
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
