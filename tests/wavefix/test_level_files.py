"""Level logs and fingerprint tables through the commands, with a model of a small simulated hall."""

import json
from pathlib import Path

import numpy as np
import pytest

from edge.features.csi_moments import csi_moments
from edge.features.links import Link
from edge.features.preprocessor import Preprocessor
from edge.features.windows import ScanWindower
from edge.loading import load_model
from edge.locating import NoFitError, locate_capture
from firmware_bridge.packets import LEVEL_ONLY, level_packets
from tests.commands import eventually, json_lines, wavefix
from wavefix.api import read_capture

pytestmark = pytest.mark.slow

SENDERS = {"sw": (-1, -1), "se": (10, -1), "nw": (-1, 10), "ne": (10, 10)}
PLACES = [(0, 0), (9, 9), (0, 9), (9, 0)] * 3  # too far apart for any track


def levels_at(place, rng):
    distances_m = np.linalg.norm(np.subtract(list(SENDERS.values()), place), axis=1)
    return (-40 - 30 * np.log10(distances_m) + rng.normal(0, 1, len(SENDERS))).round(1)


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("hall"), np.random.default_rng(0)
    survey = ["file,x,y,split"]
    for x, y in 3 * np.array(list(np.ndindex(4, 4))):
        rows = [
            f"{scan},{name},{level}"
            for scan in range(40)
            for name, level in zip(SENDERS, levels_at((x, y), rng), strict=True)
        ]
        (folder / f"{x}-{y}.csv").write_text("\n".join(["time_s,sender,rssi_dbm", *rows]))
        survey.append(f"{x}-{y}.csv,{x},{y},train")
    (folder / "survey.csv").write_text("\n".join(survey))
    scans = [",".join(map(str, levels_at(place, rng))) for place in PLACES]
    (folder / "scans.csv").write_text("\n".join([",".join(SENDERS), *scans]))
    wavefix("train", folder / "survey.csv", "-o", folder / "model", "--epochs", 10)
    return folder


def test_each_scan_is_one_untracked_fix_under_its_number(hall):
    fixes = json_lines(wavefix("locate", hall / "model", hall / "scans.csv").stdout)
    assert [fix["time_s"] for fix in fixes] == list(range(len(PLACES)))
    errors_m = np.linalg.norm(np.subtract([(fix["x"], fix["y"]) for fix in fixes], PLACES), axis=1)
    assert errors_m.max() < 4
    model = load_model(hall / "model")
    tracked, untracked = (
        list(locate_capture(model, hall / "scans.csv", track=track)) for track in (True, False)
    )
    assert tracked == untracked


def test_a_log_keeps_tracked_and_independent_windows(hall):
    model = load_model(hall / "model")
    assert len(list(locate_capture(model, hall / "3-3.csv"))) == 40
    assert len(list(locate_capture(model, hall / "3-3.csv", track=False))) == 4


def test_the_daemon_publishes_what_locate_gives(hall, broker):
    expected = list(locate_capture(load_model(hall / "model"), hall / "scans.csv"))
    heard, topic = broker.subscribe(), "wavefix/target/cart/position"
    options = "--source", hall / "scans.csv", "--broker", broker.url, "--name", "cart", "--speed", 0
    wavefix("run", hall / "model", *options)
    published = eventually(lambda: len(heard.texts(topic)) >= len(PLACES) and heard.payloads(topic))
    np.testing.assert_allclose(
        [(fix["x"], fix["y"]) for fix in published], [(fix.x_m, fix.y_m) for fix in expected], atol=0.02
    )


def test_doctor_and_profile_take_a_table(hall, broker):
    last = list(locate_capture(load_model(hall / "model"), hall / "scans.csv"))[-1]
    source = "--source", hall / "scans.csv"
    assert f"x {last.x_m:.1f}, y {last.y_m:.1f}, within {last.radius_m:.1f} m" in (
        wavefix(
            "doctor", "--model", hall / "model", *source, "--json", "--broker", broker.url, check=False
        ).stdout
    )
    profile = json.loads(wavefix("profile", hall / "model", *source, "--seconds", 0.1, "--json").stdout)
    assert profile["packets_per_fix"] == len(SENDERS)


def test_an_exported_table_is_still_separate_scans(hall, tmp_path):
    rows = (hall / "scans.csv").read_text().splitlines()
    (tmp_path / "long.csv").write_text("\n".join(rows[:1] + rows[1:] * 400))  # longer than a batch
    outputs = "--export", tmp_path / "long.npz", "--plot", tmp_path / "long.png"
    described = json.loads(wavefix("inspect", tmp_path / "long.csv", "--json", *outputs).stdout)
    assert (described["format"], described["scans"]) == ("fingerprint-table", 4800)
    assert (tmp_path / "long.png").read_bytes().startswith(b"\x89PNG")
    assert (
        read_capture(tmp_path / "long.npz").rssi_dbm.tolist()
        == read_capture(tmp_path / "long.csv").rssi_dbm.tolist()
    )
    fixes = locate_capture(load_model(hall / "model"), tmp_path / "long.npz")
    assert [fix.time_s for fix in fixes] == list(range(4800))


def test_a_model_of_the_other_kind_is_explained(hall, model, site):
    with pytest.raises(NoFitError, match="levels alone, but the model was trained on CSI"):
        list(locate_capture(model, hall / "scans.csv"))
    with pytest.raises(NoFitError, match="carry CSI, but the model was trained on levels alone"):
        list(locate_capture(load_model(hall / "model"), next(Path(site).rglob("*.dat"))))


def test_scans_of_a_thousand_senders_are_summed_link_by_link():
    names, rng = [f"ap{index}" for index in range(1000)], np.random.default_rng(0)
    preprocessor = Preprocessor([Link(name, LEVEL_ONLY, True) for name in names], csi_moments)
    time_s, link = np.repeat([0, 1, 2], 500), rng.integers(1000, size=1500)
    packets = level_packets(time_s, np.array(names)[link], rng.uniform(-90, -30, 1500))
    (windows,) = ScanWindower(preprocessor).windows_of([[packets]])
    count, sums = np.zeros((3, 1000)), np.zeros((3, 1000, preprocessor.width))
    for *slot, moments in zip(
        time_s, link, csi_moments(LEVEL_ONLY)(packets.csi, packets.rssi_dbm), strict=True
    ):
        count[*slot] += 1
        sums[*slot] += moments
    np.testing.assert_array_equal(windows.moments.count, count)
    np.testing.assert_allclose(windows.moments.sums, sums, rtol=1e-5)
