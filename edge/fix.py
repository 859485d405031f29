"""What wavefix says of a target at one moment."""

from typing import Literal, NamedTuple

Quality = Literal["good", "degraded", "unfamiliar"]


class Fix(NamedTuple):
    time_s: float  # the capture's clock at the window's end
    x_m: float
    y_m: float
    floor: int
    radius_m: float
    zone: str | None
    quality: Quality
    missing: tuple[str, ...]  # senders or boards that the survey heard around here, and this window did not
    after_loss: bool = False  # the track had been silent for so long that the target was lost meanwhile
