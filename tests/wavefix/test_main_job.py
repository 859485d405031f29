"""simulate, train, evaluate and locate, through the command line."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from firmware_bridge.devices.intel5300 import SUBCARRIERS_20_MHZ
from tests.commands import json_lines, refusal, wavefix
from tests.signals import save
from wavefix import read_capture


def evaluation(model, survey):
    return json.loads(wavefix("evaluate", model, survey, "--json").stdout)


def test_the_model_beats_its_baselines_still_and_moving(model_file, site):
    result = evaluation(model_file, site / "survey.csv")
    assert result["mean_m"] < 0.6 * min(baseline["mean_m"] for baseline in result["baselines"].values())
    assert result["moving"]["mean_m"] < 0.6
    assert result["moving"]["zone_changes"] == result["moving"]["true_zone_changes"] == 3
    assert result["channel"]["head_error"] < result["channel"]["input_error"]
    assert result["warning"] is None
    assert "nearest neighbours" in wavefix("evaluate", model_file, site / "survey.csv").stdout


@pytest.mark.slow
def test_the_same_seed_gives_the_same_file_and_test_rows_play_no_part(tmp_path):
    wavefix("simulate", "-o", tmp_path / "site", "--width", 5, "--depth", 4, "--senders", 2)
    survey = tmp_path / "site/survey.csv"
    wavefix("train", survey, "-o", tmp_path / "first", "--epochs", 1)
    for capture in (tmp_path / "site/test").iterdir():
        capture.write_bytes(b"never opened")
    wavefix("train", survey, "-o", tmp_path / "second", "--epochs", 1)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_one_walk_is_a_survey(site, tmp_path):
    from training.simulator.card import Card
    from training.simulator.site import SimulatedSite

    rng = np.random.default_rng(1)
    card = Card(SimulatedSite((10, 10), 4, rng), read_capture(site / "walk.dat").layout, rng)
    corners = np.array(
        [(x, y) for lane, y in enumerate(np.arange(0.5, 10, 1.5)) for x in (0.5, 9.5)[:: (-1) ** lane]]
    )
    reached_s = np.cumsum([0, *np.linalg.norm(np.diff(corners, axis=0), axis=1)])
    time_s = np.arange(0, reached_s[-1], 0.1)
    save(
        tmp_path / "walk.npz",
        card.record(np.column_stack([np.interp(time_s, reached_s, axis) for axis in corners.T])),
    )
    np.savetxt(
        tmp_path / "path.csv",
        np.column_stack([reached_s, corners]),
        delimiter=",",
        header="time_s,x,y",
        comments="",
    )
    rows = ["file,x,y,split,path", "walk.npz,,,train,path.csv"]
    for index, (x, y) in enumerate(rng.uniform(0.5, 9.5, (30, 2))):
        rows.append(
            f"{save(tmp_path / f'{index}.npz', card.record(np.tile([x, y], (10, 1)))).name},{x},{y},test,"
        )
    (tmp_path / "survey.csv").write_text("\n".join(rows))
    wavefix("train", tmp_path / "survey.csv", "-o", tmp_path / "model", "--epochs", 5)
    result = evaluation(tmp_path / "model", tmp_path / "survey.csv")
    assert result["mean_m"] < 0.8
    assert result["radius_holds"] > 0.7


def test_a_survey_with_shuffled_coordinates_is_called_little_better_than_guessing(site, tmp_path):
    header, *rows = (line.split(",") for line in (site / "survey.csv").read_text().splitlines()[:41])
    files = np.random.default_rng(0).permutation([str(site / row[0]) for row in rows])
    lines = [",".join([file, *row[1:3]]) for file, row in zip(files, rows, strict=True)]
    (survey := tmp_path / "survey.csv").write_text("\n".join([",".join(header[:3]), *lines]))
    assert (
        "little better than guessing"
        in wavefix("train", survey, "-o", tmp_path / "model", "--epochs", 2).stderr
    )
    assert "What would help" in wavefix("evaluate", tmp_path / "model", survey).stderr


MISFITS = {
    "no known sender": lambda packets: replace(packets, sender=np.full(len(packets), "stranger")),
    "2 rx x 1 tx": lambda packets: replace(packets, csi=packets.csi[:, :2]),
    "17.5 MHz": lambda packets: replace(
        packets, layout=replace(packets.layout, subcarriers=SUBCARRIERS_20_MHZ)
    ),
    "without RSSI": lambda packets: replace(packets, rssi_dbm=packets.rssi_dbm * np.nan),
}


@pytest.mark.parametrize("cause", MISFITS)
def test_a_capture_that_does_not_fit_gets_the_cause_and_no_position(
    model_file, site, tmp_path, broker, cause
):
    packets = MISFITS[cause](read_capture(site / "walk.dat"))
    capture = save(
        tmp_path / "other.npz", replace(packets, layout=replace(packets.layout, rx=packets.csi.shape[1]))
    )
    assert cause in refusal("locate", model_file, capture)
    assert cause in refusal("run", model_file, "--source", capture, "--broker", broker.url)


def test_other_mistakes_get_one_message(model_file, site, tmp_path):
    assert "gone.dat: cannot be read" in refusal("locate", model_file, tmp_path / "gone.dat")
    assert "gone.csv: cannot be read" in refusal("train", tmp_path / "gone.csv", "-o", tmp_path / "model")
    assert "one of the inputs" in refusal("train", site / "survey.csv", "-o", site / "walk.dat")
    assert "cannot be written" in refusal("train", site / "survey.csv", "-o", tmp_path / "gone/model")
    (tmp_path / "cut").write_bytes(model_file.read_bytes()[:5000])
    assert "damaged" in refusal("locate", tmp_path / "cut", site / "walk.dat")
    shutil.copy(site / "walk.dat", tmp_path)
    (tmp_path / "bad.csv").write_text("file,x,y\nwalk.dat,1,two\n")
    assert "line 2: y is 'two'" in refusal("train", tmp_path / "bad.csv", "-o", tmp_path / "model")
    (tmp_path / "one.csv").write_text("file,x,y\nwalk.dat,1,2\n")
    assert "too few" in refusal("train", tmp_path / "one.csv", "-o", tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_one_bad_file_does_not_cost_the_others_their_positions(model_file, site, tmp_path):
    done = wavefix(
        "locate", model_file, tmp_path / "gone.dat", site / "test/0000.dat", "--no-track", check=False
    )
    assert done.returncode == 1
    assert {line["file"] for line in json_lines(done.stdout)} == {str(site / "test/0000.dat")}
