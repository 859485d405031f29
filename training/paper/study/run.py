"""The whole study, from surveys to files."""

from collections.abc import Callable, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import write_whole
from training.paper.study import hexagon, surveyed
from training.paper.study.experiment import Experiment
from training.paper.study.figures import draw_figures
from training.paper.study.plan import MAIN_TAPS, Plan
from training.paper.study.results import StudyResults
from training.paper.study.workspace import Workspace


def run_study(
    output: Path, surveys: Sequence[Path], plan: Plan, report: Callable[[str], None]
) -> StudyResults:
    """Writes `results.json` and the figures in `output`. report: told what is being worked on."""
    names = [hexagon.NAME, *map(surveyed.name_of, surveys)]
    if len({name.casefold() for name in names}) < len(names):
        raise WavefixError(f"two scenarios would have one name ({', '.join(names)}). Rename a survey's CSV.")
    with threadpool_limits(1):
        # Everything that could be refused comes before the hours of training.
        report("Making the scenarios")
        real = [surveyed.from_survey(survey, MAIN_TAPS, plan.seed) for survey in surveys]
        simulated = [
            hexagon.simulate(taps, plan.train_blocks, plan.seed) for taps in (MAIN_TAPS, *plan.other_taps)
        ]
        scenarios = [simulated[0], *real, *simulated[1:]]
        workspaces = [Workspace(output, scenario, plan) for scenario in scenarios]
        done = []
        for scenario, work in zip(scenarios, workspaces, strict=True):
            experiment = Experiment(scenario, plan, work, report)
            done.append(experiment.results())
            if scenario is simulated[0]:
                done[0].latency_ms = experiment.latency_ms()
    results = StudyResults(plan=plan, scenarios=done[: len(names)], longer_channels=done[len(names) :])
    with write_whole(output / "results.json") as file:
        file.write(results.model_dump_json().encode())
    draw_figures(results, output)
    return results
