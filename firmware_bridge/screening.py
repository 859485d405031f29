"""Screening of decoded packets: those that are no real measurement are counted and left out.

A sender with empty, noisy or frozen CSI therefore looks silent to the rest of the program.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.packets import LEVEL_ONLY, Batch, Layout, Packets, last_time_s
from firmware_bridge.stuck_times import with_stuck_times

# The reasons under which packets are counted in `skipped`.
EMPTY, NOISE, FROZEN, STUCK_CLOCK = "empty CSI", "CSI that is noise", "frozen CSI", "stuck clock"
FAULT_MEANINGS = {
    EMPTY: "the values are all zero, or out of range",
    NOISE: "the values are not smooth from one subcarrier to the next, as a real channel is",
    FROZEN: "the same values come again and again",
    STUCK_CLOCK: "the timestamps stand still, so nothing says when the packets came",
}
_RESTART = "Restart the receiver, or reload its driver, and record again whatever it recorded meanwhile."
FAULT_REMEDIES = {
    EMPTY: _RESTART,
    NOISE: "Check that the firmware and the logger are ones that the device's page under docs/devices lists.",
    FROZEN: _RESTART,
    STUCK_CLOCK: f"{_RESTART} In a generic capture or a level log, give each packet its own `time_s`.",
}

MAX_SENDERS_REMEMBERED = 1024  # beyond this, the one that has been silent longest is forgotten
_MOST_SENDERS_NAMED = 8
_LARGE_BATCH = 64  # packets; a larger batch is checked packet by packet only if it looks suspect
_LEAST_POWER, _MOST_POWER = 1e-32, 1e28  # of one value, on average: float32 must be able to square it

# Smoothness is 0.6 to 1 in real captures, and about 0.15 for noise. A faint sender's comes between, so the
# least that passes depends on what the sender's previous packet was found to be.
_LEAST_SMOOTHNESS_AT_FIRST, _LEAST_SMOOTHNESS_AFTER_SIGNAL, _LEAST_SMOOTHNESS_AFTER_NOISE = 0.35, 0.25, 0.55
_FEWEST_SUBCARRIERS_FOR_SMOOTHNESS = 24  # with fewer, noise is too often smooth by chance
# Long echoes make a real channel rough between subcarriers that are far apart. So smoothness is given a gain
# at an Intel 5300's 40 MHz spacing, and is not judged at any wider one. Each entry is (widest spacing in Hz, gain).
_SMOOTHNESS_GAINS = ((625e3, 1.0), (1.25e6, 1.3))

_FEWEST_VALUES_FOR_FREEZING = 16  # fewer, such as a bare level, repeat by chance
_VALUES_COMPARED = 32  # at least so many, spread over the packet
LONGEST_CYCLE = 32  # the longest repeating sequence of one sender's packets that counts as frozen
_LONGEST_BURST_S = 0.25  # the frames of one aggregate share one measurement, and are not frozen


class _SenderHistory:
    __slots__ = ("first_seen_s", "least_smoothness", "repeated")

    def __init__(self) -> None:
        self.least_smoothness = _LEAST_SMOOTHNESS_AT_FIRST
        self.first_seen_s: dict[int, float] = {}  # of its recent values, by their hash
        self.repeated: set[int] = set()  # those of them that have come twice

    def judge(self, smoothness: float, values_hash: int | None, time_s: float) -> str | None:
        """Remember the sender's next packet, and return the reason to leave it out, if there is one."""
        if smoothness < self.least_smoothness:
            self.least_smoothness = _LEAST_SMOOTHNESS_AFTER_NOISE
            return NOISE
        self.least_smoothness = _LEAST_SMOOTHNESS_AFTER_SIGNAL
        if values_hash is None:
            return None
        if values_hash not in self.first_seen_s:
            if len(self.first_seen_s) == LONGEST_CYCLE:
                self.first_seen_s, self.repeated = {}, set()
            self.first_seen_s[values_hash] = time_s
        elif values_hash not in self.repeated:  # real captures hold values that come twice
            self.repeated.add(values_hash)
        elif time_s - self.first_seen_s[values_hash] > _LONGEST_BURST_S:
            return FROZEN
        return None


