import numpy as np
import pytest

from edge.separation.acquisition import take_aligned
from firmware_bridge.errors import WavefixError
from training.paper.study import hexagon
from training.paper.study.blocks import Blocks
from training.paper.study.scenario import shorten
from training.paper.study.surveyed import from_survey

BINS = np.arange(-58, 59, 4)


def survey_of(folder, rows, *, has_phase=True):
    """rows: x, split, session. Each packet has a channel of its own, from two antennas."""
    rng, lines = np.random.default_rng(0), ["file,x,y,split,session"]
    for index, (x, split, session) in enumerate(rows):
        taps = rng.normal(size=(12, 1, 2, 3, 2)).view(complex)[..., 0]
        csi = np.fft.fft(taps, len(BINS)).astype(np.complex64)
        arrays = {"subcarriers": BINS, "time_s": np.arange(12) / 10, "sender": ["ap"] * 12}
        np.savez(folder / f"{index}.npz", csi=csi if has_phase else np.abs(csi), **arrays)
        lines.append(f"{index}.npz,{x},0,{split},{session}")
    (folder / "survey.csv").write_text("\n".join(lines))
    return folder / "survey.csv"


def places(measurements):
    return set(measurements.xy[:, 0].tolist())


def assert_nothing_is_in_two_splits(scenario):
    everything = np.concatenate([each.channels for each in scenario.splits.values()])
    assert len(np.unique(everything[:, 0, 0])) == len(everything)


def test_shortening_keeps_the_strongest_taps_whatever_the_timing_phase_and_gain():
    taps = np.array([0.8, 0.48j, -0.36, 0, 0, 0, 0, 0, 0.01])
    response = np.exp(-2j * np.pi * np.outer(BINS, np.arange(9)) / 120) @ taps
    late = 5j * response * np.exp(-2j * np.pi * BINS * 4.375 / 120)
    plain, disturbed = shorten(np.array([[response], [late]]), BINS, 3, 32)[:, 0]
    assert disturbed == pytest.approx(plain, abs=1e-4)
    assert np.fft.ifft(np.fft.ifftshift(plain)) == pytest.approx(np.pad(taps[:3], (0, 29)), abs=1e-3)


def test_the_hexagon_has_18_points_two_metres_apart_and_unseen_ones_between():
    splits = hexagon.simulate(3, 144, 0).splits
    trained, unseen = splits["trained"].xy, splits["unseen"].xy
    assert np.linalg.norm(trained - np.roll(trained, 1, axis=0), axis=1) == pytest.approx([2] * 18)
    assert np.linalg.norm(unseen - trained, axis=1) == pytest.approx([1] * 18)
    assert np.mean(np.abs(splits["train"].channels) ** 2, axis=2) == pytest.approx(
        np.ones((144, 2)), rel=1e-4
    )


def test_wavefix_hears_exactly_the_symbols_that_the_paper_does():
    scenario = hexagon.simulate(10, 144, 0)
    blocks = Blocks(scenario, "trained", 1, 20, 0)
    (block,), (again,) = blocks, blocks
    grid = take_aligned(block.samples(scenario.waveform, np.random.default_rng(0)), scenario.waveform)
    assert np.abs(grid.received - again.received).max() < 1e-5
    assert grid.prefix_noise == pytest.approx(2 / 100, rel=0.1)  # the prefixes are no copy of the noise


def test_a_survey_tested_at_other_points_holds_packets_back_for_the_trained_ones(tmp_path):
    scenario = from_survey(
        survey_of(tmp_path, [*((x, "train", "") for x in range(4)), (1.5, "test", "")]), 3, 0
    )
    assert [len(each) for each in scenario.splits.values()] == [32, 8, 8, 12]
    assert [places(each) for each in scenario.splits.values()] == [{0, 1, 2, 3}] * 3 + [{1.5}]
    assert_nothing_is_in_two_splits(scenario)


def test_a_survey_tested_on_later_days_withholds_points_and_validates_by_day(tmp_path):
    rows = [(x, "test" if day == 6 else "train", day) for day in range(7) for x in range(4)]
    scenario = from_survey(survey_of(tmp_path, rows), 3, 0)
    assert [set(each.session.tolist()) for each in scenario.splits.values()] == [
        {0, 1, 2, 3, 4},
        {5},
        {6},
        {6},
    ]
    assert [places(each) for each in scenario.splits.values()] == [{0, 2, 3}] * 3 + [{1}]
    assert_nothing_is_in_two_splits(scenario)


def test_surveys_that_cannot_serve_are_refused(tmp_path):
    rows = [(x, "train", "") for x in range(4)]
    with pytest.raises(WavefixError, match="two channels with phase"):
        from_survey(survey_of(tmp_path, rows, has_phase=False), 3, 0)
    with pytest.raises(WavefixError, match="4 train points"):
        from_survey(survey_of(tmp_path, rows[:3]), 3, 0)
