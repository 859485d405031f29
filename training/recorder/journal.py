"""Changing several of a folder's text files together, so that a crash leaves all changed or none."""

import json
from itertools import count
from pathlib import Path

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import write_whole
from training.recorder.privacy import OWNER_ONLY_FILE, OWNER_ONLY_FOLDER

_JOURNAL = ".changes.json"


def write_into(folder: Path, name: str, content: bytes) -> None:
    """Every file of a survey is written here, so that only its owner can read it."""
    path = _inside(folder, name)
    try:
        path.parent.mkdir(OWNER_ONLY_FOLDER, exist_ok=True)
    except OSError as error:
        raise WavefixError(f"{path.parent}: cannot be made: {error.strerror}.") from error
    with write_whole(path, OWNER_ONLY_FILE) as file:
        file.write(content)


def change_together(folder: Path, texts: dict[str, str]) -> None:
    """texts: the new content of each file, by its path from the folder."""
    for name in texts:
        _inside(folder, name)
    write_into(folder, _JOURNAL, json.dumps(texts).encode())
    finish_changes(folder)


def finish_changes(folder: Path) -> None:
    if (journal := folder / _JOURNAL).exists():
        for name, text in json.loads(journal.read_bytes()).items():
            write_into(folder, name, text.encode())
        journal.unlink()


def keep_original(path: Path, as_rewritten: bytes) -> None:
    """Back up a file that another program saved, since rewriting it loses its comments and unnamed columns."""
    if not path.exists() or (content := path.read_bytes()) == as_rewritten:
        return
    copies = (path.with_suffix(f".original{f'-{nth}' * (nth > 1)}{path.suffix}") for nth in count(1))
    copy = next(each for each in copies if not each.exists() or each.read_bytes() == content)
    write_into(path.parent, copy.name, content)


def _inside(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise WavefixError(
            f"{folder / name}: lies outside the survey's folder. Move it in, to change it here."
        )
    return folder / name
