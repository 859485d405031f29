"""The Python interface: read a capture, get its moments, locate with a model."""

import logging
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from edge import loading
from edge.arrays import Floats
from edge.features.csi_moments import csi_moments
from edge.fix import Fix as Fix
from edge.model.file import Model
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError as WavefixError
from firmware_bridge.packets import Packets as Packets
from firmware_bridge.packets import join_batches
from training.survey.board_files import file_groups

log = logging.getLogger(__name__)


def read_layouts(path: str | PathLike[str]) -> list[Packets]:
    """All of a capture's packets, in one group for each layout and channel. The largest group comes first."""
    batches = list(Capture(Path(path)))
    return sorted(join_batches(*batches), key=len, reverse=True)


def read_capture(path: str | PathLike[str]) -> Packets:
    """A capture's packets. Where it mixes layouts or channels, those of the most common one.

    A level log or a fingerprint table gives a packet for each level. A table's `time_s` numbers its scans from 0.
    """
    if not (groups := read_layouts(path)):
        raise WavefixError(f"{path}: holds no usable packet. `wavefix inspect` says why.")
    if others := sum(map(len, groups[1:])):
        log.warning("%s: left out %d packets of other layouts, which `read_layouts` gives.", path, others)
    return groups[0]


def moments(packets: Packets) -> dict[str, Floats]:
    """Each packet's moments, as [packet, n] for each kind. A window's moments are their means for one sender."""
    of_layout = csi_moments(packets.layout)
    values = np.empty((0, of_layout.width), np.float32)
    if len(packets):
        values = of_layout(packets.csi, packets.rssi_dbm if np.isfinite(packets.rssi_dbm).any() else None)
    return {kind: values[:, columns] for kind, columns in of_layout.groups.items()}


class SiteModel:
    """A trained model, as `load_model` gives it."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.id, self.site, self.floors = model.id, model.manifest.site, model.floors

    def locate(self, capture: str | PathLike[str], *, track: bool = True) -> Iterator[Fix]:
        """The fixes of a capture file, as `wavefix locate` gives them. Without `track`, each window stands alone."""
        (group,) = file_groups([Path(capture)], self._model)
        return group.fixes(self._model, track=track)


def load_model(path: str | PathLike[str]) -> SiteModel:
    return SiteModel(loading.load_model(Path(path)))
