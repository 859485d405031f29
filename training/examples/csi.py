"""Examples for the `csi` front end.

A survey is far too small to train a network on. Most examples are therefore drawn from a radio map that is fitted
to it. Real windows are used too, where spots were surveyed on several days, and along repeated routes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Flags, Floats, Indices
from edge.features.csi_moments import csi_moments
from edge.features.links import Link
from edge.inference.csi import CsiFrontEnd
from edge.inference.front_end import INPUT_LIMIT
from edge.inference.novelty import extra_noise
from training.examples.base import Examples
from training.grid import SurveyGrid, apart_by_floor, unsurveyed_places
from training.radio_map.antenna_array import fit_antenna_array
from training.radio_map.coverage import chance_of_hearing
from training.radio_map.link_fit import LinkFit, choose_moments
from training.radio_map.link_model import LinkModel
from training.survey.visits import Visits

_PLACES_PER_CELL = 4
_REAL_SHARE = 0.88  # of the examples, where every point was revisited
_ROUTE_SHARE = 0.35  # of the other examples, where every walk was repeated
_OFF_MAP_SHARE = 0.2  # of the synthetic examples
_EXAMPLES_TO_MEASURE = 8192
# Augmentation: the share of examples that get each fault.
_SILENT_SENDER = 0.2
_SILENT_FLOOR = 0.2  # as when its switch fails; otherwise the network would confidently answer the next floor
_LEVEL_OFFSET, _LEVEL_OFFSET_DB = 0.1, 4.0
_COVARIANCE_UNKNOWN = 0.12
_PHASE_ERROR, _PHASE_ERROR_RAD = 0.15, 0.3


@dataclass(frozen=True)
class RawExamples:
    """Unscaled examples: [example, feature], then [example, amplitude term], then [example, ...]."""

    features: Floats
    expected: Floats
    amplitudes: Floats
    noise: Floats
    packets: Floats  # [example, link], zero where not heard
    xy: Floats
    floor: Indices
    off_map: Flags


class CsiExamples:
    _front_end_type = CsiFrontEnd

    @staticmethod
    def choose_links(heard: Sequence[Link]) -> list[Link]:
        return sorted(heard, key=lambda link: link.sender)

    @staticmethod
    def kept_moments(link: Link) -> int:
        return csi_moments(link.layout).groups["amplitude"].start

    def __init__(self, visits: Visits, grid: SurveyGrid, rng: np.random.Generator) -> None:
        self._visits, self._rng = visits, rng
        places = grid.cells.repeat(_PLACES_PER_CELL, axis=0)
        places += grid.cell_m * rng.uniform(-0.5, 0.5, places.shape)
        outside, outside_floor = unsurveyed_places(grid, rng)
        self._places, self._surveyed = np.vstack([places, outside]), len(places)
        self._place_floor = np.concatenate([grid.cell_floor.repeat(_PLACES_PER_CELL), outside_floor])
        on_floor = KDTree(apart_by_floor(places, self._place_floor[: len(places)]))
        self._place_of_visit = on_floor.query(apart_by_floor(visits.xy, visits.floor))[1]
        chance = partial(chance_of_hearing, visits, self._places, self._place_floor, grid.spacing_m)
        self._chances = np.array([chance(), chance(in_one_window=True)], np.float32)  # [2, place, link]
        self._revisits = np.flatnonzero(visits.revisited)
        self._revisit_chance = (weight := visits.weight[self._revisits]) / weight.sum()
        self._sender_of_link = np.unique([link.sender for link in visits.links], return_inverse=True)[1]
        # In cross-validation, a link may have been heard on held-out visits only.
        known = [link for link, heard in enumerate(visits.of_link) if len(heard.visit)]
        loudest = [each.visit[each.mean[:, 0].argmax()] if len(each.visit) else 0 for each in visits.of_link]
        self._link_floor = visits.floor[loudest]
        fits = [LinkFit(visits, link, self._places, self._place_floor, grid.spacing_m) for link in known]
        self._models = {
            link: LinkModel(fit, shown, rng)
            for link, fit, shown in zip(known, fits, choose_moments(fits), strict=True)
        }
        models = self._models.items()
        # [visit, link]: the map stands in for a sender that came later, or that only one pass heard.
        self._is_mapped_on_routes = np.ones((len(visits), len(visits.links)), bool)
        self._is_mapped_on_routes[:, [link for link, model in models if model.routes]] = False
        if visits.not_there_yet is not None:
            self._is_mapped_on_routes |= visits.not_there_yet
        self._tables = {
            "link": np.concatenate([np.full(len(model.shown), link) for link, model in models]),
            "column": np.concatenate([model.columns[model.shown] for _, model in models]),
            "amplitude_link": np.concatenate([np.full(len(model.amplitude), link) for link, model in models]),
            "amplitude_column": np.concatenate([model.columns[model.amplitude] for _, model in models]),
        }
        self.front_end = self._front_end_type(visits.links, self._tables | self._measure_scales())

    def _measure_scales(self) -> dict[str, Floats]:
        raw = self._draw_raw(_EXAMPLES_TO_MEASURE, off_map_share=0)
        link, term_link = self._tables["link"], self._tables["amplitude_link"]
        heard, term_heard = self._shown(raw), raw.packets[:, term_link] > 0
        centre, scale = _mean_and_deviation(raw.features, heard)
        amplitude_centre, amplitude_scale = _mean_and_deviation(raw.amplitudes, term_heard)
        _, one_packet = _mean_and_deviation(raw.noise * np.sqrt(raw.packets[:, term_link]), term_heard)
        residual, short = (raw.features - raw.expected) / scale, extra_noise(raw.packets)
        unexplained = _mean_and_deviation(residual, heard & (short[:, link] == 0))[1] ** 2
        in_one_packet = _mean_and_deviation(residual, heard & (short[:, link] == 1))[1] ** 2
        # A moment that hardly depends on the place says little about whether the place is familiar.
        telling = (_mean_and_deviation(raw.expected, heard)[1] / scale) ** 2 + 1e-3
        weight = (
            telling / np.bincount(link, telling)[link] / np.maximum(unexplained, 0.01 + 0.1 * in_one_packet)
        )
        excess = np.bincount(link, weight * (in_one_packet - unexplained), len(self._visits.links))
        usual_scatter = np.zeros(len(self._visits.links), np.float32)
        usual_scatter[list(self._models)] = [model.usual_scatter for model in self._models.values()]
        tables = {
            "usual_scatter": usual_scatter,
            "single_packet_excess": np.maximum(excess, 0).astype(np.float32),
            "centre": centre,
            "scale": scale,
            "weight": weight.astype(np.float32),
            "amplitude_centre": amplitude_centre,
            "amplitude_scale": amplitude_scale,
            "amplitude_noise": one_packet,
        }
        return tables | self._tables_for_turning(weight * unexplained)

    def _tables_for_turning(self, share_of_distance: Floats) -> dict[str, Floats]:
        """What locates a receiver at another heading. share_of_distance: [feature], in its link's novelty."""
        links, link, column = self._visits.links, self._tables["link"], self._tables["column"]
        groups = [csi_moments(each.layout).groups["covariance"] for each in links]
        is_covariance = np.array(
            [groups[i].start <= c < groups[i].stop for i, c in zip(link, column, strict=True)]
        )
        if not is_covariance.any():
            return {}
        whole, rest = (
            np.bincount(link, share_of_distance * kept, len(links)) for kept in (True, ~is_covariance)
        )
        gain = np.sqrt(whole / np.maximum(rest, 1e-9)).astype(np.float32)
        return {"gain_without_covariance": gain} | fit_antenna_array(self._visits)

    def draw(self, count: int) -> Examples:
        raw, front_end = self._draw_raw(count, _OFF_MAP_SHARE), self.front_end
        tables, heard = front_end.tables, raw.packets > 0
        self._augment(raw)
        packets = raw.packets[:, tables["amplitude_link"]]
        return Examples(
            front_end.inputs(
                np.hstack([raw.features, raw.amplitudes]), heard, ~self._some(count, _COVARIANCE_UNKNOWN)
            ),
            raw.xy,
            raw.floor,
            raw.off_map,
            # The noise head predicts one packet's noise, and the edge divides that by the number of packets.
            {
                "expected": front_end.standardised(raw.expected).clip(-INPUT_LIMIT, INPUT_LIMIT),
                "noise": raw.noise * packets / tables["amplitude_noise"],
            },
            {
                "expected": (heard[:, tables["link"]] & ~raw.off_map[:, None]).astype(np.float32),
                "noise": (packets > 0) / np.maximum(packets, 1) ** 2,
            },
        )

    def _shown(self, raw: RawExamples) -> Flags:
        """[example, feature]"""
        return raw.packets[:, self._tables["link"]] > 0

    def _augment(self, raw: RawExamples) -> None:
        count, rng, phases = len(raw.xy), self._rng, self.front_end.phases
        offset_db = (self._some(count, _LEVEL_OFFSET) * rng.normal(0, _LEVEL_OFFSET_DB, count))[:, None]
        raw.features[:, self._tables["column"] == 0] += offset_db
        raw.amplitudes[:, self._tables["amplitude_column"] == 0] += offset_db
        turned = np.flatnonzero(self._some(count, _PHASE_ERROR))
        turns = np.exp(1j * rng.normal(0, _PHASE_ERROR_RAD, (len(turned), phases.antennas)))
        raw.features[turned] = phases.with_offsets(raw.features[turned], turns)

    def _some(self, count: int, share: float) -> Flags:
        return self._rng.random(count) < share

    def _draw_raw(self, count: int, off_map_share: float) -> RawExamples:
        rng, visits = self._rng, self._visits
        is_real = self._some(count, _REAL_SHARE * len(self._revisits) / len(visits))
        real = np.flatnonzero(is_real)
        visit = rng.choice(self._revisits, len(real), p=self._revisit_chance) if len(real) else real
        off_map = self._some(count, off_map_share) & ~is_real
        place = rng.integers(self._surveyed, size=count)
        place[off_map] = rng.integers(self._surveyed, len(self._places), size=off_map.sum())
        xy, floor = self._places[place], self._place_floor[place]
        xy[real], floor[real] = visits.xy[visit], visits.floor[visit]
        rows = {link: visits.rows(link, visit) for link in self._models}
        chance = self._chances[rng.integers(2, size=count), place]
        chance[real] = 0
        for link, (which, _) in rows.items():
            chance[real[which], link] = 1
        is_mapped = np.tile(~is_real[:, None], len(visits.links))  # [example, link]
        if visits.not_there_yet is not None:
            # A real window from before a sender came gets that sender from the map, as it would be heard now.
            place[real], is_mapped[real] = self._place_of_visit[visit], visits.not_there_yet[visit]
            chance[real] += is_mapped[real] * self._chances[0, place[real]]
        on_route, window = self._choose_route_windows(~is_real & ~off_map)
        if routes := visits.routes:
            xy[on_route], floor[on_route] = routes.xy[window], routes.floor[window]
            place[on_route] = self._place_of_visit[routes.visit[window]]
            is_mapped[on_route] = self._is_mapped_on_routes[routes.visit[window]]
            chance[on_route] = np.where(
                is_mapped[on_route], self._chances[0, place[on_route]], routes.moments.heard[window]
            )
        heard = self._heard(self._with_silent_floors(chance))

        features, expected = np.zeros((2, count, len(self._tables["link"])), np.float32)
        amplitudes, noise = np.zeros((2, count, len(self._tables["amplitude_link"])), np.float32)
        packets = np.zeros(heard.shape, np.float32)
        for link, model in self._models.items():
            which, row = rows[link]
            from_map = np.flatnonzero(heard[:, link] & is_mapped[:, link])
            from_visits = heard[real[which], link]
            own, own_terms = _span(self._tables["link"], link), _span(self._tables["amplitude_link"], link)
            parts = [
                (from_map, model.at_places(place[from_map])),
                (real[which][from_visits], model.on_visits(row[from_visits])),
            ]
            if (from_routes := heard[on_route, link] & ~is_mapped[on_route, link]).any():
                parts.append((on_route[from_routes], model.on_routes(window[from_routes])))
            for examples, drawn in parts:
                features[examples, own] = drawn.window[:, model.shown]
                expected[examples, own] = drawn.expected[:, model.shown]
                amplitudes[examples, own_terms] = drawn.window[:, model.amplitude]
                noise[examples, own_terms] = drawn.noise[:, model.amplitude]
                packets[examples, link] = drawn.packets
        return RawExamples(features, expected, amplitudes, noise, packets, xy, floor, off_map)

    def _choose_route_windows(self, is_free: Flags) -> tuple[Indices, Indices]:
        """Which of the free examples [example] become real windows of a repeated route, and those windows."""
        if not (routes := self._visits.routes):
            return np.empty(0, np.intp), np.empty(0, np.intp)
        examples = np.flatnonzero(
            is_free & self._some(len(is_free), _ROUTE_SHARE * self._visits.share_on_routes)
        )
        return examples, self._rng.integers(len(routes), size=len(examples))

    def _with_silent_floors(self, chance: Floats) -> Floats:
        """chance: [example, link]"""
        if len(floors := np.unique(self._link_floor)) == 1:
            return chance
        silent = self._link_floor == self._rng.choice(floors, (len(chance), 1))
        others_hear = (chance * ~silent).max(axis=1) > 0.5
        return chance * ~(silent & (self._some(len(chance), _SILENT_FLOOR) & others_hear)[:, None])

    def _heard(self, chance: Floats) -> Flags:
        """[example, link], with now and then a sender silent, but never all of them."""
        luck = chance / (self._rng.random(chance.shape, np.float32) + 1e-9)
        silenced = self._rng.choice(self._sender_of_link, (len(chance), 2))
        silenced[self._rng.random(silenced.shape) > [_SILENT_SENDER, _SILENT_SENDER / 3]] = -1
        heard = (
            (luck > 1) & (silenced[:, :1] != self._sender_of_link) & (silenced[:, 1:] != self._sender_of_link)
        )
        deaf = np.flatnonzero(~heard.any(axis=1))
        heard[deaf, luck[deaf].argmax(axis=1)] = True
        return heard


def _span(links: Indices, link: int) -> slice:
    return slice(*np.searchsorted(links, [link, link + 1]))


def _mean_and_deviation(values: Floats, heard: Flags) -> tuple[Floats, Floats]:
    count = np.maximum(heard.sum(axis=0), 1)
    mean = (values * heard).sum(axis=0, dtype=np.float64) / count
    deviation = np.sqrt(((values - mean) ** 2 * heard).sum(axis=0) / count)
    return mean.astype(np.float32), np.maximum(deviation, 1e-3).astype(np.float32)
