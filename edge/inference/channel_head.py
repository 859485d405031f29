"""The channel head of the `csi` and `tags` front ends: each link's amplitude response, with noise removed."""

from typing import ClassVar

import numpy as np

from edge.arrays import Flags, Floats
from edge.features.csi_moments import csi_moments
from edge.features.moments import Moments
from edge.inference.front_end import ChannelPair, Features, FrontEnd, LinkAmplitudes, Tensors


class CsiChannelHead:
    """A channel is the amplitude responses in dBm, link after link; NaN for a link that was not heard.

    The table `amplitude_noise` [term] is each term's deviation in one packet, in dB. `usual_scatter` [link] is how
    much the packets of a window differed in the survey.
    """

    unit: ClassVar[str] = "amplitude response, dB rms"

    def __init__(self, front_end: FrontEnd) -> None:
        self._links, self._tables = front_end.links, front_end.tables

    def channels(self, features: Features, outputs: Tensors) -> ChannelPair:
        count, means, link_of_term = (
            features.moments.count,
            features.moments.means,
            self._tables["amplitude_link"],
        )
        # The head estimates one packet's noise; a mean of several holds that much less of it.
        noise = outputs["noise"] * self._tables["amplitude_noise"] / np.maximum(count, 1)[:, link_of_term]
        corrections = []
        for index, link in enumerate(self._links):
            of_link = csi_moments(link.layout)
            # A steadier channel than the survey's has less noise to remove, and would only be blurred.
            scatter = of_link.scatter(means[:, index], count[:, index])
            noisiness = np.minimum(scatter / (self._tables["usual_scatter"][index] + 1e-9), 1)
            terms, basis = noise[:, link_of_term == index] * noisiness[:, None], of_link.shape_basis
            shape = (terms[:, 1:].reshape(len(terms), -1, len(basis)) @ basis).reshape(len(terms), -1)
            corrections.append(terms[:, :1] + shape)
        given = self._amplitudes_dbm(features.moments)
        return ChannelPair(given, given - np.hstack(corrections))

    def amplitudes(self, channel: Floats, heard: Flags) -> list[LinkAmplitudes]:
        responses = np.split(channel, np.cumsum([np.prod(link.layout.shape) for link in self._links])[:-1])
        return [
            (link.sender, list(link.layout.subcarriers), response.reshape(link.layout.shape))
            for link, response, is_heard in zip(self._links, responses, heard, strict=True)
            if is_heard
        ]

    def error(self, channels: Floats, truth: Moments) -> Floats:
        return np.nanmean(np.square(channels - self._amplitudes_dbm(truth)), axis=1)

    def _amplitudes_dbm(self, moments: Moments) -> Floats:
        means = np.where(moments.heard[..., None], moments.means, np.nan)
        groups = [csi_moments(link.layout).groups for link in self._links]
        return np.hstack(
            [means[:, i, of["level"]] + means[:, i, of["amplitude"]] for i, of in enumerate(groups)]
        )
