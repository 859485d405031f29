"""Several boards' captures of one tag, as one capture with the boards in the place of senders."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from pathlib import Path

import numpy as np

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.interleave import interleave
from firmware_bridge.packets import Batch, first_time_s, last_time_s
from training.survey.derived_capture import DerivedCapture


@dataclass(frozen=True)
class BoardFile:
    board: str
    file: Path
    tag: str  # the sender that was carried round; empty if the file holds no other
    path_s: tuple[float, float] | None  # when a walk began and ended, on this file's clock


def join_boards(files: Sequence[BoardFile]) -> DerivedCapture:
    """The boards' clocks disagree, so still captures are aligned at their starts, and walks by their paths."""
    captures = [Capture(each.file) for each in files]
    return DerivedCapture(captures, lambda: interleave(map(_on_clock_of, repeat(files[0]), files, captures)))


def _on_clock_of(lead: BoardFile, own: BoardFile, capture: Capture) -> Iterator[Batch]:
    shift_s = lead.path_s[0] - own.path_s[0] if lead.path_s and own.path_s else None
    first_s, last_s = math.inf, -math.inf
    for batch in _of_tag(own, capture):
        first_s, last_s = min(first_s, first_time_s(batch)), last_time_s(batch)
        shift_s = -first_s if shift_s is None else shift_s
        yield [
            replace(packets, time_s=packets.time_s + shift_s, sender=np.full(len(packets), own.board))
            for packets in batch
        ]
    if own.path_s and first_s <= last_s and (first_s > own.path_s[1] or last_s < own.path_s[0]):
        raise WavefixError(
            f"{own.file}: its clock runs from {first_s:.1f} to {last_s:.1f} s, but its path from "
            f"{own.path_s[0]:.1f} to {own.path_s[1]:.1f} s. Give each board a path on its own clock."
        )


def _of_tag(own: BoardFile, capture: Capture) -> Iterator[Batch]:
    senders: set[str] = set()
    for batch in capture:
        if own.tag:
            batch = [packets[np.char.lower(packets.sender) == own.tag.lower()] for packets in batch]
        else:
            senders.update(*(packets.sender.tolist() for packets in batch))
        if len(senders) > 1:
            raise WavefixError(
                f"{own.file}: holds several senders ({', '.join(sorted(senders)[:3])}). Give the address of the "
                "survey's tag in a column `tag`."
            )
        if heard := [packets for packets in batch if len(packets)]:
            yield heard
