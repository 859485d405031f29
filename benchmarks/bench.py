"""What the benchmarks work with: real surveys, simulated sites, their models, and tables to print."""

import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.commands import train, wavefix
from training.survey.survey import read_survey

KEPT = Path(__file__).resolve().parents[1] / ".tools" / "benchmarks" / version("wavefix")
_PACKETS_PER_CAPTURE = 120


@dataclass(frozen=True)
class Bench:
    shared: Path
    scratch: Path

    def survey(self, name: str) -> Path:
        return self.shared / "surveys" / name / "survey.csv"

    def test_captures(self, name: str) -> list[Path]:
        """Of the survey's points, without its walks."""
        return [each.file for each in read_survey(self.survey(name)).test if isinstance(each.place, tuple)]

    def model(self, name: str, frontend: str = "csi") -> Path:
        """The default model of a shared survey."""
        return _trained(f"{name}-{frontend}", self.survey(name), "--frontend", frontend)

    def simulated(self, name: str, *options: object, epochs: int = 4) -> tuple[Path, Path]:
        """A site's folder, and a model that was trained on it briefly, which makes it no faster to run."""
        if not (site := KEPT / name).exists():
            wavefix("simulate", "-o", self.scratch / name, "--seed", 2027, *options)
            KEPT.mkdir(parents=True, exist_ok=True)
            shutil.move(self.scratch / name, site)
        return site, _trained(name, site / "survey.csv", "--epochs", epochs)

    def long_capture(self, packets: int) -> Path:
        """At least so many real Intel 5300 packets: the hummingboard's test captures, over and over."""
        path = self.scratch / f"long-{packets}.dat"
        if not path.exists():
            captures = self.test_captures("hummingboard")
            with path.open("wb") as file:
                for number in range(-(-packets // _PACKETS_PER_CAPTURE)):
                    file.write(captures[number % len(captures)].read_bytes())
        return path


def _trained(name: str, survey: Path, *options: object) -> Path:
    if not (model := KEPT / f"{name}.wavefix").exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        train(survey, model, survey.with_name("zones.geojson"), *options)
    return model
