"""The paper's front end: the sorted roots of two channels' mixed symbols.

A card has already separated its channels with pilots. To run the paper's chain on a card, two of them are cut
to a few taps, normalised and mixed again with random symbols and noise, as the paper does with its own CSI.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from edge.arrays import Complexes, Flags, Floats
from edge.features.delay import delay_axis
from edge.features.links import Link
from edge.features.moments import Moments
from edge.inference.front_end import INPUT_LIMIT, ChannelPair, Features, LinkAmplitudes, Prediction, Tensors
from edge.model.file import Tables
from edge.paper.mixing import mix
from edge.separation.roots import moment_roots, sort_roots
from firmware_bridge.packets import Layout

SNR_DB = 25.0
_TAPS = np.arange(-3.0, 7.0)  # ten, around the mean delay


class AlignedChannels:
    """Per-packet moments: the first two chains' channels, with the packet's timing and phase taken out.

    The chains are two transmit antennas at one receive antenna where the sender has two.
    """

    def __init__(self, layout: Layout) -> None:
        self._axis = delay_axis(layout)
        self.chains, self.tones = min(2, layout.rx * layout.tx), len(self._axis.bins)
        self.width = 2 * self.chains * self.tones
        paths = self._axis.steering(_TAPS).conj()
        self._to_short = (paths @ np.linalg.pinv(paths)).T.astype(np.complex64)

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats:
        chains = csi[..., self._axis.tones].reshape(len(csi), -1, self.tones)[:, : self.chains]
        short = _unit_power((chains * self._axis.centring(chains)) @ self._to_short)
        aligned = short * np.exp(-1j * np.angle(short.sum(axis=-1, keepdims=True))).astype(np.complex64)
        return aligned.reshape(len(csi), -1).view(np.float32)


class BlindFrontEnd:
    """Takes both channels from its one link, or one from each of its two. It has no tables."""

    name: ClassVar[str] = "blind"

    @staticmethod
    def moments_for(layout: Layout) -> AlignedChannels:
        return AlignedChannels(layout)

    moments_in_use = moments_for

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        self.links, self.tables = tuple(links), tables
        self._tones = len(delay_axis(links[0].layout).bins)
        self._rng = np.random.default_rng(0)  # the same packets give the same positions

    def answerable(self, moments: Moments) -> Flags:
        return moments.count.min(axis=-1) > 0

    def channel_pair(self, moments: Moments) -> Complexes:
        """[window, 2, subcarrier], each at unit power."""
        chains = np.ascontiguousarray(moments.sums, np.float32).view(np.complex64)
        chains = chains.reshape(*moments.count.shape, -1, self._tones)
        return _unit_power(chains[:, 0] if len(self.links) == 1 else chains[:, :, 0])

    def features(self, moments: Moments) -> Features:
        """The values are the sorted roots [window, 2, subcarrier]."""
        # A window at a time, so that its symbols do not depend on how the packets were batched.
        mixed = [mix(pair, SNR_DB, self._rng) for pair in self.channel_pair(moments)]
        roots = sort_roots(np.stack([moment_roots(received) for received in mixed]))
        return Features(moments, roots, {"fingerprint": encode(roots)})

    def prediction(self, features: Features, outputs: Tensors) -> Prediction:
        distance = np.mean(np.square(features.inputs["fingerprint"] - outputs["expected"]), axis=1)
        return Prediction(outputs["position"], outputs["expected"], np.log(distance + 1e-6))


class BlindChannelHead:
    """A channel is H^4 and G^4 [2, subcarrier]."""

    unit: ClassVar[str] = "H^4 and G^4, rms error over rms value"

    def __init__(self, front_end: BlindFrontEnd) -> None:
        self._front_end = front_end

    def channels(self, features: Features, outputs: Tensors) -> ChannelPair:
        return ChannelPair(features.values, decode(outputs["expected"]))

    def amplitudes(self, channel: Complexes, heard: Flags) -> list[LinkAmplitudes]:
        """One entry for the mixture, with the two channels as its transmitters, in no particular order."""
        links = self._front_end.links
        senders, bins = "+".join(link.sender for link in links), delay_axis(links[0].layout).bins
        return [(senders, bins.tolist(), 5 * np.log10(np.abs(channel[None]) + 1e-9))]

    def error(self, channels: Complexes, truth: Moments) -> Floats:
        """In the better of the two orders, since no blind method can tell the senders apart."""
        fourth = self._front_end.channel_pair(truth) ** 4
        errors = [np.mean(np.abs(each - fourth) ** 2, axis=(1, 2)) for each in (channels, channels[:, ::-1])]
        return np.minimum(*errors) / np.mean(np.abs(fourth) ** 2)


def encode(fourth_powers: Complexes) -> Floats:
    """[window, 2, subcarrier] to [window, n]. The magnitude's fourth root is kept: int8 cannot span more."""
    compressed = fourth_powers * (np.abs(fourth_powers) + 1e-9) ** -0.75
    values = compressed.astype(np.complex64).reshape(len(compressed), -1).view(np.float32)
    return np.clip(values, -INPUT_LIMIT, INPUT_LIMIT)


def decode(values: Floats) -> Complexes:
    compressed = np.ascontiguousarray(values, np.float32).view(np.complex64).reshape(len(values), 2, -1)
    return compressed * np.abs(compressed) ** 3


def as_sequence(values: Floats) -> Floats:
    """Encoded [window, n] to the LSTM's [window, subcarrier, 4]: H's real and imaginary parts, then G's."""
    return values.reshape(len(values), 2, -1, 2).swapaxes(1, 2).reshape(len(values), -1, 4)


def from_sequence(steps: Floats) -> Floats:
    return steps.reshape(len(steps), -1, 2, 2).swapaxes(1, 2).reshape(len(steps), -1)


def _unit_power(channels: Complexes) -> Complexes:
    return channels / np.sqrt(np.mean(np.abs(channels) ** 2, axis=-1, keepdims=True) + np.float32(1e-30))
