"""A picture of one separated block: the channels, the mixture, and each transmitter's constellation."""

from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.arrays import Complexes, Indices
from edge.separation.separator import Separation
from edge.separation.waveform import Waveform

_MOST_DOTS = 6000


def plot_separation(
    number: int, separation: Separation, decided: Indices, waveform: Waveform, file: BinaryIO
) -> None:
    """number: the block's. decided: [transmitter, symbol, subcarrier]."""
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    figure.suptitle(
        f"Block {number}: " + ("reliable" if separation.reliable else f"unreliable, {separation.doubt}")
    )
    top, bottom = np.ravel(np.asarray(figure.subfigures(2, 1)))
    amplitude, phase = top.subplots(1, 2)
    mixture, *constellations = bottom.subplots(1, waveform.transmitters + 1)
    bins, channels, received = waveform.subcarriers, separation.channels, separation.received
    parts = channels[:, None] * waveform.constellation[decided]
    clearest = int(np.abs(channels).min(axis=0).argmax())
    _scatter(mixture, received[:, clearest], "0.2", f"Received on subcarrier {bins[clearest]}")
    for index, (channel, axes) in enumerate(zip(channels, constellations, strict=True)):
        name, colour = f"Transmitter {index}", f"C{index}"
        amplitude.plot(bins, 20 * np.log10(np.abs(channel) + 1e-12), ".", color=colour, label=name)
        phase.plot(bins, np.unwrap(np.angle(channel)), ".", color=colour)
        strong = np.abs(channel) > np.median(np.abs(channel)) / 2  # a fade would fill the picture with noise
        alone = (received - parts.sum(axis=0) + parts[index])[:, strong] / channel[strong]
        _scatter(axes, alone.ravel(), colour, f"{name}, any others taken away")
        axes.set(xlim=(-1.6, 1.6), ylim=(-1.6, 1.6))
    amplitude.set(title="Amplitude", ylabel="dB")
    phase.set(title="Phase, up to a quarter turn", ylabel="Radians")
    amplitude.legend(fontsize="small")
    for axes in (amplitude, phase):
        axes.set(xlabel="Subcarrier")
        axes.grid(alpha=0.3)
    figure.savefig(file, format="png", dpi=110)


def _scatter(axes: Axes, points: Complexes, colour: str, title: str) -> None:
    shown = points[:: len(points) // _MOST_DOTS + 1]
    axes.plot(shown.real, shown.imag, ".", color=colour, markersize=2, alpha=0.5)
    axes.set(xlabel="I", ylabel="Q", aspect="equal")
    axes.set_title(title, fontsize="medium")
