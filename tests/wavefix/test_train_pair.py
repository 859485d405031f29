"""`train --frontend pair`, from a survey to positions."""

import numpy as np
import pytest

from edge.loading import load_model
from tests.commands import json_lines, wavefix

BINS, PACKETS = np.arange(-32, 32), 120
ECHO_TAPS = {0: (11, 20), 3: (15, 12), 6: (20, 16)}  # by x, of each sender


def record(path, echo_taps, rng):
    """Every path fades anew in each packet, so only an echo 20 dB down tells the place."""
    taps = np.array([(0, 1.5, echo) for echo in echo_taps] * (PACKETS // 2)) + rng.uniform(
        -3, 3, (PACKETS, 1)
    )
    gains = np.array([1, 0.6, 0.1]) * np.exp(2j * np.pi * rng.random(taps.shape))
    csi = (gains[:, None] @ np.exp(-2j * np.pi * taps[..., None] * BINS / len(BINS)))[:, None]
    senders = ["a", "b"] * (PACKETS // 2)
    np.savez(
        path, csi=csi.astype(np.complex64), subcarriers=BINS, time_s=np.arange(PACKETS) / 20, sender=senders
    )
    return path


@pytest.mark.slow
def test_places_are_told_apart_by_weak_echoes_and_in_either_order(tmp_path):
    rng, rows = np.random.default_rng(0), ["file,x,y,session,split"]
    for day in range(2):
        for x, echoes in ECHO_TAPS.items():
            rows.append(f"{record(tmp_path / f'{x}-{day}.npz', echoes, rng).name},{x},0,{day},train")
    (survey := tmp_path / "survey.csv").write_text("\n".join(rows))
    wavefix("train", survey, "-o", model := tmp_path / "model", "--frontend", "pair", "--epochs", 2)
    assert load_model(model).manifest.format_version == 3
    later = [record(tmp_path / f"{x}.npz", echoes[::-1], rng) for x, echoes in ECHO_TAPS.items()]
    fixes = json_lines(wavefix("locate", model, *later, "--no-track").stdout)
    found = [np.median([fix["x"] for fix in fixes if fix["file"] == str(file)]) for file in later]
    assert found == pytest.approx(list(ECHO_TAPS), abs=0.7)
