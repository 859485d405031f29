"""Which process has a device or a port, read from /proc so that nothing is opened to find out."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PROC = Path("/proc")


@dataclass(frozen=True)
class RunningProcess:
    pid: int
    command: list[str]
    is_service: bool  # under the systemd unit

    @property
    def verb(self) -> str | None:
        """The wavefix command that it runs, if any."""
        pairs = zip(self.command[:3], self.command[1:4], strict=False)
        return next((verb for program, verb in pairs if Path(program).name == "wavefix"), None)

    def __str__(self) -> str:
        if self.is_service or self.verb == "run":
            return f"the running wavefix service (`wavefix run`, process {self.pid})"
        # Only the program's name: its arguments may hold a password.
        name = f"wavefix {self.verb}" if self.verb else Path(self.command[0]).name or "a hidden program"
        return f"{name} (process {self.pid})"


def process(pid: int) -> RunningProcess:
    command = _text(_PROC / f"{pid}/cmdline").split("\0")
    return RunningProcess(pid, command, "/wavefix.service\n" in _text(_PROC / f"{pid}/cgroup"))


def running_daemons() -> list[RunningProcess]:
    return [each for each in map(process, _pids()) if each.verb == "run"]


def holders_of_device(path: Path) -> list[RunningProcess]:
    """The processes that have locked or opened a device. Only root sees other users' unlocked opens."""
    try:
        node = path.stat()
    except OSError:
        return []
    file = f"{os.major(node.st_dev):02x}:{os.minor(node.st_dev):02x}:{node.st_ino}"
    pids = {int(pid) for pid in re.findall(rf"(\d+) {file} ", _text(_PROC / "locks"))}
    name = str(path.resolve())
    for pid in _pids():
        links = dict(_descriptors(pid))
        opened = [link for link, target in links.items() if target == name]
        if opened and not _feeds(node, name, opened, list(links)):
            pids.add(pid)
    return [process(pid) for pid in sorted(pids)]


def _feeds(node: os.stat_result, name: str, opened: list[Path], links: list[Path]) -> bool:
    """Whether a process is the far end of this pipe or pseudo-terminal, as socat is, and so takes no bytes."""
    notes = {link: _text(link.parent.with_name("fdinfo") / link.name) for link in links}
    if stat.S_ISFIFO(node.st_mode):
        return all(re.search(r"flags:\s+\d*[12]\n", notes[link]) for link in opened)  # open for writing
    return any(f"tty-index:\t{name.removeprefix('/dev/pts/')}\n" in note for note in notes.values())


def holders_of_udp_port(port: int, *, as_client: bool) -> list[RunningProcess] | None:
    """Who listens on a port, or is connected to it. None if nobody is; empty if it is another user."""
    sockets = {
        f"socket:[{columns[9]}]"
        for table in ("udp", "udp6")
        for columns in map(str.split, _text(_PROC / "net" / table).splitlines()[1:])
        if columns[2 if as_client else 1].endswith(f":{port:04X}")
    }
    if not sockets:
        return None
    return [process(pid) for pid in _pids() if any(target in sockets for _, target in _descriptors(pid))]


def _pids() -> list[int]:
    return [int(folder.name) for folder in _PROC.glob("[0-9]*") if int(folder.name) != os.getpid()]


def _descriptors(pid: int) -> Iterator[tuple[Path, str]]:
    """Each open file's link, and what it points to."""
    with suppress(OSError):  # another user's process, or one that has just ended
        for link in (_PROC / f"{pid}/fd").iterdir():
            with suppress(OSError):
                yield link, str(link.readlink())


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
