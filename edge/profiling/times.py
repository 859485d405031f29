"""Percentiles of what a stopwatch recorded."""

from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ConfigDict

from edge.profiling.stopwatch import STAGES, Record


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
