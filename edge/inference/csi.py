"""The default front end: it chooses and scales a card's moments, as training found best for the site."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from edge.arrays import Flags, Floats, Indices, constant
from edge.features.csi_moments import CsiMoments, csi_moments
from edge.features.links import Link
from edge.features.moments import Moments
from edge.inference.antenna_phases import AntennaPhases
from edge.inference.front_end import Features, Prediction, Tensors, clipped
from edge.inference.novelty import NoveltyScore
from edge.model.file import Tables
from firmware_bridge.packets import Layout

_TINY = constant(1e-30)


class CsiFrontEnd:
    """A window's values are the features, which the encoder reads, and then the terms that the channel head cleans.

    The tables `link` and `column` [feature] say which moment each feature is, and `centre` and `scale` standardise
    it. Those that begin with `amplitude_` do the same for the terms.
    """

    name: ClassVar[str] = "csi"

    @staticmethod
    def moments_for(layout: Layout) -> CsiMoments:
        return csi_moments(layout)

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        self.links, self.tables = tuple(links), tables
        self.link, self.column, self._centre, self._scale = (
            np.concatenate([tables[name], tables[f"amplitude_{name}"]])
            for name in ("link", "column", "centre", "scale")
        )
        # On a 32-bit board, `take` refuses the 64-bit indices that the file holds.
        self.link, self.column = self.link.astype(np.intp), self.column.astype(np.intp)
        # As rows, they have the shape of one window, and need no broadcasting.
        self._centre, self._scale = self._centre[None], self._scale[None]
        self.feature_count = len(tables["link"])
        self.phases = AntennaPhases(links, tables)
        # A model may scale up the other residuals, so that the score means the same without the covariance.
        self._gain_without_covariance = tables.get("gain_without_covariance", np.ones(len(links)))[
            tables["link"]
        ]
        self._gain_without_covariance[self.phases.features] = 0
        self._novelty = NoveltyScore(tables, len(links))

    def moments_in_use(self, layout: Layout) -> CsiMoments:
        features = zip(self.tables["link"].tolist(), self.tables["column"].tolist(), strict=True)
        columns = {column for link, column in features if self.links[link].layout == layout}
        groups = csi_moments(layout).groups.items()
        unused = [name for name, group in groups if columns.isdisjoint(range(group.start, group.stop))]
        return csi_moments(layout, frozenset(unused))

    def answerable(self, moments: Moments) -> Flags:
        return np.array([any(counts) for counts in moments.count.tolist()], bool)

    def values(self, moments: Moments, column: Indices) -> Floats:
        """[window, value]: the mean of each link's moment in `column` [value]; zero if it was not heard."""
        windows, _, width = moments.sums.shape
        sums = moments.sums.reshape(windows, -1).take(self.link * width + column, axis=1)
        return sums / np.maximum(moments.count, _TINY).take(self.link, axis=1)

    def features(self, moments: Moments) -> Features:
        return self.features_of(self.values(moments, self.column), moments)

    def features_of(self, values: Floats, moments: Moments, *, has_covariance: bool = True) -> Features:
        inputs = self.inputs(values, moments.heard, has_covariance)
        return Features(moments, values, inputs, has_covariance)

    def inputs(self, values: Floats, heard: Flags, has_covariance: Flags | bool) -> Tensors:
        """The network's inputs, from values [window, value], heard [window, link] and has_covariance [window].

        The fingerprint is the features, a flag for each link that was heard, and a flag for the covariance.
        """
        flags = np.empty((len(heard), len(self.links) + 1), np.float32)
        flags[:, :-1], flags[:, -1] = heard, has_covariance
        shown = clipped((values - self._centre) / self._scale) * flags.take(self.link, axis=1)
        if has_covariance is not True:
            shown[:, self.phases.features] *= flags[:, -1:]
        fingerprint = np.concatenate([shown[:, : self.feature_count], flags], axis=1)
        return {"fingerprint": fingerprint, "channel": shown[:, self.feature_count :]}

    def standardised(self, values: Floats) -> Floats:
        """[window, feature] in standard deviations, not clipped."""
        return (values[:, : self.feature_count] - self.tables["centre"]) / self.tables["scale"]

    def prediction(self, features: Features, outputs: Tensors) -> Prediction:
        residual = self.standardised(features.values) - outputs["expected"]
        if not features.has_covariance:
            residual *= self._gain_without_covariance
        novelty = self._novelty(residual, self._packets_to_judge(features))
        return Prediction(outputs["position"], outputs["expected"], novelty)

    def _packets_to_judge(self, features: Features) -> Floats:
        """[window, link]; zero for a link that has no part in the novelty score."""
        return features.moments.count
