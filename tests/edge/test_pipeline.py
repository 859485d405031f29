"""One model on a simulated site, under the mishaps of real use."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edge.loading import load_model
from edge.locating import NoFitError, locate_capture
from edge.pipeline import Pipeline
from training.simulator.card import sender_address
from training.survey.survey import Walk, read_survey
from wavefix import read_capture


@pytest.fixture(scope="module")
def points(site):
    still = [each for each in read_survey(site / "survey.csv").test if not isinstance(each.place, Walk)]
    return [(read_capture(each.file), each.place) for each in still]


def outcome(model, points, mishap=lambda packets: packets):
    """Errors in metres, and the fixes."""
    located = [
        (fix, xy)
        for packets, xy in points
        for fix in Pipeline(model, track=False).add([mishap(packets)]).fixes
    ]
    return np.array([np.hypot(fix.x_m - x, fix.y_m - y) for fix, (x, y) in located]), [
        fix for fix, _ in located
    ]


def share(fixes, quality):
    return np.mean([fix.quality == quality for fix in fixes])


def test_new_points_are_good_and_within_their_radius(model, points):
    errors_m, fixes = outcome(model, points)
    assert errors_m.mean() < 0.6
    assert share(fixes, "good") > 0.85
    assert np.mean(errors_m <= [fix.radius_m for fix in fixes]) > 0.8


def test_a_silent_sender_degrades_the_fix_and_is_named(model, points):
    errors_m, fixes = outcome(model, points, lambda packets: packets[packets.sender != sender_address(2)])
    assert errors_m.mean() < 1
    assert share(fixes, "good") == 0
    assert {fix.missing for fix in fixes} == {(sender_address(2),)}


@pytest.mark.parametrize(
    "mishap",
    [
        lambda packets: replace(packets, rssi_dbm=packets.rssi_dbm - 4),
        lambda packets: replace(
            packets, csi=packets.csi * np.exp([[[2j]], [[-1j]], [[0.5j]]], dtype=np.complex64)
        ),
        lambda packets: replace(packets, csi=packets.csi[:, ::-1]),
    ],
    ids=["levels 4 dB off", "new antenna phases", "turned round"],
)
def test_it_copes_with(model, points, mishap):
    assert outcome(model, points, mishap)[0].mean() < 1


def test_a_track_keeps_its_antenna_phases_and_so_runs_the_network_less_often(model, site):
    walk = read_capture(site / "walk.dat")
    reset = replace(walk, csi=walk.csi * np.exp([[[2j]], [[-1j]], [[0.5j]]], dtype=np.complex64))
    runs = []

    def counted(stage, function):
        return (lambda inputs: runs.append(inputs) or function(inputs)) if stage == "network" else function

    before, after = Pipeline(model).add([walk]).fixes, Pipeline(model, timed=counted).add([reset]).fixes
    assert np.mean([np.hypot(a.x_m - b.x_m, a.y_m - b.y_m) for a, b in zip(before, after, strict=True)]) < 0.4
    assert len(runs) < 6 * len(after)  # what a search in every window would take


def test_senders_in_other_places_are_unfamiliar_and_give_no_zone(model, points):
    def renamed(packets):
        moved = {sender_address(index): sender_address((index + 1) % 4) for index in range(4)}
        return replace(packets, sender=np.array([moved[sender] for sender in packets.sender]))

    _, fixes = outcome(model, points, renamed)
    assert share(fixes, "unfamiliar") > 0.85
    assert {fix.zone for fix in fixes if fix.quality == "unfamiliar"} == {None}


def test_a_change_of_channel_is_named_as_the_cause_also_with_a_model_for_tags():
    stored = Path(__file__).parent / "model/format_2"
    model, packets = load_model(stored / "tags.wavefix"), read_capture(stored / "boards.npz")
    links = [replace(link, carriers_hz=(5.2e9,)) for link in model.manifest.links]
    model = replace(model, manifest=model.manifest.model_copy(update={"links": links}))
    with pytest.raises(NoFitError, match=r"at 2437 MHz.* expects .* at 5200 MHz"):
        list(locate_capture(model, Path("moved"), Played([replace(packets, carrier_hz=2.437e9)])))


class Played:
    separate_scans = False

    def __init__(self, batch):
        self.batch, self.skipped = batch, Counter()

    def __iter__(self):
        yield self.batch


def test_map_coordinates_lose_no_precision(model, points):
    offset = np.array([512_000.0, 5_403_000.0])
    far = replace(model, cells=model.cells + offset)
    shifted = [(packets, xy + offset) for packets, xy in points]
    assert outcome(far, shifted)[0] == pytest.approx(outcome(model, points)[0], abs=1e-3)


def test_packets_from_before_a_loss_have_no_part_in_the_next_fix(model, points):
    (before, _), (after, _) = points[0], points[-1]
    pipeline = Pipeline(model, track=False)
    assert pipeline.add([before[:20]]).fixes == []
    pipeline.restart()
    assert pipeline.add([after]).fixes == Pipeline(model, track=False).add([after]).fixes


def test_a_long_interval_is_no_loss(model, points):
    packets, _ = points[0]
    slow = replace(packets, time_s=np.linspace(0, 100, len(packets)))
    assert [fix.after_loss for fix in Pipeline(model, interval_s=15).add([slow]).fixes] == [False] * 6
