"""What level logs and fingerprint tables share: the meaning of a cell, and the readings that a file gives."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import Batch, level_packets
from firmware_bridge.table import number_in

# The reasons under which cells are counted in `skipped`.
IMPOSSIBLE_LEVEL, UNREADABLE_LEVEL = "impossible level", "level that is not a number"
WEAKEST_LEVEL_DBM = -150.0  # a possible level is above this, and below 0
NOT_HEARD_VALUE = 100  # as the published fingerprint tables write it
MAX_READINGS, MAX_SENDERS, LONGEST_NAME = 50_000_000, 100_000, 128
BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})  # in lower case
_READINGS_A_BATCH = 1024


@lru_cache(4096)
def level_in(cell: str) -> float | None:
    """The number in a cell of levels, possible or not. NaN means not heard, and None means other text."""
    text = cell.strip().lower()
    value = number_in(text.removesuffix("dbm").rstrip())
    return math.nan if text in BLANKS or value == NOT_HEARD_VALUE else value


def is_possible_level(level_dbm: float | None) -> bool:
    return level_dbm is not None and WEAKEST_LEVEL_DBM < level_dbm < 0


def refuse_too_large(where: str, readings: int, senders: int) -> None:
    if readings > MAX_READINGS or senders > MAX_SENDERS:
        raise WavefixError(
            f"{where}: the file has over {MAX_READINGS:,} levels or {MAX_SENDERS:,} senders. Split it."
        )


def refuse_long_name(where: str, name: str) -> None:
    if len(name) > LONGEST_NAME:
        raise WavefixError(f"{where}: a sender's name has over {LONGEST_NAME} characters. Shorten it.")


@dataclass(frozen=True, eq=False)
class LevelReadings:
    """Levels in order of time. It can be played like a capture, and no batch ends within a scan."""

    senders: Sequence[str]
    time_s: NDArray[np.float64]  # [reading], ascending
    sender: NDArray[np.int32]  # [reading], an index into `senders`
    rssi_dbm: NDArray[np.float32]  # [reading]
    rows: int  # of the file, usable or not
    separate_scans: bool = False  # as `Playable` defines it
    skipped: Counter[str] = field(default_factory=Counter)
    notes: Sequence[str] = ()  # sentences on how the file was understood

    def __iter__(self) -> Iterator[Batch]:
        names, start = np.array(self.senders, np.str_), 0
        while start < len(self.time_s):
            last_s = self.time_s[start : start + _READINGS_A_BATCH][-1]
            # A clock that is stuck must not make one batch of the whole file.
            end = min(
                int(np.searchsorted(self.time_s, last_s, "right")), start + _READINGS_A_BATCH + len(names)
            )
            some, start = slice(start, end), end
            yield [level_packets(self.time_s[some], names[self.sender[some]], self.rssi_dbm[some])]
