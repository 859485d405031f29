"""The study's tables, as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from training.paper.study.results import STYLES, TESTS, ErrorDistribution, ScenarioResults, StudyResults

_STATISTICS = "min / mean / median / p90"


def tables(results: StudyResults) -> Iterator[str]:
    for scenario in results.scenarios:
        yield f"## {scenario.name}\n\n{scenario.description}"
        yield _table(
            [f"Error at 25 dB, m: {_STATISTICS}", "Trained points", "Unseen points"],
            (
                [STYLES[method].label, *(_cell(scenario.main[test].errors[method]) for test in TESTS)]
                for method in scenario.main["trained"].errors
            ),
        )
        yield _symbol_error_rates(scenario)
    lengths = [results.scenarios[0], *results.longer_channels]
    yield f"## Channel length\n\nError at 25 dB, m: {_STATISTICS}."
    columns = [(method, test) for test in TESTS for method in ("lstm", "wavefix")]
    yield _table(
        ["Taps", *(f"{STYLES[method].label}, {test}" for method, test in columns)],
        (
            [each.taps, *(_cell(each.main[test].errors[method]) for method, test in columns)]
            for each in lengths
        ),
    )
    yield "## Latency"
    yield _table(
        ["One block", "Median ms"], ([name, f"{ms:.1f}"] for name, ms in lengths[0].latency_ms.items())
    )
    yield "## Training"
    yield _table(
        ["Network", "Steps", "Processor minutes", "Levelled off"],
        (
            [
                f"{scenario.name}, {scenario.taps} taps: {STYLES[method].label}",
                training.steps,
                f"{training.processor_s / 60:.1f}",
                "yes" if training.levelled_off else "no",
            ]
            for scenario in [*results.scenarios, *results.longer_channels]
            for method, training in scenario.training.items()
        ),
    )


def _symbol_error_rates(scenario: ScenarioResults) -> str:
    """Averaged over trained and unseen points."""
    trained, unseen = (scenario.by_snr_db[test] for test in TESTS)
    both = list(zip(trained.values(), unseen.values(), strict=True))
    rows = []
    for method in both[0][0].symbol_error_rate:
        rates = [fmean(each.symbol_error_rate[method] for each in pair) for pair in both]
        rows.append([STYLES[method].label, *(f"{rate:.4f}" for rate in rates)])
    reliable = [fmean(each.reliable for each in pair) for pair in both]
    rows.append(["Blocks that wavefix called reliable", *(f"{share:.0%}" for share in reliable)])
    return _table(["Symbol error rate, all points", *(f"{snr_db} dB" for snr_db in trained)], rows)


def _cell(errors: ErrorDistribution) -> str:
    return f"{errors.min_m:.2f} / {errors.mean_m:.2f} / {errors.median_m:.2f} / {errors.p90_m:.2f}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---", *["--:"] * (len(heads) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)
