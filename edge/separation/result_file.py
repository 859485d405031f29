"""The .npz file of a recording's separations, written in the same memory however many there are."""

from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from types import TracebackType
from typing import IO, Any, BinaryIO, Self
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from edge.arrays import Indices
from edge.separation.separator import Separation
from edge.separation.waveform import Waveform
from firmware_bridge.npy_stream import SPOOL_BYTES, write_array

NO_SYMBOL = -1


class ResultFile:
    """A zip is written one member after another, so each array waits in a temporary file until the end."""

    def __init__(self, file: BinaryIO, waveform: Waveform, rate_hz: float) -> None:
        self._file, self._waveform, self._spacing_hz = file, waveform, rate_hz / waveform.fft_size
        self._opened = ExitStack()
        self._spools: dict[str, IO[bytes]] = {}
        self._row: dict[str, NDArray[Any]] = {}  # the latest
        self._blocks = 0

    def __enter__(self) -> Self:
        return self

    def add(self, time_s: float, separation: Separation, decided: Indices | None) -> None:
        """decided: [transmitter, symbol, subcarrier], for every block or for none."""
        self._row = {
            "channels": separation.channels.astype(np.complex64),
            "reliable": np.array(separation.reliable),
            "time_s": np.array(time_s, float),
            "carrier_offset_hz": np.array(separation.offset_bins * self._spacing_hz, float),
            "noise_power": np.array(separation.noise_power, float),
        }
        if decided is not None:
            missing = ((0, 0), (0, self._waveform.symbols - decided.shape[1]), (0, 0))
            self._row["symbols"] = np.pad(decided.astype(np.int8), missing, constant_values=NO_SYMBOL)
        for name, value in self._row.items():
            if name not in self._spools:
                self._spools[name] = self._opened.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
            self._spools[name].write(value.tobytes())
        self._blocks += 1

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._opened:
            if error is None:
                self._write()

    def _write(self) -> None:
        with ZipFile(self._file, "w") as archive:
            for name, like in self._row.items():
                spool = self._spools[name]
                spool.seek(0)
                rows = (np.frombuffer(spool.read(like.nbytes), like.dtype) for _ in range(self._blocks))
                write_array(archive, name, (self._blocks, *like.shape), like.dtype, rows)
            constants = {
                "subcarriers": self._waveform.subcarriers,
                "constellation": self._waveform.constellation,
            }
            for name, array in constants.items():
                write_array(archive, name, array.shape, array.dtype, [array])
