"""The generic capture: packets as plain arrays in an .npz file. Further layouts are in folders 2/, 3/..."""

import re
import shutil
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from tokenize import TokenError
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import is_gzipped, open_decompressed
from firmware_bridge.foreign_files import HOW_TO_CONVERT, describe_zip
from firmware_bridge.interleave import interleave
from firmware_bridge.npy_stream import SPOOL_BYTES, ArrayReader, ArraySpool, write_array, write_whole_array
from firmware_bridge.packets import WIFI_SPACING_HZ, Batch, Layout, Packets

FORMAT = "npz"
MAGIC = b"PK\x03\x04"
MAX_PACKET_BYTES = 2**20
MAX_LAYOUTS = 32
_FOLDERS = ("", *(f"{number}/" for number in range(2, MAX_LAYOUTS + 2)))  # one too many, to notice it
_REQUIRED = ("csi", "subcarriers", "time_s", "sender")
_OPTIONAL = ("rssi_dbm", "spacing_hz", "carrier_hz")
_PER_PACKET = ("time_s", "sender", "rssi_dbm")
_SEPARATE_SCANS = "separate_scans"  # present and true if the packets are scans in no order
_BATCH_BYTES = 2**18
_MAC_ADDRESS = re.compile(r"[0-9A-Fa-f]{2}(:[0-9A-Fa-f]{2}){5}")
# zipfile raises RuntimeError for a password or an unknown method; numpy reads its headers as Python source.
_UNREADABLE = (ValueError, TypeError, EOFError, RuntimeError, SyntaxError, TokenError, BadZipFile, zlib.error)


def write_generic(file: BinaryIO, packets: Packets) -> None:
    write_generic_parts(file, packets.layout, len(packets), [packets])


def write_generic_parts(
    file: BinaryIO, layout: Layout, count: int, parts: Iterable[Packets], *, separate_scans: bool = False
) -> None:
    """Write the first `count` packets of `parts`, holding one part in memory at a time."""
    with ZipFile(file, "w") as archive:
        _write_layout(archive, "", layout, count, parts)
        if separate_scans:
            write_whole_array(archive, _SEPARATE_SCANS, np.array(True))


def write_generic_layouts(file: BinaryIO, layouts: Sequence[Sequence[Packets]]) -> None:
    """layouts: for each of at most MAX_LAYOUTS, its packets in parts."""
    with ZipFile(file, "w") as archive:
        for index, parts in enumerate(layouts):
            _write_layout(archive, _FOLDERS[index], parts[0].layout, sum(map(len, parts)), parts)


def _write_layout(
    archive: ZipFile, folder: str, layout: Layout, count: int, parts: Iterable[Packets]
) -> None:
    """CSI goes straight into the zip. The small arrays wait in spools until it is done."""
    carriers_hz: set[float | None] = set()
    written = ["time_s", "sender"]  # and rssi_dbm, if any packet has a level
    with ExitStack() as opened:
        spools = {name: ArraySpool(opened) for name in _PER_PACKET}

        def csi_pieces() -> Iterator[NDArray[Any]]:
            left = count
            for whole_part in parts:
                part = whole_part[:left]
                left -= len(part)
                carriers_hz.add(part.carrier_hz)
                if "rssi_dbm" not in written and np.isfinite(part.rssi_dbm).any():
                    written.append("rssi_dbm")
                spools["time_s"].append(part.time_s.astype(np.float64))
                spools["sender"].append(part.sender)
                spools["rssi_dbm"].append(part.rssi_dbm.astype(np.float32))
                yield part.csi
            if left:
                raise WavefixError("The capture became shorter while it was being read.")

        write_array(archive, f"{folder}csi", (count, *layout.shape), layout.dtype, csi_pieces())
        for name in written:
            spools[name].write(archive, folder + name)
    write_whole_array(archive, f"{folder}subcarriers", np.array(layout.subcarriers))
    write_whole_array(archive, f"{folder}spacing_hz", np.array(layout.spacing_hz))
    if len(carriers_hz) == 1 and None not in carriers_hz:
        write_whole_array(archive, f"{folder}carrier_hz", np.array(carriers_hz.pop()))


def holds_separate_scans(path: Path) -> bool:
    try:
        with ExitStack() as opened:
            archive = opened.enter_context(_open_archive(path, opened))
            if f"{_SEPARATE_SCANS}.npy" not in archive.namelist():
                return False
            if (flag := ArrayReader(archive, _SEPARATE_SCANS, opened)).shape:
                raise ValueError(f"{_SEPARATE_SCANS} must be one value, true or false")
            return bool(flag.whole())
    except _UNREADABLE as error:
        raise WavefixError(f"{path}: not a usable .npz capture: {error}.") from error


def read_generic(path: Path, skipped: Counter[str]) -> Iterator[Batch]:
    try:
        with ExitStack() as opened:
            archive = opened.enter_context(_open_archive(path, opened))
            members = set(archive.namelist())
            if "csi.npy" not in members:
                raise WavefixError(f"{path}: this is {describe_zip(members)}")
            folders = [folder for folder in _FOLDERS if not folder or f"{folder}csi.npy" in members]
            if len(folders) > MAX_LAYOUTS:
                raise ValueError(f"it has over {MAX_LAYOUTS} layouts")
            layouts = []
            for folder in folders:
                present = [name for name in _REQUIRED + _OPTIONAL if f"{folder}{name}.npy" in members]
                if missing := [folder + name for name in _REQUIRED if name not in present]:
                    raise WavefixError(
                        f"{path}: it has no array named {', '.join(missing)}. {HOW_TO_CONVERT}"
                    )
                arrays = {name: ArrayReader(archive, folder + name, opened) for name in present}
                layouts.append(_batches(arrays, skipped))
            yield from interleave(layouts)
    except _UNREADABLE as error:
        raise WavefixError(f"{path}: not a usable .npz capture: {error}.") from error


