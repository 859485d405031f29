"""Zones on a simulated site, through the whole pipeline."""

from itertools import pairwise

import numpy as np

from edge.pipeline import Pipeline
from training.simulator.card import PACKETS_PER_S
from training.simulator.paths import walk_along
from training.simulator.surveyor import SimulationPlan, build


def zones_along(model, xy):
    _, card, _ = build(SimulationPlan((10, 10), format="intel5300"))
    return [(fix.time_s, fix.zone) for fix in Pipeline(model).add([card.record(xy)]).fixes]


def swaying(place, seconds):
    """As in a hand: a few centimetres, to another spot each second."""
    spots = np.random.default_rng(1).uniform(-0.03, 0.03, (60, 2))
    return place + spots[np.random.default_rng(2).integers(60, size=seconds)].repeat(PACKETS_PER_S, axis=0)


def test_a_target_that_stands_on_an_edge_keeps_its_zone(model):
    zones = [zone for time_s, zone in zones_along(model, swaying((7.5, 5.0), 630)) if time_s > 30]
    assert sum(before != after for before, after in pairwise(zones)) == 0


def test_a_target_that_sets_off_after_standing_changes_zone_promptly(model):
    walk = walk_along(np.array([(7.5, 3.5), (7.5, 8)]))
    zones = zones_along(model, np.vstack([swaying((7.5, 3.5), 30), walk]))
    assert 31 < next(time_s for time_s, zone in zones if zone == "room-2-2") <= 31.5 + 1.5
