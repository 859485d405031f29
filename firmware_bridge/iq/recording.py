"""IQ files, read a block at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import is_gzipped, reading
from firmware_bridge.iq.blocks import BlockShape, SampleBlock
from firmware_bridge.iq.samples import CaptureSegment, Dataset, SampleType
from firmware_bridge.iq.sigmf_files import ARCHIVE, DATA, META, read_sigmf

_SIGMF_SUFFIXES = (META, DATA, ARCHIVE)
_RAW_SUFFIXES = {
    **dict.fromkeys((".cf32", ".fc32", ".cfile"), "cf32"),
    **dict.fromkeys((".ci16", ".cs16", ".sc16"), "ci16"),
    **dict.fromkeys((".ci8", ".cs8"), "ci8"),
    ".cu8": "cu8",
}


def is_recording(path: Path) -> bool:
    """Whether the suffix is that of an IQ recording. Raw samples have no header to recognise."""
    return path.suffix in _SIGMF_SUFFIXES or path.suffix.lower() in _RAW_SUFFIXES


class IqRecording:
    """A SigMF recording, or a file of raw samples. `sample_type` defaults to the one that the suffix names."""

    def __init__(self, path: Path, assumed_rate_hz: float, sample_type: str | None = None) -> None:
        self.path = path
        with self._reading():
            if path.suffix in _SIGMF_SUFFIXES:
                self._dataset = read_sigmf(path, assumed_rate_hz)
            else:
                self._dataset = self._raw(
                    sample_type or _RAW_SUFFIXES.get(path.suffix.lower()), assumed_rate_hz
                )
        self.rate_hz = self._dataset.rate_hz
        self.files = {path, self._dataset.file, path.with_suffix(META) if path.suffix == DATA else path}

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with reading(self.path):
                yield
        except ValueError as error:
            raise WavefixError(f"{self.path}: not a usable IQ recording: {error}.") from error

    def _raw(self, type_name: str | None, rate_hz: float) -> Dataset:
        with self.path.open("rb") as file:
            size = file.seek(0, 2)
        if is_gzipped(self.path):
            raise ValueError("it is compressed. Unpack it with gunzip")
        if type_name is None:
            raise ValueError(
                f"its name does not give its sample type. Use --format, or a suffix: {META}, .cf32, .ci16"
            )
        sample_type = SampleType(type_name)
        return Dataset(self.path, sample_type, rate_hz, [CaptureSegment(0, size // sample_type.size)])

    @property
    def longest_segment(self) -> int:
        """The number of samples in the longest segment."""
        return max(segment.samples for segment in self._dataset.segments)

    def blocks(self, shape: BlockShape, skipped: Counter[str]) -> Iterator[SampleBlock]:
        """The first channel's blocks. No block spans two segments, so the remainder of each is dropped."""
        dataset = self._dataset
        stride = dataset.sample_type.size * dataset.channels
        with self._reading(), dataset.file.open("rb") as file:
            for segment in dataset.segments:
                if segment.samples < shape.length:
                    skipped["segment shorter than a block"] += 1
                for start in range(0, segment.samples - shape.length + 1, shape.length):
                    size = min(shape.length + shape.spare, segment.samples - start) * stride
                    file.seek(segment.first_byte + start * stride)
                    if len(data := file.read(size)) < size:
                        raise ValueError("it became shorter while it was read")
                    samples = dataset.sample_type.decode(data)[:: dataset.channels]
                    yield SampleBlock(samples, segment.time_s + start / dataset.rate_hz, segment.carrier_hz)
