"""SigMF metadata. The library checks and writes it; its reader maps whole files, which 32 bits cannot."""

import json
import math
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import write_whole
from firmware_bridge.iq.samples import CaptureSegment, Dataset, SampleType

META, DATA, ARCHIVE = ".sigmf-meta", ".sigmf-data", ".sigmf"
MAX_META_BYTES = 2**24
_MAX_CHANNELS = 64
_MAX_ARCHIVE_MEMBERS = 64
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)  # of written recordings, whose times are only relative
# Only what is read is checked: other programs' files often break the schema elsewhere.
_GLOBAL_KEYS = ("datatype", "sample_rate", "num_channels", "dataset", "trailing_bytes", "offset")
_CAPTURE_KEYS = ("sample_start", "frequency", "datetime", "header_bytes", "global_index")


def _require_library(path: Path) -> None:
    if not find_spec("sigmf"):
        raise WavefixError(f"{path}: SigMF needs the sigmf package. Install wavefix with its `iq` extra.")


def read_sigmf(path: Path, assumed_rate_hz: float) -> Dataset:
    """Read the metadata, given either file of a pair or an archive. Raises ValueError if it is not SigMF."""
    _require_library(path)
    if path.suffix == ARCHIVE:
        (fields, captures), first_byte, size = _read_archive(path)
        file = path
    else:
        with path.with_suffix(META).open("rb") as opened:
            fields, captures = _read_metadata(opened)
        file = path.with_name(fields.get("dataset", path.with_suffix(DATA).name))
        first_byte, size = 0, file.stat().st_size
    sample_type, channels = SampleType(fields["datatype"]), int(fields.get("num_channels", 1))
    rate_hz = float(fields.get("sample_rate", assumed_rate_hz))
    if channels > _MAX_CHANNELS or not 1 <= rate_hz < math.inf:
        raise ValueError(f"it must have at most {_MAX_CHANNELS} channels, and a sample rate of at least 1 Hz")
    end_byte = first_byte + size - int(fields.get("trailing_bytes", 0))
    captures = captures or [{"sample_start": 0}]
    # The first sample's number applies to a recording that was split, unless the captures ignore it.
    origin = min(int(fields.get("offset", 0)), int(captures[0]["sample_start"]))
    starts = [int(capture["sample_start"]) - origin for capture in captures]
    stride, end_s = sample_type.size * channels, 0.0
    segments = []
    for capture, start, following in zip(captures, starts, [*starts[1:], math.inf], strict=True):
        first_byte += int(capture.get("header_bytes", 0))
        place = first_byte + start * stride
        count = int(max(0, min(following - start, (end_byte - place) // stride)))
        time_s = max(end_s, _seconds_between(captures[0], capture, rate_hz))
        segments.append(CaptureSegment(place, count, time_s, capture.get("frequency")))
        end_s = time_s + count / rate_hz
    return Dataset(file, sample_type, rate_hz, segments, channels)


def _read_archive(path: Path) -> tuple[tuple[dict[str, Any], list[dict[str, Any]]], int, int]:
    """The first recording's metadata, and the first byte and size of its data."""
    import tarfile  # imported here, to save a daemon the memory

    try:
        with tarfile.open(path, "r:") as archive:
            members = {
                member.name: member
                for member, _ in zip(archive, range(_MAX_ARCHIVE_MEMBERS), strict=False)
                if member.isfile()
            }
            for name, member in members.items():
                data = members.get(name.removesuffix(META) + DATA)
                if name.endswith(META) and data and (opened := archive.extractfile(member)):
                    return _read_metadata(opened), data.offset_data, data.size
    except tarfile.TarError as error:
        raise ValueError(f"it is not a whole, uncompressed tar archive ({error})") from error
    raise ValueError(f"the archive holds no pair of {META} and {DATA} files")


def _read_metadata(file: IO[bytes]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The global fields and the captures, without `core:` in their keys."""
    from jsonschema import ValidationError  # type: ignore[import-untyped]
    from sigmf.validate import validate  # type: ignore[import-untyped]

    text = file.read(MAX_META_BYTES + 1)
    if len(text) > MAX_META_BYTES:
        raise ValueError(f"its metadata is over {MAX_META_BYTES // 2**20} MiB")
    try:
        metadata = json.loads(text)
        fields = _only(metadata["global"], _GLOBAL_KEYS)
        captures = [_only(capture, _CAPTURE_KEYS) for capture in metadata["captures"]]
        validate({"global": {"core:version": "1.2.0", **fields}, "captures": captures, "annotations": []})
    except ValidationError as error:
        raise ValueError(f"{'/'.join(map(str, error.path)) or 'metadata'}: {error.message[:200]}") from error
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError("its metadata must be an object with `global` and a list of `captures`") from error
    return _unprefixed(fields), [_unprefixed(capture) for capture in captures]


def _only(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {key: fields[key] for name in names if (key := f"core:{name}") in fields}


def _unprefixed(fields: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix("core:"): value for key, value in fields.items()}


def _seconds_between(first: dict[str, Any], later: dict[str, Any], rate_hz: float) -> float:
    """The time from one capture segment to a later one, or 0 if the metadata does not say."""
    if "global_index" in first and "global_index" in later:
        return (later["global_index"] - first["global_index"]) / rate_hz
    if "datetime" in first and "datetime" in later:
        start, end = (
            datetime.fromisoformat(each["datetime"]).replace(tzinfo=None) for each in (first, later)
        )
        return (end - start).total_seconds()
    return 0.0


def write_sigmf(
    path: Path,
    segments: Iterable[tuple[float, NDArray[Any]]],
    rate_hz: float,
    carrier_hz: float | None = None,
) -> None:
    """Write `path`, which ends in .sigmf-meta, and its data as cf32. segments: (start in seconds, samples)."""
    _require_library(path)
    from sigmf import SigMFFile  # type: ignore[import-untyped]

    metadata = SigMFFile(global_info={"core:datatype": "cf32_le", "core:sample_rate": rate_hz})
    tuning = {} if carrier_hz is None else {"core:frequency": carrier_hz}
    with write_whole(path) as meta, write_whole(path.with_suffix(DATA)) as data:
        start = 0
        for time_s, samples in segments:
            when = (_EPOCH + timedelta(seconds=time_s)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            metadata.add_capture(start, {"core:datetime": when, **tuning})
            data.write(samples.astype("<c8").tobytes())
            start += len(samples)
        meta.write(metadata.dumps().encode())
