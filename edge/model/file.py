"""The model file: one zip of a TFLite network, a manifest and plain arrays. Opening it runs no code."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from pydantic_core import to_json

from edge.arrays import Flags, Floats, Indices
from edge.model.grid import Grid
from edge.model.manifest import NEWEST_FORMAT, Manifest
from edge.model.zones import BuildingZones
from edge.wording import first_fault
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import reading, write_whole
from firmware_bridge.packets import Batch, Packets

MAX_UNPACKED_BYTES = 256 * 2**20
_ATTACHMENTS = "attachments/"
_ID_MEMBER, _ID_DIGITS = "id.txt", 8

Tables = Mapping[str, NDArray[Any]]  # a front end's part of the file


@dataclass(frozen=True)
class Model:
    """cells: [cell, 2], metres, one per logit, each on its `cell_floor` [cell].

    covered: [cell, link], where the survey heard each link.
    samples: one window of packets from the survey; sample_xy: the position that they gave when it was made.
    """

    manifest: Manifest
    tflite: bytes
    tables: Tables
    cells: Floats
    cell_floor: Indices
    covered: Flags
    samples: Batch
    sample_xy: Floats
    stored_id: str | None = None  # of a model that was read from a file

    @property
    def id(self) -> str:
        return self.stored_id or self.digest[:_ID_DIGITS]

    @cached_property
    def digest(self) -> str:
        """It differs between any two models that differ."""
        return _digest(_to_members(self))

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.cells, self.cell_floor, self.manifest.cell_m)

    @property
    def floors(self) -> list[int]:
        return self.grid.floors

    @cached_property
    def zones(self) -> BuildingZones:
        return BuildingZones(self.manifest.zones, self.floors)


def _digest(members: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(members.keys() - {_ID_MEMBER}):
        digest.update(name.encode() + hashlib.sha256(members[name]).digest())
    return digest.hexdigest()


def _stored_id(members: Mapping[str, bytes]) -> str:
    """A file from before 0.4.0 names no id, and keeps the one that it had: that of its network and manifest."""
    if _ID_MEMBER in members:
        return _digest(members)[:_ID_DIGITS]
    manifest_json = to_json(json.loads(members["manifest.json"]))
    return hashlib.sha256(members["model.tflite"] + manifest_json).hexdigest()[:_ID_DIGITS]


def _to_members(model: Model) -> dict[str, bytes]:
    arrays = {name: getattr(model, name) for name in ("cells", "cell_floor", "covered", "sample_xy")}
    arrays |= {f"frontend/{name}": table for name, table in model.tables.items()}
    links = [(link.sender, link.layout) for link in model.manifest.links]
    for packets in model.samples:
        folder = f"samples/{links.index((packets.sender[0], packets.layout))}"
        arrays |= {f"{folder}/{name}": getattr(packets, name) for name in ("csi", "time_s", "rssi_dbm")}
    # Fields that a model never had stay out, so that it keeps its digest.
    unstored: dict[str, Any] = {} if model.manifest.of_boards else {"of_boards": True}
    if "shared_error" not in model.manifest.calibration.model_fields_set:
        unstored["calibration"] = {"shared_error"}
    members = {
        "manifest.json": model.manifest.model_dump_json(indent=1, by_alias=True, exclude=unstored).encode(),
        "model.tflite": model.tflite,
    }
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array)
        members[f"{name}.npy"] = buffer.getvalue()
    return members


def save_model(model: Model, path: Path, attachments: Mapping[str, bytes] | None = None) -> None:
    """attachments: files that travel with the model but that a board never loads, such as floor plans."""
    members = _to_members(model) | {_ID_MEMBER: model.digest[:_ID_DIGITS].encode()}
    members |= {_ATTACHMENTS + name: content for name, content in (attachments or {}).items()}
    if sum(map(len, members.values())) > MAX_UNPACKED_BYTES:
        raise WavefixError(
            f"{path}: would hold over {MAX_UNPACKED_BYTES // 2**20} MiB. Use smaller floor plans."
        )
    with write_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so the same model is the same file.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read_model(path: Path) -> Model:
    """Without the self-test, which `edge.loading` adds."""
    with refusing_damage(path):
        return _from_members(_read_members(path, attachments=False), path)


def read_attachments(path: Path) -> dict[str, bytes]:
    with refusing_damage(path):
        members = _read_members(path, attachments=True)
    return {name.removeprefix(_ATTACHMENTS): content for name, content in members.items()}


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """The errors that a damaged model raises in the block become one message."""
    try:
        with reading(path):
            yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        TypeError,
        LookupError,
        RuntimeError,
    ) as error:
        raise WavefixError(
            f"{path}: damaged, or not a wavefix model: {_cause(error)}. Copy it again, or train a new one."
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return f"manifest.json: {first_fault(error)}"
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return str(error).strip().partition("\n")[0].rstrip(".") or "it ends too soon"


def _read_members(path: Path, *, attachments: bool) -> dict[str, bytes]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 2**20} MiB")
                wanted = [name for name in archive.namelist() if name.startswith(_ATTACHMENTS) == attachments]
                return {name: archive.read(name) for name in wanted}
        except OSError as error:  # a damaged directory sends zipfile seeking before the file's start
            raise zipfile.BadZipFile(str(error)) from error


def _from_members(members: dict[str, bytes], path: Path) -> Model:
    stored = json.loads(members["manifest.json"])
    version = stored["format_version"]
    if version > NEWEST_FORMAT:
        raise WavefixError(
            f"{path}: has model format {version}, but this wavefix reads up to {NEWEST_FORMAT}. Upgrade wavefix."
        )
    manifest = Manifest.model_validate_json(json.dumps(stored | {"format_version": max(version, 2)}))
    arrays = {
        name.removesuffix(".npy"): np.load(io.BytesIO(content), allow_pickle=False)
        for name, content in members.items()
        if name.endswith(".npy")
    }
    if version == 1:  # one floor, named in the manifest
        arrays["cell_floor"] = np.full(len(arrays["cells"]), stored["floor"])
    samples = []
    for index, link in enumerate(manifest.links):
        if f"samples/{index}/csi" in arrays:
            csi, time_s, rssi_dbm = (
                arrays[f"samples/{index}/{name}"] for name in ("csi", "time_s", "rssi_dbm")
            )
            samples.append(Packets(link.layout, csi, time_s, np.full(len(csi), link.sender), rssi_dbm))
    links = len(manifest.links)
    if arrays["covered"].shape != (len(arrays["cells"]), links) or len(manifest.hold_s) != links:
        raise ValueError("its parts disagree on the number of links")
    tables = {name.removeprefix("frontend/"): arrays[name] for name in arrays if name.startswith("frontend/")}
    return Model(
        manifest,
        members["model.tflite"],
        tables,
        arrays["cells"],
        arrays["cell_floor"],
        arrays["covered"],
        samples,
        arrays["sample_xy"],
        _stored_id(members),
    )
