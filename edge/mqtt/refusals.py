"""The topics that the broker refuses at present."""

import logging
from itertools import islice
from threading import Lock

from edge.wording import printable

RETRY_S = 5.0  # a broker's access rules can be mended while a client stays connected
_MOST_LISTED = 20

log = logging.getLogger(__name__)


class Refusals:
    """The refused topics, with the broker's reasons. The network thread writes them, and any thread may read."""

    def __init__(self, url: str) -> None:
        self._url, self._lock = url, Lock()
        self._reasons: dict[str, str] = {}
        self._logged_kinds: set[str] = set()

    def note(self, topic: str, reason: str) -> None:
        with self._lock:
            self._reasons[topic] = reason
        # One line for each kind of topic, such as `event`, since a locator has thousands of each kind.
        if (kind := topic.rpartition("/")[2]) not in self._logged_kinds:
            self._logged_kinds.add(kind)
            log.warning(
                "The broker at %s refuses %s: %s. %sAllow this user that topic in the broker's access rules.",
                self._url,
                printable(topic),
                reason,
                "The events are kept, and will be sent once it accepts them. " * (kind == "event"),
            )

    def withdraw(self, topic: str) -> None:
        with self._lock:
            was_the_last = self._reasons.pop(topic, None) is not None and not self._reasons
        if was_the_last:
            self._logged_kinds.clear()
            log.info("The broker at %s no longer refuses anything.", self._url)

    def listed(self) -> dict[str, str]:
        """The first few topics, each with the broker's reason."""
        with self._lock:
            return dict(islice(self._reasons.items(), _MOST_LISTED))
