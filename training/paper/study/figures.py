"""The study's figures."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from firmware_bridge.files import write_whole
from training.paper.study.results import STYLES, TESTS, ScenarioResults, StudyResults, Test

_PANEL_INCHES = (3.6, 2.8)


def draw_figures(results: StudyResults, folder: Path) -> None:
    with rc_context({"font.size": 9, "axes.grid": True, "grid.alpha": 0.3}):
        figures = {
            "error_cdf": _panels(results, _error_distribution),
            "error_by_snr": _panels(results, _error_by_snr),
            "ser_by_snr": _panels(results, _symbol_errors_by_snr),
            "error_by_taps": _error_by_taps(results),
            "training": _training(results),
        }
        for name, figure in figures.items():
            handles, labels = figure.axes[0].get_legend_handles_labels()
            figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
            with write_whole(folder / f"{name}.png") as file:
                figure.savefig(file, format="png", dpi=90)


def _figure(rows: int, columns: int) -> Figure:
    return Figure((_PANEL_INCHES[0] * max(columns, 2.2), _PANEL_INCHES[1] * rows + 0.5), layout="constrained")


def _line(axes: Axes, method: str, x: object, y: object) -> None:
    label, colour, style = STYLES[method]
    width = 2.2 if method in ("wavefix", "lstm") else 1.3
    axes.plot(np.array(x), np.array(y), color=colour, linestyle=style, linewidth=width, label=label)


def _panels(results: StudyResults, draw: Callable[[Axes, ScenarioResults, Test], None]) -> Figure:
    figure = _figure(len(TESTS), len(results.scenarios))
    panels = figure.subplots(len(TESTS), len(results.scenarios), squeeze=False)
    for test, row in zip(TESTS, panels, strict=True):
        for scenario, axes in zip(results.scenarios, row, strict=True):
            draw(axes, scenario, test)
            axes.set_title(f"{scenario.name}, {test} points", parse_math=False)
    return figure


def _error_distribution(axes: Axes, scenario: ScenarioResults, test: Test) -> None:
    for method, errors in scenario.main[test].errors.items():
        _line(axes, method, errors.percentiles_m, np.linspace(0, 1, len(errors.percentiles_m)))
    axes.set(xlabel="Error at 25 dB, m", ylabel="Share of blocks", xlim=0, ylim=(0, 1))


def _error_by_snr(axes: Axes, scenario: ScenarioResults, test: Test) -> None:
    scores = scenario.by_snr_db[test]
    for method in scenario.main[test].errors:
        _line(axes, method, list(scores), [each.errors[method].mean_m for each in scores.values()])
    axes.set(xlabel="SNR, dB", ylabel="Mean error, m", ylim=0)


def _symbol_errors_by_snr(axes: Axes, scenario: ScenarioResults, test: Test) -> None:
    scores = scenario.by_snr_db[test]
    for method in next(iter(scores.values())).symbol_error_rate:
        _line(axes, method, list(scores), [each.symbol_error_rate[method] for each in scores.values()])
    axes.set(xlabel="SNR, dB", ylabel="Symbol error rate", yscale="log")


def _error_by_taps(results: StudyResults) -> Figure:
    figure, lengths = _figure(1, len(TESTS)), [results.scenarios[0], *results.longer_channels]
    taps = [each.taps for each in lengths]
    for test, axes in zip(TESTS, figure.subplots(1, len(TESTS), squeeze=False)[0], strict=True):
        for method in ("wavefix", "lstm", "centre"):
            _line(axes, method, taps, [each.main[test].errors[method].mean_m for each in lengths])
        axes.set(xscale="log", xlabel="Taps", ylabel="Mean error at 25 dB, m", ylim=0, title=f"{test} points")
        axes.set_xticks(taps, list(map(str, taps)))
        axes.minorticks_off()
    return figure


def _training(results: StudyResults) -> Figure:
    scenarios = [*results.scenarios, *results.longer_channels]
    rows = -(-len(scenarios) // 3)
    figure = _figure(rows, 3)
    for index, scenario in enumerate(scenarios):
        axes = figure.add_subplot(rows, 3, index + 1)
        for method, training in scenario.training.items():
            if method.startswith("lstm"):
                losses = np.array(training.validation_losses)
                _line(axes, method, np.linspace(0, training.steps, len(losses) + 1)[1:], losses / losses[0])
        axes.set(xlabel="Steps", ylabel="Validation loss, first epoch = 1", xlim=0)
        axes.locator_params("x", nbins=5)
        axes.set_title(f"{scenario.name}, {scenario.taps} taps", parse_math=False)
    return figure
