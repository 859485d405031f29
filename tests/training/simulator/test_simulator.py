import csiread
import numpy as np
import pytest

from firmware_bridge.devices.intel5300 import SUBCARRIERS_40_MHZ
from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import Layout
from training.simulator.card import Card
from training.simulator.intel5300_bytes import intel5300_bytes
from training.simulator.paths import round_trip
from training.simulator.site import Materials, SimulatedSite
from training.simulator.surveyor import SimulationPlan, simulate_survey
from wavefix import read_capture

TONES_HZ = np.arange(-58, 59) * 312_500.0


def test_free_space_follows_friis_and_the_geometry():
    site = SimulatedSite((20, 20), 1, np.random.default_rng(0), Materials(0, 0, 1, 0))
    channel = site.channels(0, site.senders_xy + np.array([3, 4]), 2, TONES_HZ)[0]
    distance_m = np.sqrt(25 + 1.5**2)
    assert 20 * np.log10(np.abs(channel)) == pytest.approx(-46.77 - 20 * np.log10(distance_m), abs=0.01)
    assert np.angle(channel[0, 1:] / channel[0, :-1]) == pytest.approx(
        -2 * np.pi * 312_500 * distance_m / 3e8, rel=1e-2
    )
    assert np.angle(channel[1] / channel[0]) == pytest.approx(-np.pi * 4 / distance_m, abs=1e-3)


def test_nearby_places_have_related_channels():
    rng = np.random.default_rng(0)
    site, xy = SimulatedSite((15, 10), 1, rng), rng.uniform(1, 6, (50, 2))
    here, near, far = (np.abs(site.channels(0, xy + step, 1, TONES_HZ)[:, 0]) for step in (0, 0.002, 3))
    assert np.median([np.corrcoef(*pair)[0, 1] for pair in zip(here, near, strict=True)]) > 0.9
    assert np.median([np.corrcoef(*pair)[0, 1] for pair in zip(here, far, strict=True)]) < 0.3


def test_csiread_and_our_decoder_read_back_the_intel_bytes(tmp_path):
    rng = np.random.default_rng(0)
    packets = Card(SimulatedSite((10, 10), 2, rng), Layout(3, 1, SUBCARRIERS_40_MHZ), rng).record(
        rng.uniform(0, 10, (20, 2))
    )
    (path := tmp_path / "log.dat").write_bytes(intel5300_bytes(packets, rng))
    reference = csiread.Intel(str(path), 3, 1, if_report=False)
    reference.read()
    assert np.abs(reference.csi).transpose(0, 2, 3, 1) == pytest.approx(30 * np.abs(packets.csi), abs=0.71)
    assert reference.get_total_rss() == pytest.approx(packets.rssi_dbm, abs=0.5)
    ours = read_capture(path)
    assert ours.csi == pytest.approx(30 * packets.csi, abs=0.71)
    assert ours.sender.tolist() == packets.sender.tolist()


def test_it_never_writes_over_anything(tmp_path):
    (tmp_path / "survey.csv").write_text("mine")
    with pytest.raises(WavefixError, match="already exists"):
        simulate_survey(tmp_path, SimulationPlan())


@pytest.mark.parametrize("size_m", [(15, 10), (4, 4), (5, 20)])
def test_a_round_trip_visits_every_room_by_the_doors_and_can_be_repeated(size_m):
    site = SimulatedSite(size_m, 1, rng := np.random.default_rng(0))
    xy = round_trip(site, rng)
    assert np.linalg.norm(xy - np.roll(xy, 1, axis=0), axis=1).max() < 0.101
    room, within = np.divmod(xy, site.room_m)
    assert len(np.unique(room, axis=0)) == site.rooms.prod()
    entered = (room != np.roll(room, 1, axis=0)).any(axis=1)
    assert (np.abs(within[entered] - site.room_m / 2).min(axis=1) < 0.5).all()


def test_a_half_turn_reverses_the_antennas_and_a_body_weakens_what_is_behind():
    site = SimulatedSite((5, 5), 1, np.random.default_rng(0), Materials(0, 0, 1, 0))
    place, tones = site.senders_xy + np.array([3, 1]), np.zeros(1)
    ahead, turned = (site.channels(0, place, 2, tones, heading=each)[0, :, 0] for each in (0, np.pi))
    assert turned[1] / turned[0] == pytest.approx(ahead[0] / ahead[1], abs=1e-4)
    away = np.arctan2(1, 3)
    back, front = (
        site.channels(0, place, 1, tones, heading=each, body_loss_db=10) for each in (away, away + np.pi)
    )
    assert 20 * np.log10(np.abs(front / back).item()) == pytest.approx(9, abs=0.5)  # the sender is also above
