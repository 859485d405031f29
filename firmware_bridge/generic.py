"""The generic capture: one layout's packets as plain arrays in an .npz file."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import WIFI_SPACING_HZ, Batch, Layout, Packets

FORMAT = "npz"
MAGIC = b"PK\x03\x04"
MAX_UNPACKED_BYTES = 4 * 2**30
_REQUIRED = ("csi", "subcarriers", "time_s", "sender")
_BATCH_PACKETS = 2048


def write_generic(file: BinaryIO, packets: Packets) -> None:
    optional: dict[str, Any] = {}
    if np.isfinite(packets.rssi_dbm).any():
        optional["rssi_dbm"] = packets.rssi_dbm
    if packets.carrier_hz is not None:
        optional["carrier_hz"] = packets.carrier_hz
    np.savez(
        file,
        csi=packets.csi,
        subcarriers=np.array(packets.layout.subcarriers),
        time_s=packets.time_s,
        sender=packets.sender,
        spacing_hz=packets.layout.spacing_hz,
        **optional,
    )


def read_generic(path: Path) -> Iterator[Batch]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB; split it")
            packets = _to_packets(dict(archive))
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise WavefixError(f"{path}: not a usable .npz capture: {error}.") from error
    for start in range(0, len(packets), _BATCH_PACKETS):
        yield [packets[start : start + _BATCH_PACKETS]]


def _to_packets(arrays: dict[str, NDArray[Any]]) -> Packets:
    if missing := [name for name in _REQUIRED if name not in arrays]:
        raise ValueError(f"it has no array named {', '.join(missing)}")
    csi, subcarriers = arrays["csi"], arrays["subcarriers"]
    if csi.ndim != 4 or 0 in csi.shape[1:]:
        raise ValueError(f"csi must be [packet, rx, tx, subcarrier], not of shape {csi.shape}")
    if subcarriers.shape != csi.shape[3:] or len(np.unique(subcarriers.astype(int))) != len(subcarriers):
        raise ValueError(f"subcarriers must hold {csi.shape[3]} different bin numbers, one per column of csi")

    def per_packet(name: str, dtype: type) -> NDArray[Any]:
        values = arrays.get(name, np.array(np.nan))
        if values.shape not in ((), csi.shape[:1]):
            raise ValueError(f"{name} must hold one value for each of the {len(csi)} packets")
        return np.broadcast_to(values.astype(dtype), len(csi))

    time_s = per_packet("time_s", np.float64)
    if not np.isfinite(time_s).all():
        raise ValueError("time_s holds values that are not numbers")
    has_phase = np.iscomplexobj(csi)
    ascending = np.argsort(subcarriers)
    layout = Layout(
        csi.shape[1],
        csi.shape[2],
        tuple(subcarriers[ascending].astype(int).tolist()),
        float(arrays["spacing_hz"].item()) if "spacing_hz" in arrays else WIFI_SPACING_HZ,
        has_phase,
    )
    packets = Packets(
        layout,
        csi[..., ascending].astype(np.complex64 if has_phase else np.float32, order="C"),
        time_s,
        per_packet("sender", np.str_),
        per_packet("rssi_dbm", np.float32),
        float(arrays["carrier_hz"].item()) if "carrier_hz" in arrays else None,
    )
    return packets[np.argsort(time_s, kind="stable")]
