"""Which of the files given to `locate` were recorded together, by several boards that heard one tag."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from edge.fix import Fix
from edge.locating import locate_capture
from edge.model.file import Model
from edge.wording import some
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.interleave import interleave
from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import first_time_s, last_time_s
from training.survey.derived_capture import DerivedCapture

if TYPE_CHECKING:
    from training.survey.survey import Recording

_SURVEYS_OWN_NAME = re.compile(r"(\d{5,})-\d+\.npz(\.gz)?")  # the recording's number, then the board's
_HOW_TO_LIST = "list them in a survey.csv beside them, with each board's name as `receiver`"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileGroup:
    """Files that give one answer together, unless there is a `refusal`."""

    files: list[Path]
    joined: Playable | None = None  # None for a file that is located as it stands
    may_lack_boards: bool = False  # nothing says whether the boards without a file heard the tag
    refusal: str = ""

    def fixes(self, model: Model, *, track: bool) -> Iterator[Fix]:
        if self.refusal:
            raise WavefixError(self.refusal)
        for fix in locate_capture(model, self.files[0], self.joined, track=track):
            yield fix._replace(quality="degraded") if self.may_lack_boards and fix.quality == "good" else fix


@dataclass(frozen=True)
class _OneBoard:
    file: Path
    board: str
    first_s: float
    last_s: float


def file_groups(files: Sequence[Path], model: Model) -> list[FileGroup]:
    """The groups come in the order of their first files. Unless the model is for tags, each file stands alone."""
    if not model.manifest.is_for_tags:
        return [FileGroup([file]) for file in files]
    boards = {link.sender for link in model.manifest.links}
    given = {file.resolve(): file for file in files}
    recording_of = _listed_recordings(given)
    groups = [
        _of_recording(recording, given)
        for recording in dict.fromkeys(recording_of[path] for path in given if path in recording_of)
    ]
    unlisted: dict[object, list[_OneBoard]] = defaultdict(list)
    for path, file in given.items():
        if path in recording_of:
            continue
        try:
            own = _of_one_board(file, boards)
        except WavefixError as error:
            groups.append(FileGroup([file], refusal=str(error)))
            continue
        if own:
            numbered = _SURVEYS_OWN_NAME.fullmatch(path.name)
            unlisted[numbered and (path.parent, numbered[1])].append(own)
        else:
            groups.append(FileGroup([file]))
    groups += [_of_unlisted(together, boards) for together in unlisted.values()]
    order = {file: index for index, file in enumerate(given.values())}
    return sorted(groups, key=lambda group: order[group.files[0]])


def _listed_recordings(paths: Collection[Path]) -> dict[Path, "Recording"]:
    """By file, from each survey.csv that lies beside these files or one folder up."""
    from training.survey.survey import read_survey  # here, since `locate` should start quickly on a board

    recording_of: dict[Path, Recording] = {}
    for table in sorted({folder / "survey.csv" for path in paths for folder in path.parents[:2]}):
        try:
            recordings = read_survey(table).recordings if table.is_file() else []
        except WavefixError as error:
            log.warning("%s So the table is not used to join the boards' files.", error)
            continue
        recording_of |= {own.file.resolve(): each for each in recordings for own in each.boards}
    return recording_of


def _of_recording(recording: "Recording", given: dict[Path, Path]) -> FileGroup:
    files = [given[file.resolve()] for file in recording.files if file.resolve() in given]
    if missing := [str(file) for file in recording.files if file.resolve() not in given]:
        return FileGroup(
            files,
            refusal=f"{files[0]}: other boards heard the tag at the same time, and a position needs their "
            f"files too. Also give {some(missing)}.",
        )
    try:
        return FileGroup(files, recording.open(None))
    except WavefixError as error:
        return FileGroup(files, refusal=str(error))


def _of_one_board(file: Path, boards: Collection[str]) -> _OneBoard | None:
    """None if the file holds several of the boards, or none of them."""
    heard: set[str] = set()
    first_s, last_s = float("inf"), float("-inf")
    for batch in Capture(file):
        heard.update(chain.from_iterable(packets.sender.tolist() for packets in batch))
        heard.intersection_update(boards)
        if len(heard) > 1:
            return None
        first_s, last_s = min(first_s, first_time_s(batch)), last_time_s(batch)
    return _OneBoard(file, heard.pop(), first_s, last_s) if heard else None


def _of_unlisted(together: Sequence[_OneBoard], boards: Collection[str]) -> FileGroup:
    files, heard = [each.file for each in together], Counter(each.board for each in together)
    board, repeats = heard.most_common(1)[0]
    if len(files) == 1 and len(boards) > 1:
        fault = f"holds only what {board} heard. Give the other boards' files of that moment too, or"
    elif repeats > 1:
        fault = f"{repeats} are from {board}, so which belong together is unclear. Give one point's files at a time, or"
    elif max(each.first_s for each in together) > min(each.last_s for each in together):
        fault = "their times do not overlap. If they were recorded together on different clocks,"
    else:
        captures = [Capture(file) for file in files]
        joined = DerivedCapture(captures, lambda: interleave(captures))
        return FileGroup(files, joined, may_lack_boards=len(heard) < len(boards))
    return FileGroup(files, refusal=f"{some(map(str, files), 3)}: {fault} {_HOW_TO_LIST}.")
