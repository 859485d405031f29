"""Letting a fast device's packets gather between reads, since twenty cost little more to decode than one."""

import math

from firmware_bridge.packets import Batch

_LONGEST_PERIOD_S = 0.025
_VALUES_PER_READ = 4096  # of CSI; the datagrams that carry them fit a socket's default buffer many times over


class Pacing:
    def __init__(self) -> None:
        self.next_read_s = -math.inf  # on the monotonic clock
        self._newest_s = self._read_s = -math.inf

    def note(self, batch: Batch, newest_s: float, now_s: float, lag_s: float) -> None:
        """newest_s: the batch's last packet on the device's clock. It came `lag_s` before `now_s`."""
        device_s, real_s = newest_s - self._newest_s, now_s - self._read_s
        self._newest_s, self._read_s = newest_s, now_s
        if 2 * device_s > sum(map(len, batch)) * _LONGEST_PERIOD_S:  # too slow for two packets to gather
            self.next_read_s = -math.inf
            return
        period_s = min(device_s, real_s) * _VALUES_PER_READ / sum(packets.csi.size for packets in batch)
        # Counted from the packet's arrival, so that a read which left some waiting is followed at once.
        self.next_read_s = now_s - lag_s + min(period_s, _LONGEST_PERIOD_S)
