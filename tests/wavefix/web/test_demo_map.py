import os
import shutil
import sys

from playwright.sync_api import expect

from tests.commands import eventually
from tests.running import running

# The demo's own training is tested with the demo in the terminal; here the tests' model stands in for it.
WITHOUT_TRAINING = """
import contextlib, dataclasses, pathlib
from wavefix import cli
from wavefix.demo import live_map
live_map.trained_site = lambda: contextlib.nullcontext(pathlib.Path.cwd())
live_map.PLAN = dataclasses.replace(live_map.PLAN, size_m=(10, 10))
cli.main()
"""


def test_the_demos_targets_reach_the_map_through_real_daemons(browse, model_file, tmp_path):
    shutil.copy(model_file, tmp_path / "site.wavefix")
    options = {"cwd": tmp_path, "env": os.environ | {"BROWSER": "true"}}
    with running("demo", "--map", program=[sys.executable, "-c", WITHOUT_TRAINING], **options) as demo:
        page = browse(*eventually(lambda: [line for line in demo.out if line.startswith("http")], 120))
        expect(page.locator("#targets b")).to_have_text(["cart7", "cleaner", "forklift", "scanner"])
        expect(page.locator("#targets li", has_text="cart7")).to_contain_text("±")
    assert demo.process.returncode == 0
