"""A file in `waiting/`: one recording's packets from senders that are not yet known to be anchors.

It is a generic capture whose senders are pseudonyms, with one more member that describes them.
"""

import hashlib
import io
from collections import Counter
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import reading
from firmware_bridge.generic import read_generic
from firmware_bridge.packets import Packets
from training.recorder.buffer import capture_bytes, renamed
from training.recorder.journal import write_into
from training.recorder.privacy import WAITING_FOLDER

_NOTE_MEMBER = "waiting.json"
# Shorter than an address, so that 65,536 addresses share each pseudonym; long enough that two in one
# survey seldom do.
_PSEUDONYM_BYTES = 4


class Encounter(BaseModel):
    """How one sender was heard in one recording."""

    packets: int
    is_fleeting: bool  # heard for under half of the recording
    is_faint: bool
    is_in_capture: bool  # its packets are in the capture too, under its address


class WaitingNote(BaseModel):
    salt: str
    session: str
    encounters: dict[str, Encounter]  # by pseudonym


def pseudonym(address: str, salt: str) -> str:
    """A salted hash. It is recomputed when the sender is next heard, so the address need not be stored."""
    return "new-" + hashlib.blake2s((salt + address).encode(), digest_size=_PSEUDONYM_BYTES).hexdigest()


def stored_packets(path: Path) -> list[Packets]:
    """A file's packets, unscreened, so that rewriting the file loses nothing."""
    with reading(path):
        return list(chain.from_iterable(read_generic(path, Counter())))


def read_note(path: Path) -> WaitingNote:
    try:
        with reading(path), ZipFile(path) as archive:
            return WaitingNote.model_validate_json(archive.read(_NOTE_MEMBER))
    except (BadZipFile, KeyError, ValueError) as error:
        raise WavefixError(f"{path}: is damaged. Delete it; the capture of that name is whole.") from error


def write_waiting(folder: Path, name: str, note: WaitingNote, groups: list[Packets]) -> None:
    """name: the file name of the recording's capture. Only the packets of the note's senders are written."""
    if not (waiting := renamed(groups, lambda sender: sender if sender in note.encounters else None)):
        (folder / WAITING_FOLDER / name).unlink(missing_ok=True)
        return
    content = io.BytesIO(capture_bytes(waiting))
    with ZipFile(content, "a") as archive:
        archive.writestr(_NOTE_MEMBER, note.model_dump_json())
    write_into(folder, f"{WAITING_FOLDER}/{name}", content.getvalue())
