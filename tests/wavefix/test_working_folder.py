"""A user's own modules in the working folder, named like ours."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import wavefix
from wavefix.demo import steps
from wavefix.demo.broker import embedded_broker

MODEL = Path(__file__).parents[1] / "edge/model/format_1/csi.wavefix"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("edge", "training", "converter", "firmware_bridge", "wavefix"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a module of the user was imported')")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_python_m_wavefix_ignores_them(folder):
    (folder / "wavefix.py").unlink()  # Python itself would run this in place of the package
    assert json.loads(wavefix("profile", MODEL, "--json", "--seconds", 0.1).stdout)["fixes"] > 0


@pytest.mark.slow
def test_the_processes_of_a_comparison_ignore_them(folder):
    command = [Path(sys.executable).with_name("wavefix"), "profile", MODEL, MODEL, "--json", "--seconds=0.1"]
    assert len(json.loads(subprocess.check_output(command))) == 2


def test_the_demos_processes_ignore_them(folder):
    with embedded_broker():
        assert steps.start(folder, "--version").wait() == 0
