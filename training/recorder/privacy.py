"""Closing a survey's folder to other users. It holds addresses, times and the building's plans."""

import logging
import os
import stat
from pathlib import Path

WAITING_FOLDER = "waiting"
OWNER_ONLY_FOLDER = 0o700
OWNER_ONLY_FILE = 0o600
_GROUP_AND_OTHERS = 0o077
# All that `survey` writes directly into its folder.
_OWN_NAMES = (
    *("captures", "paths", "plans", WAITING_FOLDER),
    *("survey.csv", "survey.original*.csv", "site.json", "zones.geojson", "zones.original*.geojson"),
    *(".lock", ".changes.json", ".recording.json", ".*.partial"),
)

log = logging.getLogger(__name__)


def close_to_others(folder: Path) -> None:
    """Remove other users' access to files that an earlier release wrote, or that were copied or edited.

    The folder itself keeps its permissions if it also holds other things, as a home folder would.
    """
    if os.name != "posix":  # Windows has no such permissions
        return
    own = {path for pattern in _OWN_NAMES for path in folder.glob(pattern)}
    inner = [path for each in own if not each.is_symlink() for path in each.rglob("*")]
    paths = [path for path in (*own, *inner) if not path.is_symlink()]
    if own == set(folder.iterdir()):
        paths.append(folder)
    open_to_others = [path for path in paths if path.stat().st_mode & _GROUP_AND_OTHERS]
    if refused := [path for path in open_to_others if not _close(path)]:
        log.warning(
            "%s: other users can read this, and its permissions cannot be changed. Keep the survey in a "
            "folder that you own, on a disk that has permissions (FAT has none).",
            min(refused),
        )
    elif any(path.is_file() for path in open_to_others):
        log.info("%s: the survey's files can now be read only by their owner.", folder)


def _close(path: Path) -> bool:
    """Returns whether it worked. Some file systems accept the change and ignore it."""
    try:
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_GROUP_AND_OTHERS)
    except OSError:
        return False
    return not path.stat().st_mode & _GROUP_AND_OTHERS