class PacketScreen:
    """Checks each packet against its sender's earlier ones. A faulty sender passes again as soon as it recovers."""

    def __init__(self, skipped: Counter[str]) -> None:
        """skipped: where to count what is left out, by reason."""
        self._skipped = skipped
        self._history_of = lru_cache(MAX_SENDERS_REMEMBERED)(lambda sender, values: _SenderHistory())
        # Packets left out, by sender and reason. It names passers-by too, so it must not be published.
        self.left_out: dict[tuple[str, str], int] = {}
        self.newest_s = -np.inf  # of all packets, whether they passed or not

    def passing(self, batch: Batch) -> Batch:
        """The packets of a batch that pass, which may be none."""
        if batch:
            self.newest_s = last_time_s(batch)
        return [sound for packets in batch if len(sound := self._sound_packets(packets))]

    def passing_in_file(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """A file has no second clock to fall back on, so packets are also left out where its clock is stuck."""
        for batch, stuck_s in with_stuck_times(batches):
            timed = [self._timed_packets(packets, stuck_s) for packets in batch] if stuck_s else batch
            if sound := self.passing([packets for packets in timed if len(packets)]):
                yield sound

    def senders_by_fault(self) -> dict[str, dict[str, int]]:
        """For each reason, how many packets of each sender were left out, the most first."""
        faults: dict[str, dict[str, int]] = {}
        for (sender, reason), count in Counter(self.left_out).most_common():
            faults.setdefault(reason, {})[sender] = count
        return faults

    def _sound_packets(self, packets: Packets) -> Packets:
        if packets.layout == LEVEL_ONLY and (packets.csi == 1).all():  # a bare level has no CSI to judge
            return packets
        values = np.ascontiguousarray(packets.csi).reshape(len(packets), -1)
        width = values.shape[1]
        with np.errstate(all="ignore"):
            parts = values.view(np.float32)
            energy = np.einsum("pv,pv->p", parts, parts)
            smoothness = _smoothness(packets, energy)
        has_signal = (energy > _LEAST_POWER * width) & (energy < _MOST_POWER * width)
        senders, hashes, time_s = packets.sender.tolist(), _hashes(values), packets.time_s.tolist()
        rows: Iterable[int] = range(len(packets))
        if (
            len(packets) > _LARGE_BATCH
            and has_signal.all()
            and smoothness.min() >= _LEAST_SMOOTHNESS_AFTER_NOISE
        ):
            rows = self._rows_to_judge(senders, hashes, width)
        faults = {}
        for row in rows:
            if not has_signal[row]:
                faults[row] = EMPTY
            elif fault := self._history_of(senders[row], width).judge(
                smoothness[row], hashes[row], time_s[row]
            ):
                faults[row] = fault
        if not faults:
            return packets
        self._count((senders[row], reason) for row, reason in faults.items())
        return packets[np.delete(np.arange(len(packets)), list(faults))]

    def _rows_to_judge(self, senders: list[str], hashes: Sequence[int | None], width: int) -> Iterable[int]:
        """The rows to check in a large, smooth batch. If no values repeat, only the last ones, as history."""
        last_rows, different = dict(zip(senders, range(len(senders)), strict=True)), set(hashes)
        if len(different) < len(hashes) or any(
            not different.isdisjoint(self._history_of(sender, width).first_seen_s) for sender in last_rows
        ):
            return range(len(senders))
        return sorted({*last_rows.values(), *range(len(senders) - LONGEST_CYCLE, len(senders))})

    def _timed_packets(self, packets: Packets, stuck_s: list[float]) -> Packets:
        is_stuck = np.isin(packets.time_s, stuck_s)
        self._count((sender, STUCK_CLOCK) for sender in packets.sender[is_stuck].tolist())
        return packets[~is_stuck]

    def _count(self, faults: Iterable[tuple[str, str]]) -> None:
        """faults: the sender and the reason of each packet that is left out."""
        for (sender, reason), count in Counter(faults).items():
            self._skipped[reason] += count
            self.left_out[sender, reason] = self.left_out.pop((sender, reason), 0) + count
            if len(self.left_out) > MAX_SENDERS_REMEMBERED:
                del self.left_out[next(iter(self.left_out))]


def describe_fault(reason: str, counts: Mapping[str, int]) -> str:
    """A sentence that names the senders. counts: packets left out for this reason, by sender."""
    total, others = sum(counts.values()), len(counts) - _MOST_SENDERS_NAMED
    # A generic capture may name its senders anything, even what a terminal would obey.
    names = [name if name.isprintable() else repr(name) for name in islice(counts, _MOST_SENDERS_NAMED)]
    senders = ", ".join(names) + (f" and {others} more" if others > 0 else "")
    packets = "1 packet" if total == 1 else f"{total:,} packets"
    return f"Left out {packets} from {senders} ({reason}): {FAULT_MEANINGS[reason]}."


def _hashes(values: NDArray[Any]) -> list[int] | list[None]:
    """[packet, value] to a hash of each packet; None where repeats are normal."""
    count, width = values.shape
    if width < _FEWEST_VALUES_FOR_FREEZING:
        return [None] * count
    compared = np.ascontiguousarray(values[:, :: max(1, width // _VALUES_COMPARED)])
    return list(map(hash, compared.view(f"V{compared.shape[1] * compared.itemsize}").ravel().tolist()))


def _smoothness(packets: Packets, energy: NDArray[np.float32]) -> NDArray[np.float32]:
    """[packet]: the coherence of neighbouring subcarriers, from 0 to about 1; 1 where the layout cannot show it."""
    if not (gain := _smoothness_gain(packets.layout)):
        return np.ones_like(energy)
    chains = packets.csi.reshape(len(packets), -1, len(packets.layout.subcarriers))
    smoothness = np.float32(gain) * _neighbour_products(chains) / energy
    (doubtful,) = (smoothness < _LEAST_SMOOTHNESS_AFTER_NOISE).nonzero()
    if len(doubtful):
        # One spike can outweigh all the other subcarriers of a real packet, whose phases are still smooth.
        phases = chains[doubtful] / np.maximum(np.abs(chains[doubtful]), np.finfo(np.float32).tiny)
        of_phases = gain * _neighbour_products(phases) / np.count_nonzero(phases, axis=(1, 2))
        smoothness[doubtful] = np.fmax(smoothness[doubtful], of_phases)
    return smoothness


def _neighbour_products(chains: NDArray[np.complex64]) -> NDArray[np.float32]:
    """[packet, chain, subcarrier] to [packet]. Each chain has its own delay, so only their magnitudes add."""
    products = chains[:, :, None, 1:] @ chains.conj()[:, :, :-1, None]
    return np.add.reduce(np.abs(products), axis=(1, 2, 3))


@lru_cache(64)
def _smoothness_gain(layout: Layout) -> float:
    """The factor that makes up for the layout's spacing; 0 if the layout cannot tell a channel from noise.

    Amplitudes alone cannot: those of noise are as even as those of a faint, flat channel.
    """
    if not layout.has_phase or len(layout.subcarriers) < _FEWEST_SUBCARRIERS_FOR_SMOOTHNESS:
        return 0.0
    steps = sorted(np.diff(layout.subcarriers).tolist())
    spacing_hz = steps[len(steps) // 2] * layout.spacing_hz  # the usual one, not that across a gap
    return next((gain for widest_hz, gain in _SMOOTHNESS_GAINS if spacing_hz <= widest_hz), 0.0)
