"""`train --network`, from a survey to the daemon."""

import numpy as np
import pytest
from rich.progress import Progress

from edge.loading import load_model
from edge.model.file import save_model
from firmware_bridge.errors import WavefixError
from tests.commands import eventually, json_lines, refusal, wavefix
from training.survey.survey import read_survey
from training.train import train_model

BINS = np.arange(-6, 6)
ECHOES = {0.0: 0.0, 4.0: 0.7}  # by x


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """Two desks, with and without an echo, on two days. Few subcarriers keep the LSTM quick."""
    folder, rng, rows = tmp_path_factory.mktemp("desks"), np.random.default_rng(0), ["file,x,y,session,split"]
    for day in range(2):
        for x, echo in ECHOES.items():
            channels = 1 + echo * np.exp(-2j * np.pi * np.outer([1, 2], BINS) / 12)
            csi = (channels + rng.normal(0, 0.02, (40, 1, 2, 12))).astype(np.complex64)
            np.savez(
                folder / f"{x}-{day}.npz",
                csi=csi,
                subcarriers=BINS,
                time_s=np.arange(40) / 20,
                sender=["ap"] * 40,
            )
            rows.append(f"{x}-{day}.npz,{x},0,{day},train")
    (folder / "survey.csv").write_text("\n".join(rows))
    return folder / "survey.csv"


def test_the_multi_task_lstm_trains_converts_and_runs_in_the_daemon(survey, tmp_path, broker):
    wavefix("train", survey, "-o", model := tmp_path / "model", "--network", "lstm", "--epochs", 1)
    manifest = load_model(model).manifest
    assert (manifest.network, manifest.frontend) == ("lstm", "blind")
    assert manifest.measured.int8_shift_m < 0.001
    fixes = json_lines(wavefix("locate", model, survey.with_name("0.0-1.npz"), "--no-track").stdout)
    assert np.median([fix["x"] for fix in fixes]) < 1
    heard = broker.subscribe()
    wavefix(
        "run",
        model,
        "--source",
        survey.with_name("4.0-1.npz"),
        "--broker",
        broker.url,
        "--name",
        "desk",
        "--speed",
        0,
    )
    eventually(lambda: "offline" in heard.texts("wavefix/node/desk/status"))
    assert np.median([fix["x"] for fix in heard.payloads("wavefix/target/desk/position")]) > 3


@pytest.mark.slow
def test_the_channel_lstm_gives_no_position_to_act_on(survey, tmp_path, monkeypatch):
    monkeypatch.setattr("training.cross_validation._STEPS_PER_EPOCH", 2)
    trained = train_model(
        read_survey(survey), Progress(disable=True), frontend="blind", network="lstm-channel", epochs=1
    )
    save_model(trained, model := tmp_path / "model")
    fixes = json_lines(wavefix("locate", model, survey.with_name("4.0-1.npz")).stdout)
    assert {(fix["quality"], fix["zone"]) for fix in fixes} == {("unfamiliar", None)}
    assert [fix["x"] for fix in fixes] == pytest.approx([2] * len(fixes), abs=0.5)
    monkeypatch.setattr("edge.paper.float_network.RUNTIME", "tflite-runtime")
    with pytest.raises(WavefixError, match="32-bit ARM"):
        load_model(model)


def test_an_lstm_takes_no_other_front_end(survey, tmp_path):
    assert "--frontend blind" in refusal(
        "train", survey, "-o", tmp_path / "model", "--network", "lstm", "--frontend", "csi"
    )
