"""Merging several streams of packets that share a clock into one, in order of time."""

from collections.abc import Iterable, Iterator

from firmware_bridge.packets import Batch, last_time_s, split_batch


def interleave(streams: Iterable[Iterable[Batch]]) -> Iterator[Batch]:
    """Holds one batch of each stream at a time. The result may have several groups of one layout."""
    waiting: dict[Iterator[Batch], Batch] = {filter(None, stream): [] for stream in streams}
    while waiting := {rest: held for rest, batch in waiting.items() if (held := batch or next(rest, []))}:
        # Up to the end of the batch that ends first, no stream can have anything more to come.
        until_s = min(last_time_s(batch) for batch in waiting.values())
        ready = []
        for rest, batch in waiting.items():
            due, waiting[rest] = split_batch(batch, until_s)
            ready += due
        yield ready
