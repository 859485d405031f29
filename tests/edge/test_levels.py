"""A stored model of levels alone, which was trained on the site of `tests.levels`."""

from pathlib import Path

import numpy as np
import pytest

from edge.inference import belief
from edge.inference.levels import level_inputs
from edge.loading import load_model, load_model_for_boards
from edge.model.grid import Grid
from edge.pipeline import Pipeline
from firmware_bridge.packets import level_packets
from tests.commands import daemon, eventually
from tests.levels import SENDERS, scans_at, write_log

STORED = Path(__file__).parent / "model/format_4/levels.wavefix"
(SCAN,) = scans_at([(6, 6, 0)], np.random.default_rng(0))
STRONGEST_FIRST = np.argsort(-SCAN)


def fix_of(levels):
    heard = np.flatnonzero(~np.isnan(levels))
    packets = level_packets(np.zeros(len(heard)), np.array(SENDERS)[heard], levels[heard])
    (fix,) = Pipeline(load_model_for_boards(STORED), separate_scans=True).add([packets]).fixes
    return fix


def without(senders):
    return np.where(np.isin(np.arange(len(SCAN)), senders), np.nan, SCAN)


def test_the_inputs_of_format_4_keep_their_meaning():
    (inputs,) = level_inputs(np.array([[-55, np.nan, -80]]))["fingerprint"]
    powed = 4 * np.array([1, 0, 0.25]) / np.hypot(1, 0.25)
    assert inputs == pytest.approx([*powed, 12.5 / 12, 0, -12.5 / 12, 0.5, 0, 0.5, 1])


@pytest.mark.parametrize("offset_db", [-8, 0, 8])
def test_a_device_that_reads_higher_or_lower_gets_the_same_place(offset_db):
    fix = fix_of(SCAN + offset_db)
    assert (fix.x_m, fix.y_m, fix.floor, fix.quality) == (
        pytest.approx(6, abs=1.5),
        pytest.approx(6, abs=1.5),
        0,
        "good",
    )


def test_one_missing_sender_is_no_degradation_but_many_are():
    fix = fix_of(without(STRONGEST_FIRST[5]))
    assert (fix.quality, fix.missing) == ("good", (SENDERS[STRONGEST_FIRST[5]],))
    assert fix_of(without(STRONGEST_FIRST[3::2])).quality == "degraded"


def test_senders_that_have_changed_places_are_unfamiliar():
    rng = np.random.default_rng(0)
    assert np.mean([fix_of(rng.permutation(SCAN)).quality == "unfamiliar" for _ in range(20)]) >= 0.9


def test_a_receiver_publishes_levels_and_stats_of_only_what_it_hears(broker, tmp_path):
    gone = STRONGEST_FIRST[5]
    log = write_log(tmp_path / "log.csv", 0.25 * np.arange(400), np.tile(without(gone), (400, 1)))
    (config := tmp_path / "wavefix.toml").write_text("publish_channel = true\nstats_interval_s = 1")
    heard = broker.subscribe()
    with daemon(STORED, "--config", config, "--source", log, "--broker", broker.url, "--name", "cart"):
        stats = eventually(
            lambda: [each for each in heard.payloads("wavefix/node/cart/stats") if each["fixes"]]
        )
        channel = eventually(lambda: heard.payloads("wavefix/target/cart/channel"))[0]
    levels = {name: level for name, level in zip(SENDERS, without(gone), strict=True) if level < 0}
    assert {link["sender"]: link["amplitude_db"][0][0][0] for link in channel["links"]} == levels
    assert (set(stats[0]["packets_per_s"]), stats[0]["missing_senders"]) == (set(levels), [SENDERS[gone]])
    assert heard.payloads("wavefix/target/cart/position")[0]["model"] == load_model(STORED).id


def test_skipping_unlikely_cells_of_a_large_grid_moves_no_estimate(monkeypatch):
    cells = np.indices((100, 80)).reshape(2, -1).T + np.array([-7600.0, 4.8e6])
    grid = Grid(cells, np.zeros(len(cells), int), 1.0)
    peaks = [-np.square(cells - cells[index]).sum(axis=1) / 18 for index in (810, 5000)]
    logits = np.append(np.logaddexp(peaks[0], peaks[1] - 2), 0)[None]
    (quick,) = belief.estimates_from(belief.belief_from(logits, grid), np.zeros(1), grid)
    monkeypatch.setattr(belief, "_MOST_CELLS_TO_USE_ALL", len(cells))
    (whole,) = belief.estimates_from(belief.belief_from(logits, grid), np.zeros(1), grid)
    assert quick[:2] == pytest.approx(whole[:2], abs=0.01)
    assert quick.spread_m == pytest.approx(whole.spread_m, rel=0.05)
