"""Letting a fast device's packets gather between reads, since forty cost little more to decode than one."""

import math

from firmware_bridge.packets import Batch

_LONGEST_PERIOD_S = 0.04
_EARLY_GAPS = 1.05  # a little over one, for a clock that is read to the microsecond
_VALUES_PER_READ = 7168  # of CSI; the datagrams that carry them fit a socket's default buffer


class Pacing:
    def __init__(self) -> None:
        self._newest_s = self._read_s = self._came_s = -math.inf
        self._period_s = self.gap_s = 0.0

    def note(self, batch: Batch, newest_s: float, now_s: float, lag_s: float) -> None:
        """newest_s: the batch's last packet on the device's clock. It came `lag_s` before `now_s`."""
        device_s, real_s = newest_s - self._newest_s, now_s - self._read_s
        self._newest_s, self._read_s = newest_s, now_s
        # Periods count from the packet's arrival, so that a read which left some waiting is followed at once.
        self._came_s, self.gap_s = now_s - lag_s, min(device_s / sum(map(len, batch)), _LONGEST_PERIOD_S)
        self._period_s = min(device_s, real_s) * _VALUES_PER_READ / sum(packets.csi.size for packets in batch)

    def next_read_s(self, packets_to_go: int | None) -> float:
        """On the monotonic clock; before the last of `packets_to_go` is expected, if they are given."""
        if self.gap_s > _LONGEST_PERIOD_S / 2:  # too slow for two packets to gather
            return -math.inf
        due_s = math.inf if packets_to_go is None else (packets_to_go - 0.5) * self.gap_s
        return self._came_s + min(self._period_s, due_s, _LONGEST_PERIOD_S)

    def expects_none_within(self, device_s: float) -> bool:
        """Whether a fast device's next packet will most likely come no sooner than this after its newest."""
        return self.gap_s <= _LONGEST_PERIOD_S / 2 and device_s <= _EARLY_GAPS * self.gap_s
