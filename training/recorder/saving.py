"""From a finished recording to files and rows."""

from dataclasses import dataclass

from firmware_bridge.errors import WavefixError
from training.recorder.buffer import RecordingBuffer, capture_bytes, renamed
from training.recorder.folder import SurveyFolder
from training.recorder.journal import write_into
from training.recorder.newcomers import Newcomers
from training.recorder.route import Route
from training.recorder.sheet import Entry


@dataclass(frozen=True)
class Labels:
    """What the table says of a recording, besides where it was made."""

    session: str
    split: str = ""
    zone: str = ""

    def describe(self, entry: Entry) -> bool:
        """Whether a recording with these labels, at the entry's place, would replace the entry."""
        return (
            entry.with_cells(session=self.session, split=self.split).replacement_key == entry.replacement_key
        )


def own_receiver(folder: SurveyFolder, boards: bool) -> str:
    """The name under which a device's own recordings join this survey. Refuses to mix the two kinds of survey."""
    receivers = {row.get("receiver", "") for entry in folder.entries() for row in entry.rows}
    if boards and "" in receivers:
        raise WavefixError(
            f"{folder.table_file}: was recorded by a moving receiver, not by fixed boards. Name a new folder."
        )
    if not boards and len({name.casefold() for name in receivers}) > 1:
        raise WavefixError(
            f"{folder.table_file}: was recorded by several boards. Add to it with --source mqtt://HOST --tag NAME."
        )
    return min(receivers, default="")


def save_recording(
    folder: SurveyFolder,
    buffer: RecordingBuffer,
    leg: Route,
    ended_s: float,
    cells: dict[str, str],
    newcomers: Newcomers | None,
) -> bool:
    """Returns whether it replaced an earlier recording. The rows come last, so that they name only whole files.

    newcomers: None for a survey by boards, which pass on nothing but the tag's packets.
    """
    name, cells = folder.new_name(), cells | {"floor": str(leg.floor)}
    if newcomers:
        rows = [cells | {"file": f"captures/{name}.npz"}]
    else:
        rows = []
        for board in sorted(buffer.counts):
            if own := renamed(buffer.groups, {board: board}.get):
                rows.append(cells | {"file": f"captures/{name}-{len(rows) + 1}.npz", "receiver": board})
                write_into(folder.path, rows[-1]["file"], capture_bytes(own))
    ends_s = tuple(round(time_s + buffer.clock_ahead_s, 4) for time_s in (buffer.started_s, ended_s))
    entry = Entry((), leg.floor, ends_s if leg.is_walk else (), tuple(rows)).at(
        leg.places, f"paths/{name}.csv"
    )
    if newcomers:
        newcomers.save(entry["file"], buffer.groups, entry)
        entry = entry.with_cells(warning=newcomers.without_their_addresses(entry["warning"]))
    if leg.is_walk:
        write_into(folder.path, entry["path"], entry.path_text().encode())
    replaced = folder.add(entry)
    if newcomers:
        newcomers.settle()
    return replaced
