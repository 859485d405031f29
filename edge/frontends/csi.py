"""The default front end: level, amplitudes and second-order moments of a card's CSI."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from edge.arrays import Flags, Floats
from edge.frontends.antenna_phases import AntennaPhases
from edge.frontends.base import INPUT_LIMIT, Channels, LinkAmplitudes, Network, Reading, Tables, Tensors
from edge.preprocess.csi_moments import CsiMoments, csi_moments
from edge.preprocess.links import Link
from edge.preprocess.moments import Moments
from firmware_bridge.packets import Layout

# A window as far from the survey's expectation as training thought usual has a misfit near 0. Above this one,
# the card may have come up with new antenna phases, or been turned round.
_MISFIT_WORTH_A_SEARCH = 0.0
_COST_OF_A_SEARCH = 0.25
_PHASE_REFINEMENTS = 2


class CsiFrontEnd:
    """Chooses and scales moments as training found best for the site.

    Tables, each [feature] for the encoder's input: `link` and `column` say which moment it is; `centre` and
    `scale` standardise it; `weight` is its share in the link's misfit, per squared standard unit.
    `single_packet_excess` [link] is how much farther from the survey one packet lies than several do.
    The `amplitude_` tables do the same for the level and shape terms, which the channel head denoises;
    `amplitude_noise` is their deviation in one packet, dB. `usual_scatter` [link] is how much the packets of a
    window differed in the survey.
    """

    name: ClassVar[str] = "csi"
    channel_unit: ClassVar[str] = "amplitude response, dB rms"

    @staticmethod
    def moments_for(layout: Layout) -> CsiMoments:
        return csi_moments(layout)

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        self.links, self.tables = tuple(links), tables
        self._link, self._column = tables["link"], tables["column"]
        self._centre, self._scale = tables["centre"], tables["scale"]
        # [feature, link], so that one product sums each link's weighted residuals
        self._weights = (self._link[:, None] == np.arange(len(links))) * tables["weight"][:, None]
        self.phases = AntennaPhases(links, self._link, self._column, tables["weight"] / self._scale**2)
        reversals = [csi_moments(link.layout).reversed_antennas() for link in links]
        chosen = list(zip(self._link, self._column, strict=True))
        self._reversed_column = np.array([reversals[link][0][column] for link, column in chosen])
        self._reversed_sign = np.array([reversals[link][1][column] for link, column in chosen])

    def answerable(self, moments: Moments) -> Flags:
        return moments.count.max(axis=-1) > 0

    def inputs(self, features: Floats, amplitudes: Floats, heard: Flags, bearings_known: Flags) -> Tensors:
        """The network's inputs from raw features and amplitude terms [window, n] and heard [window, link]."""
        shown = heard[:, self._link]
        shown[:, self.phases.features] &= bearings_known[:, None]
        amplitudes = (amplitudes - self.tables["amplitude_centre"]) / self.tables["amplitude_scale"]
        fingerprint = [self.standardised(features) * shown, heard, bearings_known[:, None]]
        return {
            "fingerprint": np.concatenate(fingerprint, axis=1, dtype=np.float32),
            "channel": _clipped(amplitudes) * heard[:, self.tables["amplitude_link"]],
        }

    def standardised(self, features: Floats) -> Floats:
        return _clipped((features - self._centre) / self._scale)

    def read(self, moments: Moments, network: Network) -> Reading:
        features, amplitudes = self._chosen(moments)
        count = moments.count
        answer = network(self.inputs(features, amplitudes, count > 0, np.ones(len(count), bool)))
        logits, misfit = answer["position"], self._misfit(features, answer, count)
        # With one link, any bearing could be explained away as a phase offset.
        doubted = np.flatnonzero((misfit > _MISFIT_WORTH_A_SEARCH) & ((count > 0).sum(axis=1) > 1))
        if len(doubted) and len(self.phases.features):
            turned_round = moments[doubted].means[:, self._link, self._reversed_column] * self._reversed_sign
            for candidate in (features[doubted], turned_round):
                again = self._read_with_new_phases(candidate, amplitudes[doubted], count[doubted], network)
                # A search makes anything fit somewhat better, so what it finds is held to a stricter standard.
                searched = again.misfit + _COST_OF_A_SEARCH
                better = searched < misfit[doubted]
                logits[doubted[better]], misfit[doubted[better]] = again.logits[better], searched[better]
        return Reading(logits, misfit)

    def _read_with_new_phases(
        self, features: Floats, amplitudes: Floats, count: Floats, network: Network
    ) -> Reading:
        """Locate without bearings, turn the antennas to match the bearings expected there, and try again."""
        heard, known = count > 0, np.ones(len(count), bool)
        answer = network(self.inputs(features, amplitudes, heard, ~known))
        for _ in range(_PHASE_REFINEMENTS):
            features = self.phases.turned_towards(features, self._centre + self._scale * answer["expected"])
            answer = network(self.inputs(features, amplitudes, heard, known))
        return Reading(answer["position"], self._misfit(features, answer, count))

    def _misfit(self, features: Floats, answer: Tensors, count: Floats) -> Floats:
        """Mean over links of the log of the distance from what the survey would expect."""
        distance = np.square((features - self._centre) / self._scale - answer["expected"]) @ self._weights
        usual = 1 + self.tables["single_packet_excess"] * shortness(count)
        return (np.log(0.2 + 0.8 * distance / usual) * (count > 0)).sum(axis=1) / (count > 0).sum(axis=1)

    def _chosen(self, moments: Moments) -> tuple[Floats, Floats]:
        means = moments.means
        amplitudes = means[:, self.tables["amplitude_link"], self.tables["amplitude_column"]]
        return means[:, self._link, self._column], amplitudes

    def channels(self, moments: Moments, network: Network) -> Channels:
        """Amplitude responses in dBm, link after link; NaN for a link that was not heard."""
        heard = moments.heard
        answer = network(self.inputs(*self._chosen(moments), heard, np.ones(len(heard), bool)))
        link_of_term = self.tables["amplitude_link"]
        # The head estimates one packet's noise; a mean of several holds that much less of it.
        noise = (
            answer["noise"] * self.tables["amplitude_noise"] / np.maximum(moments.count, 1)[:, link_of_term]
        )
        corrections, means = [], moments.means
        for index, link in enumerate(self.links):
            of_link = csi_moments(link.layout)
            # A steadier channel than the survey's has less noise to remove, and would only be blurred.
            scatter = of_link.scatter(means[:, index], moments.count[:, index])
            noisiness = np.minimum(scatter / (self.tables["usual_scatter"][index] + 1e-9), 1)
            terms, basis = noise[:, link_of_term == index] * noisiness[:, None], of_link.shape_basis
            shape = (terms[:, 1:].reshape(len(terms), -1, len(basis)) @ basis).reshape(len(terms), -1)
            corrections.append(terms[:, :1] + shape)
        given = self._amplitudes_dbm(moments)
        return Channels(given, given - np.hstack(corrections))

    def amplitudes(self, moments: Moments, network: Network) -> list[LinkAmplitudes]:
        ends = np.cumsum([np.prod(link.layout.shape) for link in self.links])
        responses = np.split(self.channels(moments, network).cleaned[0], ends[:-1])
        return [
            (link.sender, list(link.layout.subcarriers), response.reshape(link.layout.shape))
            for link, response, heard in zip(self.links, responses, moments.heard[0], strict=True)
            if heard
        ]

    def channel_error(self, channels: Floats, truth: Moments) -> Floats:
        return np.nanmean(np.square(channels - self._amplitudes_dbm(truth)), axis=1)

    def _amplitudes_dbm(self, moments: Moments) -> Floats:
        means = np.where(moments.heard[..., None], moments.means, np.nan)
        groups = [csi_moments(link.layout).groups for link in self.links]
        return np.hstack(
            [means[:, i, of["level"]] + means[:, i, of["amplitude"]] for i, of in enumerate(groups)]
        )


def shortness(packets: Floats) -> Floats:
    """A window's noise beyond that of three packets, as a share of one packet's.

    More than three count as three: a receiver that stands quite still does not average its fades away.
    """
    return 1.5 / np.minimum(np.maximum(packets, 1), 3) - 0.5


def _clipped(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, -INPUT_LIMIT), INPUT_LIMIT)
