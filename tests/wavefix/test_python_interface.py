import subprocess
import sys
from pathlib import Path

import csiread
import numpy as np
import pytest

import wavefix
from tests import commands
from tests.signals import HT40

EXAMPLE = Path(__file__).parents[2] / "docs/examples/from_python.py"


def test_the_example_prints_the_fixes_of_the_command(model_file, site):
    printed = subprocess.check_output([sys.executable, EXAMPLE, model_file, site / "walk.dat"], text=True)
    located = commands.json_lines(commands.wavefix("locate", model_file, site / "walk.dat").stdout)
    places = [
        line.split(": ")[1].split(" within")[0].split(", ")
        for line in printed.splitlines()
        if "within" in line
    ]
    assert np.array(places, float) == pytest.approx(
        np.array([(each["x"], each["y"]) for each in located]), abs=0.01
    )
    assert printed.count("dBm") == 4


def test_a_capture_has_the_packets_that_csiread_finds(site):
    theirs = csiread.Intel(str(site / "walk.dat"), 3, 1, if_report=False)
    theirs.read()
    assert np.abs(wavefix.read_capture(str(site / "walk.dat")).csi[:, :, 0]) == pytest.approx(
        np.abs(theirs.csi[..., 0]).swapaxes(1, 2)
    )


def test_the_moments_give_back_the_amplitude_response(tmp_path):
    gain_db = np.linspace(-3, 3, len(HT40)) + np.random.default_rng(0).normal(0, 0.1, (5, 1, 1, len(HT40)))
    arrays = {"subcarriers": HT40, "time_s": np.arange(5.0), "sender": ["ap"] * 5}
    np.savez(tmp_path / "ramp.npz", csi=10 ** (gain_db / 20), **arrays)
    moments = wavefix.moments(wavefix.read_capture(tmp_path / "ramp.npz"))
    assert moments["level"] + moments["amplitude"] == pytest.approx(gain_db[:, 0, 0], abs=0.02)
    assert moments["covariance"].shape == (5, 0)


def test_other_layouts_are_mentioned_and_can_be_read(shared, caplog):
    capture = next(
        path
        for path in sorted(shared.glob("captures/intel5300/*.dat"))
        if len(wavefix.read_layouts(path)) > 1
    )
    most, *others = wavefix.read_layouts(capture)
    assert len(wavefix.read_capture(capture)) == len(most)
    assert f"left out {sum(map(len, others))} packets" in caplog.text


def test_a_bad_file_raises_the_commands_message(tmp_path):
    with pytest.raises(wavefix.WavefixError, match="cannot be read"):
        wavefix.load_model(tmp_path / "absent")
