"""A receiver that faces other ways than in the survey, on the simulated site."""

from dataclasses import replace

import numpy as np
import pytest

from edge.pipeline import Pipeline
from training.simulator.card import PACKETS_PER_S
from training.simulator.paths import heading_along, round_trip
from training.simulator.surveyor import SimulationPlan, build


@pytest.fixture(scope="module")
def building():
    site, card, _ = build(SimulationPlan((10, 10), format="intel5300"))
    return site, card, round_trip(site, np.random.default_rng(4))[:400]


def follow(model, xy, packets):
    """The mean error, the share of trusted fixes, and the share that are trusted yet outside their radius."""
    fixes = Pipeline(model).add([packets]).fixes
    truth = xy[[min(round(fix.time_s * PACKETS_PER_S), len(xy) - 1) for fix in fixes]]
    errors_m = np.linalg.norm(truth - [(fix.x_m, fix.y_m) for fix in fixes], axis=1)
    trusted = np.array([fix.quality != "unfamiliar" for fix in fixes])
    return errors_m.mean(), trusted.mean(), np.mean(trusted & (errors_m > [fix.radius_m for fix in fixes]))


def test_training_finds_the_senders_and_the_half_wavelength_between_antennas(model, building):
    site, _, _ = building
    assert model.tables["bearing_xyz"][:, :2] == pytest.approx(site.senders_xy, abs=0.6)
    assert model.tables["antennas"][:, :2] == pytest.approx(np.outer([0, 1, 2], [0, np.pi]), abs=0.25)


def test_a_cart_that_turns_is_followed_and_bearings_are_what_makes_it_accurate(model, building):
    _, card, xy = building
    packets = card.record(xy, heading_along(xy))
    error_m, trusted, misleading = follow(model, xy, packets)
    assert (error_m < 0.7, trusted > 0.9, misleading < 0.15) == (True, True, True)
    without = replace(
        model, tables={name: table for name, table in model.tables.items() if name != "antennas"}
    )
    error_without_m, trusted_without, _ = follow(without, xy, packets)
    assert error_m < error_without_m < 1.2
    assert trusted_without > 0.8


def test_a_cart_that_turns_after_its_card_has_new_phases_does_without_bearings(model, building):
    _, card, xy = building
    packets = card.record(xy, heading_along(xy))
    reset = replace(packets, csi=packets.csi * np.exp([[[2j]], [[-1j]], [[0.5j]]], dtype=np.complex64))
    error_m, trusted, _ = follow(model, xy, reset)
    assert (error_m < 1.2, trusted > 0.8) == (True, True)


def test_a_lone_window_at_another_heading_is_located_too(model, building):
    _, card, xy = building
    packets = [card.record(np.tile(place, (10, 1)), 2.0) for place in xy[::40]]
    fixes = [Pipeline(model, track=False).add([each], flush=True).fixes[0] for each in packets]
    assert np.linalg.norm(xy[::40] - [(fix.x_m, fix.y_m) for fix in fixes], axis=1).mean() < 0.9
