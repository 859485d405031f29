"""A tiny study, through the same code as the published one."""

import json
from dataclasses import replace
from importlib.metadata import version

import pytest
from matplotlib.image import imread

from firmware_bridge.errors import WavefixError
from tests.commands import refusal
from training.paper.study import plan, product
from training.paper.study.plan import Plan
from wavefix.commands.study import study

TINY = Plan(
    train_blocks=144,
    validation_blocks=64,
    test_blocks=18,
    sweep_blocks=2,
    snrs_db=(25, 35),
    other_taps=(10,),
    timed_blocks=1,
    wavefix_epochs=1,
    epochs=1,
)


@pytest.mark.slow
def test_a_tiny_study_writes_its_tables_and_figures_and_goes_on_after_an_interruption(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(plan, "QUICK", TINY)
    separate, calls = product.separate, []

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return separate(*arguments)

    monkeypatch.setattr(product, "separate", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        study(tmp_path, quick=True)
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.npz")}
    study(tmp_path, quick=True)
    assert {"lstm", "wavefix", "trained-25dB-18"} < {
        path.stem.removesuffix(f"-{version('wavefix')}") for path in finished
    }
    assert finished == {path: path.stat().st_mtime_ns for path in finished}

    results = json.loads((tmp_path / "results.json").read_text())
    (simulated,), (longer,) = results["scenarios"], results["longer_channels"]
    methods = {"wavefix", "lstm", "lstm-position", "dense", "neighbours", "ipos", "centre"}
    assert set(simulated["main"]["unseen"]["errors"]) == methods
    errors = longer["main"]["trained"]["errors"]
    assert errors["centre"]["mean_m"] == pytest.approx(
        (6 + 2 * 28**0.5) / 3
    )  # the corners, and two points a side
    assert errors["wavefix"]["mean_m"] < errors["centre"]["mean_m"] / 2
    rates = simulated["by_snr_db"]["trained"]["25"]["symbol_error_rate"]
    assert rates["wavefix"] == pytest.approx(rates["known"], rel=0.05)
    assert rates["known"] < rates["ls"] < rates["lstm"]
    assert len(simulated["latency_ms"]) == 5
    assert f"{errors['wavefix']['mean_m']:.2f} / " in capsys.readouterr().out
    assert [imread(path).std() > 0.05 for path in tmp_path.glob("*.png")] == [True] * 5

    monkeypatch.setattr(plan, "QUICK", replace(TINY, train_blocks=160))
    with pytest.raises(WavefixError, match="holds a study of other data"):
        study(tmp_path, quick=True)


def test_full_goes_with_no_other_length(tmp_path):
    assert "--full" in refusal("study", "-o", tmp_path, "--full", "--quick")
