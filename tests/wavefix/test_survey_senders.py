"""Which senders `wavefix survey` records, and under which names."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tests.commands import COMMAND
from tests.signals import save
from training.recorder.aliases import Aliases
from training.recorder.sheet import read_entries
from training.simulator.card import sender_address
from training.simulator.surveyor import SimulationPlan, build
from wavefix import read_capture

OLD, NEW = sender_address(0), "aa:bb:cc:00:00:09"


@pytest.fixture(scope="module")
def heard():
    _, card, _ = build(SimulationPlan((10, 5), 3))
    packets = card.record(np.tile([2.0, 2.0], (400, 1)))
    return replace(packets, time_s=packets.time_s / 10)


def surveyed(tmp_path, packets, settings=""):
    """The one recording that a survey of these packets makes."""
    (config := tmp_path / "wavefix.toml").write_text(settings)
    options = ["--source", save(tmp_path / "air.npz", packets), "--config", config, "--seconds", "0.5"]
    subprocess.run([*COMMAND, "survey", "--out", tmp_path / "site", *options], input=b"1 1\n", check=True)
    (entry,) = read_entries(tmp_path / "site/survey.csv")
    return set(read_capture(tmp_path / "site" / entry["file"]).sender), entry["warning"]


@pytest.mark.slow
def test_a_replaced_sender_is_recorded_under_its_old_address(tmp_path, heard):
    replaced = replace(heard, sender=np.where(heard.sender == OLD, NEW, heard.sender))
    settings = f'aliases = {{ "AA-BB-CC-00-00-09" = "{OLD}" }}'
    assert surveyed(tmp_path, replaced, settings) == (set(heard.sender), "")


@pytest.mark.slow
def test_a_point_at_which_both_the_old_and_the_new_sender_are_heard_is_poor(tmp_path, heard):
    _, warning = surveyed(tmp_path, heard, f'aliases = {{ "{sender_address(1)}" = "{OLD}" }}')
    assert "`aliases` makes them one" in warning


@pytest.mark.slow
def test_a_point_is_poor_if_a_sender_is_frozen_even_at_the_first(tmp_path, heard):
    csi, is_frozen = heard.csi.copy(), heard.sender == OLD
    csi[is_frozen] = csi[is_frozen][0]
    _, warning = surveyed(tmp_path, replace(heard, csi=csi))
    assert "Frozen CSI from" in warning


def test_a_board_named_like_an_address_keeps_the_tables_spelling():
    aliases = Aliases({NEW: "24:0a:c4:00:00:01"}, ["240AC4000001", "lab"])
    assert [aliases.name_of(board) for board in ("AABBCC000009", "lab")] == ["240AC4000001", "lab"]