def _open_archive(path: Path, opened: ExitStack) -> ZipFile:
    """A zip is read at several places at once, so a gzipped one is first unpacked to a temporary file."""
    if not is_gzipped(path):
        return ZipFile(path)
    copy = opened.enter_context(SpooledTemporaryFile(SPOOL_BYTES))  # noqa: SIM115
    with open_decompressed(path) as file:
        shutil.copyfileobj(file, copy)
    return ZipFile(copy)


def _batches(arrays: dict[str, ArrayReader], skipped: Counter[str]) -> Iterator[Batch]:
    layout, ascending = _layout(arrays)
    carrier_hz = _frequency_hz(arrays, "carrier_hz")
    csi, count = arrays["csi"], arrays["csi"].shape[0]
    columns = [csi, *(arrays[name] for name in _PER_PACKET if name in arrays)]
    for column in columns[1:]:
        if column.shape not in ((), (count,)):
            raise ValueError(f"{column.name} must hold one value for each of the {count} packets")
    packet_bytes = sum(column.row_bytes for column in columns)
    if packet_bytes > MAX_PACKET_BYTES:
        raise ValueError(f"one packet takes over {MAX_PACKET_BYTES // 2**20} MiB")
    step = max(1, _BATCH_BYTES // packet_bytes)
    order = None
    if not _is_in_order(arrays["time_s"]):
        order = np.argsort(arrays["time_s"].whole(), kind="stable")
        for column in columns:
            column.allow_any_order()
    for start in range(0, count, step):
        rows = np.arange(start, min(start + step, count)) if order is None else order[start : start + step]
        with np.errstate(over="ignore", invalid="ignore"):
            values = csi.rows(rows).take(ascending, axis=-1).astype(layout.dtype)
            rssi_dbm = arrays["rssi_dbm"].rows(rows) if "rssi_dbm" in arrays else np.full(len(rows), np.nan)
            rssi_dbm = rssi_dbm.astype(np.float32)
        rssi_dbm[np.isinf(rssi_dbm)] = np.nan
        time_s = arrays["time_s"].rows(rows).astype(np.float64)
        packets = Packets(
            layout, values, time_s, _sender_names(arrays["sender"].rows(rows)), rssi_dbm, carrier_hz
        )
        finite = np.asarray(np.isfinite(values).all(axis=(1, 2, 3)))
        if not finite.all():
            skipped["values that are not numbers"] += int(np.count_nonzero(~finite))
            packets = packets[finite]
        if len(packets):
            yield [packets]


def _layout(arrays: dict[str, ArrayReader]) -> tuple[Layout, NDArray[np.intp]]:
    """The layout, and the order of csi's columns that makes the subcarriers ascend."""
    for name, array in arrays.items():
        if name != "sender" and array.dtype.kind not in ("iufc" if name == "csi" else "iuf"):
            raise ValueError(f"{name} must hold numbers, not {array.dtype}")
    csi = arrays["csi"]
    if len(csi.shape) != 4 or 0 in csi.shape[1:]:
        raise ValueError(f"csi must be [packet, rx, tx, subcarrier], not of shape {csi.shape}")
    _, rx, tx, columns = csi.shape
    stored = arrays["subcarriers"]
    bins = stored.whole().astype(float) if stored.shape == (columns,) else np.empty(0)
    if len(np.unique(bins[(np.abs(bins) < 2**31) & (bins == bins.round())])) != columns:
        raise ValueError(f"subcarriers must hold {columns} different whole numbers, one per column of csi")
    ascending = np.argsort(bins)
    spacing_hz = _frequency_hz(arrays, "spacing_hz") or WIFI_SPACING_HZ
    subcarriers = tuple(bins[ascending].astype(int).tolist())
    return Layout(rx, tx, subcarriers, spacing_hz, has_phase=csi.dtype.kind == "c"), ascending


def _frequency_hz(arrays: dict[str, ArrayReader], name: str) -> float | None:
    if name not in arrays:
        return None
    if arrays[name].shape not in ((), (1,)) or not 0 < (value := float(arrays[name].whole().item())) < 1e15:
        raise ValueError(f"{name} must be one positive number")
    return value


def _is_in_order(time_s: ArrayReader) -> bool:
    count, step = time_s.shape[0] if time_s.shape else 1, _BATCH_BYTES // 8
    in_order, latest_s = True, -np.inf
    for start in range(0, count, step):
        times_s = time_s.rows(np.arange(start, min(start + step, count))).astype(np.float64)
        if not (np.abs(times_s) < 1e12).all():
            raise ValueError("time_s holds values that are not times in seconds")
        in_order &= bool((np.diff(times_s, prepend=latest_s) >= 0).all())
        latest_s = times_s[-1]
    return in_order


def _sender_names(stored: NDArray[Any]) -> NDArray[np.str_]:
    """Addresses go to lower case, as the devices give them; other names stay as they are."""
    names, which = np.unique(stored, return_inverse=True)
    texts = [name.decode() if isinstance(name, bytes) else str(name) for name in names.tolist()]
    return np.array([text.lower() if _MAC_ADDRESS.fullmatch(text) else text for text in texts])[which]
