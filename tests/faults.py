"""Sound packets, made faulty in the ways that cards fail."""

from dataclasses import replace

import numpy as np


def frozen(packets, senders=None, *, after_s=0.0, cycle=1):
    """From `after_s` on, these senders (or all) repeat their next `cycle` values. Times and levels go on."""
    rows, is_late = np.arange(len(packets)), packets.time_s >= packets.time_s[0] + after_s
    for sender in senders or np.unique(packets.sender):
        own = np.flatnonzero(is_late & (packets.sender == sender))
        rows[own] = np.resize(own[:cycle], len(own))
    return replace(packets, csi=packets.csi[rows])


def with_stuck_clock(packets, *, after_s=0.0):
    return replace(packets, time_s=np.minimum(packets.time_s, packets.time_s[0] + after_s))


def noise(shape, seed=0):
    """Complex Gaussian values with a power of one."""
    real, imaginary = np.random.default_rng(seed).normal(0, 0.5**0.5, (2, *shape))
    return (real + 1j * imaginary).astype(np.complex64)
