"""A picture of a capture: the busiest link's channel or the senders' levels, and how steadily each sender was heard."""

from typing import Any, BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edge.wording import printable
from firmware_bridge.packets import LEVEL_ONLY, Layout
from wavefix.capture_summary import CaptureSummary

_TIME_BINS = 240
_PACKETS_PER_BIN = 4  # of the busiest sender, in a short capture
_SENDERS_SHOWN, _CHAINS_SHOWN = 8, 9
_LEVEL_RANGES_SHOWN = 24
_LONGEST_LABEL = 32


class _Averages:
    """Sums over stretches of time, so that a capture of any length takes the same memory."""

    def __init__(self, summary: CaptureSummary) -> None:
        self.layout: Layout = summary.layouts.most_common(1)[0][0]
        self.sender = summary.busiest_sender_of(self.layout)
        busiest = summary.busiest_senders()[:_SENDERS_SHOWN]
        self.names = [name for name, _ in busiest]
        bins = int(np.clip(busiest[0][1].time_s.count // _PACKETS_PER_BIN, 1, _TIME_BINS))
        self.edges_s = np.linspace(0, summary.time_s.width or 1, bins + 1)
        self.packets, self.levels, self.level_sums_dbm = np.zeros((3, len(self.names), bins))
        self.link_packets = np.zeros(bins)
        self.power_over_time = np.zeros((bins, len(self.layout.subcarriers)))  # of the first chain
        self.power = np.zeros(self.layout.shape)
        for batch in summary.capture:
            for packets in batch:
                when = np.searchsorted(self.edges_s[1:-1], packets.time_s - summary.time_s.lowest, "right")
                for row, name in enumerate(self.names):
                    heard = packets.sender == name
                    measured = heard & np.isfinite(packets.rssi_dbm)
                    self.packets[row] += np.bincount(when[heard], minlength=bins)
                    self.levels[row] += np.bincount(when[measured], minlength=bins)
                    self.level_sums_dbm[row] += np.bincount(when[measured], packets.rssi_dbm[measured], bins)
                if packets.layout == self.layout:
                    heard = packets.sender == self.sender
                    self._add_link(packets.csi[heard], when[heard])

    def _add_link(self, csi: NDArray[Any], when: NDArray[np.intp]) -> None:
        power = np.abs(csi).astype(np.float64) ** 2
        power /= np.maximum(power.mean(axis=(1, 2, 3), keepdims=True), 1e-300)  # takes out the card's gain
        self.power += power.sum(axis=0)
        np.add.at(self.power_over_time, when, power[:, 0, 0])
        np.add.at(self.link_packets, when, 1)


def plot_capture(summary: CaptureSummary, file: BinaryIO) -> None:
    """Write a PNG. The capture must hold a packet."""
    averages = _Averages(summary)
    # Names come from the file, so a dollar sign in one must not start a formula.
    with rc_context({"text.parse_math": False}), np.errstate(divide="ignore", invalid="ignore"):
        figure = Figure(figsize=(12, 7.5), layout="constrained")
        (over_time, per_chain), (level, rate) = np.asarray(figure.subplots(2, 2))
        figure.suptitle(f"{_label(summary.capture.path.name)}: {summary.capture.format}, {averages.layout}")
        if averages.layout == LEVEL_ONLY and averages.levels.any():
            _draw_levels(over_time, per_chain, summary)
        else:
            _draw_channel(figure, over_time, per_chain, averages)
        _draw_senders(figure, level, rate, averages)
        if summary.capture.separate_scans:  # whose times only number them
            level.set(xlabel="Scan")
            rate.set(title="How often heard", xlabel="Scan", ylabel="Share of the scans")
        figure.savefig(file, format="png", dpi=110)


def _label(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def _draw_channel(figure: Figure, over_time: Axes, per_chain: Axes, averages: _Averages) -> None:
    bins = np.array(averages.layout.subcarriers)
    step = np.median(np.diff(bins)) if len(bins) > 1 else 1
    # A blank on each side of a gap keeps the missing bins from being drawn over.
    gaps = np.flatnonzero(np.diff(bins) > step) + 1
    blanks = np.stack([bins[gaps - 1] + step, bins[gaps] - step], axis=1).ravel()
    offsets_mhz = np.insert(bins.astype(float), gaps.repeat(2), blanks) * averages.layout.spacing_hz / 1e6

    def decibels(power: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.insert(10 * np.log10(np.where(power > 0, power, np.nan)), gaps.repeat(2), np.nan, axis=-1)

    half_step_mhz = step * averages.layout.spacing_hz / 2e6
    middles_mhz = (offsets_mhz[1:] + offsets_mhz[:-1]) / 2
    edges_mhz = np.concatenate(
        [offsets_mhz[:1] - half_step_mhz, middles_mhz, offsets_mhz[-1:] + half_step_mhz]
    )
    image = decibels(averages.power_over_time / averages.link_packets[:, None])
    mesh = over_time.pcolormesh(averages.edges_s, edges_mhz, image.T)
    figure.colorbar(mesh, label="dB, relative to the packet's mean")
    over_time.set(title=f"{_label(averages.sender)}: amplitude on rx 0, tx 0")
    over_time.set(xlabel="Time, s", ylabel="From the carrier, MHz")
    mean_db = decibels(averages.power / averages.link_packets.sum())
    for rx, tx in list(np.ndindex(mean_db.shape[:2]))[:_CHAINS_SHOWN]:
        per_chain.plot(offsets_mhz, mean_db[rx, tx], label=f"rx {rx}, tx {tx}")
    per_chain.set(title="Mean amplitude of each chain", xlabel="From the carrier, MHz", ylabel="dB")
    per_chain.legend(fontsize="small", ncols=averages.layout.tx if averages.layout.tx <= 3 else 1)
    per_chain.grid(alpha=0.3)


def _draw_levels(ranges: Axes, counts: Axes, summary: CaptureSummary) -> None:
    """In place of the channel, which a capture of levels lacks."""
    senders = [(name, sender.rssi_dbm) for name, sender in summary.busiest_senders() if sender.rssi_dbm.count]
    shown = senders[:_LEVEL_RANGES_SHOWN]
    for row, (_, levels) in enumerate(shown):
        ranges.plot([levels.lowest, levels.highest], [row, row], color="C0")
        ranges.plot(levels.total / levels.count, row, "o", color="C0", markersize=4)
    ranges.set_yticks(range(len(shown)), [_label(name) for name, _ in shown], fontsize="x-small")
    ranges.invert_yaxis()
    ranges.set(title="Lowest, mean and highest level", xlabel="dBm")
    counts.stairs([levels.count for _, levels in senders], fill=True)
    counts.set(title="Readings of each sender", xlabel="Senders, the busiest first", ylabel="Readings")
    for axes in (ranges, counts):
        axes.grid(alpha=0.3)


def _draw_senders(figure: Figure, level: Axes, rate: Axes, averages: _Averages) -> None:
    edges_s = averages.edges_s
    steps = []
    for packets, levels, sums_dbm in zip(
        averages.packets, averages.levels, averages.level_sums_dbm, strict=True
    ):
        level.plot((edges_s[1:] + edges_s[:-1]) / 2, sums_dbm / levels, ".-", markersize=3, linewidth=0.8)
        steps.append(rate.stairs(packets / np.diff(edges_s), edges_s, baseline=None))
    if not averages.levels.any():
        level.text(0.5, 0.5, "The capture holds no level", ha="center", transform=level.transAxes)
        level.set_yticks([])
    level.set(title="Level", ylabel="dBm")
    rate.set(title="Packet rate", ylabel="Hz")
    rate.set_ylim(bottom=0)
    labels = [f" {_label(name)}" for name in averages.names]  # without the space, "_x" would be hidden
    figure.legend(steps, labels, loc="outside lower center", ncols=4, fontsize="small")
    for axes in (level, rate):
        axes.set(xlabel="Time, s", xlim=(0, edges_s[-1]))
        axes.grid(alpha=0.3)
