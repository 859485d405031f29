"""Where a recording is made, and the note of the one that is under way."""

import math
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from training.recorder.journal import write_into

MAX_WAYPOINTS = 500
FLOORS = range(-999, 1000)
_NOTE = ".recording.json"

Metres = Annotated[float, Field(ge=-1e7, le=1e7)]  # wide enough for a national grid
Floor = Annotated[int, Field(ge=FLOORS[0], le=FLOORS[-1])]


class Route(BaseModel):
    """One place for a still point; several for a walk."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    floor: Floor = 0
    places: tuple[tuple[Metres, Metres], ...] = Field(min_length=1, max_length=MAX_WAYPOINTS)

    @property
    def is_walk(self) -> bool:
        return len(self.places) > 1

    @property
    def length_m(self) -> float:
        return sum(map(math.dist, self.places, self.places[1:]))

    def leg(self, index: int) -> "Route":
        """A still point is its own only leg."""
        return Route(floor=self.floor, places=self.places[index : index + 2])

    def distance_m(self, other: "Route") -> float:
        """The distance between the two routes' midpoints; infinite across floors."""
        (a, b), (c, d) = (self.places[0], self.places[-1]), (other.places[0], other.places[-1])
        apart_m = math.hypot(a[0] + b[0] - c[0] - d[0], a[1] + b[1] - c[1] - d[1]) / 2
        return apart_m if self.floor == other.floor else math.inf

    def __str__(self) -> str:
        ends = self.places[:1] + self.places[1:][-1:]
        return " to ".join(f"({x:.10g}, {y:.10g})" for x, y in ends) + (
            f" on floor {self.floor}" if self.floor else ""
        )


def note_recording(folder: Path, route: Route | None) -> None:
    if route:
        write_into(folder, _NOTE, route.model_dump_json().encode())
    else:
        (folder / _NOTE).unlink(missing_ok=True)


def recording_under_way(folder: Path) -> Route | None:
    """The route being recorded or, if no survey is running, the one that a crash cut short."""
    try:
        return Route.model_validate_json((folder / _NOTE).read_bytes())
    except (OSError, ValueError):
        return None
