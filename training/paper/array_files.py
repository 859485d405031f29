"""Named arrays in a file that is written whole."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import write_whole

Arrays = dict[str, NDArray[Any]]


def write_arrays(path: Path, **arrays: Any) -> None:
    with write_whole(path) as file:
        np.savez(file, **arrays)


def read_arrays(path: Path) -> Arrays:
    try:
        with path.open("rb") as file, np.load(file) as saved:
            return dict(saved)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile) as error:
        raise WavefixError(f"{path}: is damaged. Delete it, and that step will be done again.") from error
