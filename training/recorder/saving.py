"""From a finished take to files and rows."""

import io
from dataclasses import dataclass

from firmware_bridge.errors import WavefixError
from firmware_bridge.generic import write_generic_layouts
from training.recorder.folder import SurveyFolder
from training.recorder.journal import write_into
from training.recorder.route import Route
from training.recorder.sheet import Entry
from training.recorder.take import Take


@dataclass(frozen=True)
class Labels:
    """What the table says of a recording, besides where it was made."""

    session: str
    split: str = ""
    zone: str = ""

    def describe(self, entry: Entry) -> bool:
        """Whether recording at its place again would replace it."""
        return entry.with_cells(session=self.session, split=self.split).take_key == entry.take_key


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


def save_take(
    folder: SurveyFolder, take: Take, leg: Route, ended_s: float, cells: dict[str, str], boards: bool
) -> bool:
    """Returns whether it replaced an earlier take. The rows come last, so that they name only whole files."""
    name = folder.new_name()
    rows: list[dict[str, str]] = []
    for board in sorted(take.counts) if boards else [None]:
        if layouts := take.layouts(board):
            write_generic_layouts(capture := io.BytesIO(), layouts)
            file = f"captures/{name}-{len(rows) + 1}.npz" if boards else f"captures/{name}.npz"
            write_into(folder.path, file, capture.getvalue())
            rows.append(
                {**cells, "file": file, "floor": str(leg.floor)} | ({"receiver": board} if board else {})
            )
    ends_s = tuple(round(time_s + take.clock_ahead_s, 4) for time_s in (take.started_s, ended_s))
    entry = Entry((), leg.floor, ends_s if leg.is_walk else (), tuple(rows)).at(
        leg.places, f"paths/{name}.csv"
    )
    if leg.is_walk:
        write_into(folder.path, entry["path"], entry.path_text().encode())
    return folder.add(entry)
