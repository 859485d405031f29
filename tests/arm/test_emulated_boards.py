"""The base install on emulated boards, which run other builds of numpy and TFLite on other arithmetic."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.commands import eventually, json_lines, wavefix

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module", params=["armhf", "arm64"])
def board(request, tmp_path_factory):
    """Runs the wheel's `wavefix` on a Cortex-A9 or a Cortex-A72."""
    if not (shutil.which("qemu-arm") and shutil.which("apt-get") and (ROOT / ".tools/bin/uv").exists()):
        pytest.skip("needs Debian 12 with qemu-user, and `make install`")
    folder = tmp_path_factory.mktemp(request.param)
    subprocess.run([Path(__file__).with_name("set-up.sh"), request.param, folder], check=True)
    subprocess.run(
        [ROOT / ".tools/bin/uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True
    )
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "wavefix-site")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(folder / "wavefix-site")}
        subprocess.run(
            [folder / "python", "-m", "wavefix", *arguments],
            env=environment,
            cwd="/",
            check=True,
            timeout=300,
        )

    return run


def assert_same_as_here(board, broker, model_file, capture):
    expected = json_lines(wavefix("locate", model_file, capture).stdout)
    heard = broker.subscribe()
    board("run", model_file, "--source", capture, "--broker", broker.url, "--name", "cart7", "--speed", "0")
    eventually(lambda: "offline" in heard.texts("wavefix/node/cart7/status"))
    there, here = (
        [(each["x"], each["y"]) for each in side]
        for side in (heard.payloads("wavefix/target/cart7/position"), expected)
    )
    assert len(there) == len(here) > 20
    apart_m = np.linalg.norm(np.subtract(there, here), axis=1)
    print(f"at most {apart_m.max():.3f} m apart")
    assert apart_m.max() < 0.05


def test_a_real_capture_gives_the_same_positions(board, broker, hummingboard_model, shared):
    assert_same_as_here(
        board, broker, hummingboard_model, min((shared / "surveys/hummingboard/d15").iterdir())
    )


def test_a_simulated_walk_gives_the_same_positions(board, broker, model_file, site):
    assert_same_as_here(board, broker, model_file, site / "walk.dat")
