"""Running a whole capture through the pipeline, and saying why if it gives no fix."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from edge.features.links import OTHER_SETUP, UNKNOWN_SENDER, Link
from edge.fix import Fix
from edge.inputs import open_capture
from edge.model.file import Model
from edge.pipeline import Outcome, Pipeline
from edge.wording import some
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import LEVEL_ONLY

_MOST_EXAMPLES = 8  # of the packets that were left out, for each reason


class NoFitError(WavefixError):
    """A capture holds nothing that the model can locate."""


class PacketTally:
    """Adds up a pipeline's outcomes."""

    def __init__(self, model: Model) -> None:
        self._manifest = model.manifest
        self.senders = dict.fromkeys(link.sender for link in model.manifest.links)
        self.used: Counter[int] = Counter()  # packets, by link
        self.unused: Counter[str] = Counter()  # packets, by reason
        self.lacks_senders = False  # whether the latest window heard too few of them for any fix
        self._examples: dict[str, dict[Link, None]] = {OTHER_SETUP: {}, UNKNOWN_SENDER: {}}

    def add(self, outcome: Outcome) -> None:
        for group in outcome.selection.groups:
            self.used.update(group.link)
        for link, packets in outcome.selection.unmatched:
            reason = OTHER_SETUP if link.sender in self.senders else UNKNOWN_SENDER
            self.unused[reason] += packets
            if len(self._examples[reason]) < _MOST_EXAMPLES:
                self._examples[reason][link] = None
        if outcome.windows:
            self.lacks_senders = not outcome.fixes

    def take_counts(self) -> dict[str, int]:
        """Usable packets from each sender since the last call."""
        counts = dict.fromkeys(self.senders, 0)
        for link, packets in self.used.items():
            counts[self._manifest.links[link].sender] += packets
        self.used.clear()
        return counts

    def why_no_fix(self, skipped: Counter[str]) -> str:
        """skipped: what the input itself left out, by reason."""
        if self.lacks_senders:
            return f"it needs packets from all of {some(self.senders)} together"
        if self.unused:
            return self.why_unused()
        return (
            f"nothing in it is usable ({skipped.most_common(1)[0][0]})"
            if skipped
            else "it holds no packet with CSI or a level"
        )

    def why_unused(self) -> str:
        heard_levels = {link.layout == LEVEL_ONLY for links in self._examples.values() for link in links}
        takes_levels = {link.layout == LEVEL_ONLY for link in self._manifest.links}
        if heard_levels == {True} and takes_levels == {False}:
            return (
                "these are levels alone, but the model was trained on CSI. Give it a capture with CSI, or "
                "train a model on a survey of levels"
            )
        if heard_levels == {False} and takes_levels == {True}:
            return (
                "these packets carry CSI, but the model was trained on levels alone. Give it a level log or "
                "a fingerprint table, or train a model on a survey of CSI"
            )
        # A surveyed sender in the wrong layout explains more than any number of passers-by.
        for heard in islice(self._examples[OTHER_SETUP], 1):
            expected = [str(link) for link in self._manifest.links if link.sender == heard.sender]
            return (
                f"{OTHER_SETUP}: sender {heard.sender} comes as {heard}, but the model "
                f"expects {' or '.join(expected)}. Set up the radios as in the survey, or survey again"
            )
        if self._manifest.is_for_tags and heard_levels != {True}:
            return "the model is for tags that boards hear. Run each board with --tag, and the model on their broker"
        strangers = dict.fromkeys(link.sender for link in self._examples[UNKNOWN_SENDER])
        return (
            f"no known sender: heard {some(strangers)}, but the model knows {some(self.senders)}. "
            "Use the model that was trained for this site"
        )


def locate_capture(
    model: Model,
    path: Path,
    capture: Playable | None = None,
    *,
    track: bool = True,
    aliases: Mapping[str, str] | None = None,
) -> Iterator[Fix]:
    """All the fixes of the file at `path`, or of `capture` if it is open already. Having none is an error."""
    capture = capture or open_capture(path, model.manifest.waveform)
    pipeline = Pipeline(model, track=track, separate_scans=capture.separate_scans, aliases=aliases)
    tally, located = PacketTally(model), False
    for outcome in _outcomes(pipeline, capture):
        tally.add(outcome)
        located |= bool(outcome.fixes)
        yield from outcome.fixes
    if not located:
        raise NoFitError(f"{path}: does not fit the model: {tally.why_no_fix(capture.skipped)}.")


def _outcomes(pipeline: Pipeline, capture: Playable) -> Iterator[Outcome]:
    yield from map(pipeline.add, capture)
    yield pipeline.add([], flush=True)
