"""Recording a replaced sender or board under the name that the survey and its model already use."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from firmware_bridge.packets import Batch, sender_spelling
from training.recorder.buffer import renamed


class Aliases:
    def __init__(self, aliases: Mapping[str, str], boards: Iterable[str]) -> None:
        """aliases: the old name for each new one, as in the settings. boards: as the table spells them."""
        # The settings normalise any name that looks like a MAC address, which a board's name may.
        spelt = {sender_spelling(board): board for board in boards}
        self._old_names = {new: spelt.get(old, old) for new, old in aliases.items()}
        self.names = {*self._old_names, *self._old_names.values()}

    def name_of(self, sender: str) -> str:
        return self._old_names.get(sender_spelling(sender), sender)

    def apply(self, batch: Batch) -> Batch:
        return renamed(batch, self.name_of) if self._old_names else batch

    def count_by_old_name(self, counts: Mapping[str, int]) -> Counter[str]:
        return sum((Counter({self.name_of(sender): count}) for sender, count in counts.items()), Counter())

    def warnings(self, heard: Iterable[str]) -> Iterator[str]:
        """Warn if two of the senders heard in one recording get the same name, which would mix their signals."""
        first_with_name: dict[str, str] = {}
        for sender in sorted(heard):
            if (first := first_with_name.setdefault(self.name_of(sender), sender)) != sender:
                yield (
                    f"Both {first} and {sender} were heard, but `aliases` makes them one. Switch the old one "
                    "off, or remove the alias."
                )
