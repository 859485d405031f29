"""Each command loads only what the install that it is meant for has."""

import subprocess
import sys

import pytest

TRAINING_LIBRARIES = {"scipy", "matplotlib", "PIL", "tensorflow", "sklearn"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("wavefix.cli", {"numpy"}),  # which imports every command
        ("wavefix.cli, wavefix.doctor.checkup", {"aiohttp", "zmq", "training"}),
        ("wavefix.survey_run", {"aiohttp"}),
        ("wavefix.web.survey_page, wavefix.web.map_page", set()),
    ],
)
def test_a_board_loads_no_library_that_it_does_not_need(modules, absent):
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & (TRAINING_LIBRARIES | absent)
