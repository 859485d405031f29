"""The .npz file that `separate` writes. Its memory does not grow with the number of blocks."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any, BinaryIO, Self
from zipfile import ZipFile

import numpy as np

from edge.arrays import Indices
from edge.separation.separator import Separation
from edge.separation.waveform import Waveform
from firmware_bridge.npy_stream import ArraySpool, write_whole_array

NO_SYMBOL = -1


class ResultFile:
    """Collects one row for each block, and writes the file when its `with` block ends without an error."""

    def __init__(self, file: BinaryIO, waveform: Waveform, rate_hz: float) -> None:
        self._opened = ExitStack()
        self._file, self._waveform, self._spacing_hz = file, waveform, rate_hz / waveform.fft_size
        self._spools: dict[str, ArraySpool] = defaultdict(lambda: ArraySpool(self._opened))

    def __enter__(self) -> Self:
        return self

    def add(self, time_s: float, separation: Separation, decided: Indices | None) -> None:
        """decided: [transmitter, symbol, subcarrier], for every block or for none."""
        row: dict[str, Any] = {
            "channels": separation.channels.astype(np.complex64),
            "reliable": separation.reliable,
            "time_s": float(time_s),
            "carrier_offset_hz": float(separation.offset_bins * self._spacing_hz),
            "noise_power": float(separation.noise_power),
        }
        if decided is not None:
            missing = ((0, 0), (0, self._waveform.symbols - decided.shape[1]), (0, 0))
            row["symbols"] = np.pad(decided.astype(np.int8), missing, constant_values=NO_SYMBOL)
        for name, value in row.items():
            self._spools[name].append(np.array([value]))

    def __exit__(self, *exception: Any) -> None:
        with self._opened:
            if exception[0] is None:
                self._write()

    def _write(self) -> None:
        with ZipFile(self._file, "w") as archive:
            for name, spool in self._spools.items():
                spool.write(archive, name)
            write_whole_array(archive, "subcarriers", self._waveform.subcarriers)
            write_whole_array(archive, "constellation", self._waveform.constellation)
