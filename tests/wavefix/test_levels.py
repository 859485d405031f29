"""`train` and `evaluate` on a simulated fingerprint table."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from edge.loading import load_model
from firmware_bridge.fingerprint_table import read_fingerprint_table
from tests.commands import refusal, wavefix
from tests.levels import SENDERS, write_table

pytestmark = pytest.mark.slow
EPOCHS = 4


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("levels") / "scans.csv")


@pytest.fixture(scope="module")
def trained(table):
    wavefix("train", table, "-o", table.with_name("site.wavefix"), "--epochs", EPOCHS)
    return table.with_name("site.wavefix")


@pytest.fixture(scope="module")
def result(trained, table):
    return json.loads(
        wavefix("evaluate", trained, table, "--json", "--report", table.with_name("r.html")).stdout
    )


def test_another_phone_is_located_between_the_points_and_trusted(trained, result):
    manifest = load_model(trained).manifest
    assert (manifest.frontend, manifest.format_version, manifest.is_for_tags) == ("levels", 4, False)
    assert (result["fixes"], result["floor_right"]) == (40, 1)
    assert result["mean_m"] < 1.5  # points are 4 m apart
    assert result["radius_holds"] > 0.85
    assert result["quality"]["good"] > 0.9


def test_the_sorensen_baseline_agrees_with_scipy(table, result):
    scans = read_fingerprint_table(table)
    test = scans.is_test
    powed = np.nan_to_num((scans.rssi_dbm - np.nanmin(scans.rssi_dbm[~test]) + 1).clip(0) ** np.e)
    distance = cdist(powed[test], powed[~test], "braycurtis")
    weight = (distance <= np.sort(distance)[:, [4]]) / distance
    errors_m = np.linalg.norm(weight @ scans.xy[~test] / weight.sum(axis=1)[:, None] - scans.xy[test], axis=1)
    assert result["baselines"]["knn_sorensen"]["mean_m"] == pytest.approx(errors_m.mean(), rel=1e-3)


def test_the_report_names_the_senders(table, result):
    page = table.with_name("r.html").read_text()
    assert all(name in page for name in [*SENDERS, "ørensen"])


def test_a_test_scan_that_hears_nothing_is_named_and_counted(trained, table, tmp_path):
    (longer := tmp_path / "scans.csv").write_text(table.read_text() + "1,1,0,test\n")
    done = wavefix("evaluate", trained, longer, "--json")
    assert json.loads(done.stdout)["captures_without_fix"] == 1
    assert "line 162: the scan hears none" in done.stderr


def test_the_same_seed_gives_the_same_file(trained, table):
    wavefix("train", table, "-o", again := table.with_name("again.wavefix"), "--epochs", EPOCHS)
    assert again.read_bytes() == trained.read_bytes()


def test_the_front_end_is_refused_for_csi(site, tmp_path):
    assert "holds CSI" in refusal("train", site / "survey.csv", "-o", tmp_path / "m", "--frontend", "levels")
