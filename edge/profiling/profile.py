"""What `profile` reports, and reads back from a saved run."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from edge.profiling.machine import Machine, Runtime
from edge.stopwatch import Times
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import reading

_MOST_BYTES = 2**20


class Profile(BaseModel):
    """Times are per fix."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    schema_number: Literal[1] = Field(default=1, alias="schema")
    model: str
    model_id: str
    source: str | None  # None for the model's own sample packets, which need no decoding
    fixes: int
    packets_per_fix: float
    stages: dict[str, Times]
    to_position: Times  # from decoded packets to the estimate: the stages from `moments` to `position`
    total: Times
    startup_s: float | None
    rss_mib: float | None
    max_packets_per_s: int
    machine: Machine
    runtime: Runtime


def read_profile(path: Path) -> Profile:
    with reading(path), path.open("rb") as file:
        content = file.read(_MOST_BYTES)
    try:
        # Windows PowerShell's `>` writes UTF-16.
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return Profile.model_validate_json(text)
    except (ValidationError, UnicodeError) as error:
        raise WavefixError(
            f"{path}: not a saved profile. Save one with: wavefix profile MODEL --json > {path.name}"
        ) from error
