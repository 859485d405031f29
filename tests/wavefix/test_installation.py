"""The product as it is installed, away from the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.commands import eventually, wavefix

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def uv():
    return (
        shutil.which("uv", path=ROOT / ".tools/bin")
        or shutil.which("uv")
        or pytest.skip("needs uv: run `make test`")
    )


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_base_install_runs_the_daemon_without_tensorflow(uv, origin, model_file, site, broker, tmp_path):
    def run(*command, check=True):
        return subprocess.run(command, cwd=tmp_path, check=check, capture_output=True, text=True)

    if origin == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    run(uv, "venv", "--python", sys.executable, "board")
    run(uv, "pip", "install", "--python", "board/bin/python", package)
    assert not re.search(
        "tensorflow|keras|scipy", run(uv, "pip", "list", "--python", "board/bin/python").stdout
    )
    heard = broker.subscribe()
    options = ("--source", site / "walk.dat", "--broker", broker.url, "--name", "cart7", "--speed", "0")
    run("board/bin/wavefix", "run", model_file, *options)
    eventually(lambda: len(heard.payloads("wavefix/target/cart7/position")) > 50)
    assert (
        "`train` extra"
        in run("board/bin/wavefix", "train", site / "survey.csv", "-o", "model", check=False).stderr
    )


def test_the_demo_shows_received_positions_beside_the_truth():
    shown = wavefix("demo").stdout
    assert "true x, y" in shown
    count, error_m = re.search(r"(\d+) positions received, with a mean error of ([\d.]+) m", shown).groups()
    assert int(count) > 100
    assert float(error_m) < 1
