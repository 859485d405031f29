"""The examples in --help, and completion in a real bash."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from wavefix.cli import app

COMMANDS = get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_each_example_can_be_pasted_from_a_narrow_terminal(name):
    shown = CliRunner().invoke(app, [name, "--help"], terminal_width=60).output
    examples = re.findall(rf": wavefix {name}\b(.*)\n(.*)", shown)
    assert "Example: wavefix" in shown
    for arguments, next_line in examples:
        assert not next_line.strip()
        COMMANDS[name].make_context(name, shlex.split(arguments))  # raises for a wrong or missing option


@pytest.mark.parametrize(("typed", "offered"), [("doc", "doctor"), ("evaluate --rep", "--report")])
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(wavefix --show-completion)"
        COMP_WORDS=(wavefix {typed}) COMP_CWORD={len(typed.split())}
        _wavefix_completion wavefix
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.stdout.split() == [offered], done.stderr


def test_not_a_number_is_outside_every_range():
    done = CliRunner().invoke(app, ["profile", "site.wavefix", "--seconds", "nan"])
    assert done.exit_code == 2
    assert "--seconds" in done.output
