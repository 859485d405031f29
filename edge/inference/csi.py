"""The default front end: level, amplitudes and second-order moments of a card's CSI."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import ClassVar

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.csi_moments import CsiMoments, csi_moments
from edge.features.links import Link
from edge.features.moments import Moments
from edge.features.operands import row, scalar
from edge.inference.antenna_phases import AntennaPhases
from edge.inference.front_end import INPUT_LIMIT, Channels, LinkAmplitudes, Network, Reading, Tables, Tensors
from firmware_bridge.packets import Layout

# A window as far from the survey's expectation as training thought usual has a misfit near 0. Above this one,
# the card may have come up with new antenna phases, or been turned round.
_MISFIT_WORTH_A_SEARCH = 0.0
_COST_OF_A_SEARCH = 0.25
_PHASE_REFINEMENTS = 2
_MISFIT_FLOOR = 0.2  # of the usual distance: a link that fits very well must not hide those that do not
_LOWEST, _HIGHEST = scalar(-INPUT_LIMIT), scalar(INPUT_LIMIT)
_TINY = scalar(1e-30)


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
        # A window's `values` are its features, then its amplitude terms.
        link, column, centre, scale = (
            np.concatenate([tables[name], tables[f"amplitude_{name}"]])
            for name in ("link", "column", "centre", "scale")
        )
        link, column = link.astype(np.intp), column.astype(np.intp)  # on 32 bits, `take` refuses int64
        self._features = features = len(tables["link"])
        self._link, self._centre, self._scale = link, row(centre), row(scale)
        self._feature_centre, self._feature_scale = row(tables["centre"]), row(tables["scale"])
        self._places = cache(lambda width: link * width + column)  # among a window's sums, link after link
        self.phases = AntennaPhases(
            links, link[:features], column[:features], tables["weight"] / scale[:features] ** 2
        )
        # A window's `presence` is 1 or 0 for each link's being heard, then for its bearings' being known.
        self._to_presence = np.hstack([np.eye(len(links)), np.ones((len(links), 1))]).astype(np.float32)
        self._but_the_last = row([1] * len(links) + [0])
        self._but_bearings = row(np.ones(len(link)))
        self._but_bearings[:, self.phases.features] = 0
        # [feature, link], so that one product sums each link's weighted residuals
        self._weights = (link[:features, None] == np.arange(len(links))) * tables["weight"][:, None]
        self._excess = tables["single_packet_excess"].tolist()
        reversals = [csi_moments(each.layout).reversed_antennas() for each in links]
        chosen = list(zip(link[:features], column[:features], strict=True))
        reversed_column = np.array([*(reversals[of][0][index] for of, index in chosen), *column[features:]])
        self._reversed_places = cache(lambda width: link * width + reversed_column)
        self._reversed_sign = row(
            [reversals[of][1][index] for of, index in chosen] + [1] * (len(link) - features)
        )

    def moments_to_read(self, layout: Layout) -> CsiMoments:
        features = zip(self.tables["link"].tolist(), self.tables["column"].tolist(), strict=True)
        columns = {column for link, column in features if self.links[link].layout == layout}
        groups = csi_moments(layout).groups.items()
        needed = [name for name, span in groups if not columns.isdisjoint(range(span.start, span.stop))]
        return csi_moments(layout, frozenset(needed))

    def answerable(self, moments: Moments) -> Flags:
        return np.array([any(counts) for counts in moments.count.tolist()], bool)

    def inputs(self, features: Floats, amplitudes: Floats, heard: Flags, bearings_known: Flags) -> Tensors:
        """The network's inputs from raw features and amplitude terms [window, n] and heard [window, link]."""
        presence = np.column_stack([heard, bearings_known]).astype(np.float32)
        standard = self._standard(np.hstack([features, amplitudes], dtype=np.float32))
        standard[:, self.phases.features] *= bearings_known[:, None]
        return self._inputs(standard, presence)

    def standardised(self, features: Floats) -> Floats:
        return _clipped((features - self._feature_centre) / self._feature_scale)

    def _standard(self, values: Floats) -> Floats:
        return (values - self._centre) / self._scale

    def _inputs(self, standard: Floats, presence: Floats) -> Tensors:
        shown = _clipped(standard) * presence.take(self._link, 1)
        return {
            "fingerprint": np.concatenate([shown[:, : self._features], presence], 1),
            "channel": shown[:, self._features :],
        }

    def _without_bearings(self, standard: Floats, presence: Floats) -> Tensors:
        return self._inputs(standard * self._but_bearings, presence * self._but_the_last)

    def _means(self, moments: Moments, places: Callable[[int], Indices]) -> Floats:
        """[window, value], zero for a link that was not heard."""
        windows, _, width = moments.sums.shape
        packets = np.maximum(moments.count, _TINY).take(self._link, 1)
        return moments.sums.reshape(windows, -1).take(places(width), 1) / packets

    def _presence(self, count: Floats) -> Floats:
        return np.sign(count.dot(self._to_presence))

    def read(self, moments: Moments, network: Network) -> Reading:
        values, presence = self._means(moments, self._places), self._presence(moments.count)
        standard = self._standard(values)
        answer = network(self._inputs(standard, presence))
        reading = Reading(answer["position"], self._misfit(standard, answer, moments.count))
        # With one link, any bearing could be explained away as a phase offset.
        doubted = [
            window
            for window, misfit in enumerate(reading.misfit)
            if misfit > _MISFIT_WORTH_A_SEARCH and np.count_nonzero(moments.count[window]) > 1
        ]
        if doubted and len(self.phases.features):
            candidates = [each.take(doubted, 0) for each in self._candidates(values, moments)]
            doubted *= len(candidates)
            again = self._read_with_new_phases(
                np.concatenate(candidates), moments.count.take(doubted, 0), network
            )
            for window, logits, misfit in zip(doubted, again.logits, again.misfit, strict=True):
                # A search makes anything fit somewhat better, so what it finds is held to a stricter standard.
                if misfit + _COST_OF_A_SEARCH < reading.misfit[window]:
                    reading.logits[window], reading.misfit[window] = logits, misfit + _COST_OF_A_SEARCH
        return reading

    def _candidates(self, values: Floats, moments: Moments) -> list[Floats]:
        """The values as they are, and as if the receiver were turned round."""
        return [values, self._means(moments, self._reversed_places) * self._reversed_sign]

    def _read_with_new_phases(self, values: Floats, count: Floats, network: Network) -> Reading:
        """Locate without bearings, turn the antennas to match the bearings expected there, and try again."""
        presence = self._presence(count)
        answer = network(self._without_bearings(self._standard(values), presence))
        for _ in range(_PHASE_REFINEMENTS):
            values = self.phases.turned_towards(
                values, self._feature_centre + self._feature_scale * answer["expected"]
            )
            standard = self._standard(values)
            answer = network(self._inputs(standard, presence))
        return Reading(answer["position"], self._misfit(standard, answer, count))

    def _misfit(self, standard: Floats, answer: Tensors, count: Floats) -> list[float]:
        """Mean over links of the log of the distance from what the survey would expect."""
        residual, misfits = standard[:, : self._features] - answer["expected"], []
        residual *= residual
        for distances, counts in zip(residual.dot(self._weights).tolist(), count.tolist(), strict=True):
            total = 0.0
            for link, packets in enumerate(counts):
                if packets:
                    distance = distances[link] / (1 + self._excess[link] * _shortness(packets))
                    total += math.log(_MISFIT_FLOOR + (1 - _MISFIT_FLOOR) * distance)
            misfits.append(total / (len(counts) - counts.count(0)))
        return misfits

    def channels(self, moments: Moments, network: Network) -> Channels:
        """Amplitude responses in dBm, link after link; NaN for a link that was not heard."""
        standard = self._standard(self._means(moments, self._places))
        answer = network(self._inputs(standard, self._presence(moments.count)))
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


def _shortness(packets: float) -> float:
    """A window's noise beyond that of three packets, as a share of one packet's.

    More than three count as three: a receiver that stands quite still does not average its fades away.
    """
    return 0.0 if packets >= 3 else 1.5 / max(packets, 1) - 0.5


shortness = np.vectorize(_shortness, [np.float32])


def _clipped(values: Floats) -> Floats:
    return np.minimum(np.maximum(values, _LOWEST), _HIGHEST)
