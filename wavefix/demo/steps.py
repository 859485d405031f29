"""The demo's steps. Each is a command that a user would run."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from firmware_bridge.errors import WavefixError
from training.recorder.folder import SurveyFolder
from training.recorder.site_editor import SiteEditor
from training.simulator.drawing import draw_plan
from training.simulator.surveyor import SimulationPlan, build
from wavefix.processes import RUN_MODULE

PLAN = SimulationPlan(spacing_m=1.25, format="intel5300")
_ROOMS = ("Workshop", "Stores", "Dispatch", "Office", "Lab", "Kitchen")


@contextmanager
def trained_site() -> Iterator[Path]:
    """A temporary folder that holds a survey, demo/, and its model, site.wavefix."""
    with TemporaryDirectory(prefix="wavefix-demo-") as scratch:
        folder = Path(scratch)
        finish(start(folder, f"simulate -o demo --format {PLAN.format} --spacing {PLAN.spacing_m}"))
        with closing(SurveyFolder(folder / "demo")) as survey:
            editor = SiteEditor(survey)
            editor.set_plan(0, draw_plan(build(PLAN)[0]))
            for zone, name in zip(editor.zones(), _ROOMS, strict=True):
                editor.change_zone((zone.name or "", None), zone.model_copy(update={"name": name}))
        finish(start(folder, "train demo/survey.csv -o site.wavefix --epochs 10"))
        yield folder


def start(folder: Path, arguments: str) -> "subprocess.Popen[bytes]":
    print(f"\n$ wavefix {arguments}", flush=True)
    return subprocess.Popen([*RUN_MODULE, "wavefix", *shlex.split(arguments)], cwd=folder)


def finish(command: "subprocess.Popen[bytes]") -> None:
    try:
        if command.wait():
            raise WavefixError("the demo stops here, as that command failed.")
    finally:
        stop(command)


def stop(command: "subprocess.Popen[bytes]") -> None:
    command.terminate()
    command.wait()
