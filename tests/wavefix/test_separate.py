import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from matplotlib.image import imread

from edge.separation.roots import moment_roots, sort_roots
from firmware_bridge.errors import WavefixError
from firmware_bridge.iq.sigmf_files import write_sigmf
from tests.edge.separation.air import GUARDED, error_db, multipath, transmit
from tests.in_process import in_process
from wavefix import terminal
from wavefix.commands import separate as command

run = partial(in_process, command.separate)


@pytest.fixture
def rng():
    return np.random.default_rng(4)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.npz"


@pytest.fixture
def raw(rng, tmp_path):
    transmit(rng, multipath(rng, range(3)), 25).samples.tofile(tmp_path / "x.cf32")
    return tmp_path / "x.cf32"


@pytest.mark.slow
def test_channels_symbols_and_plot_of_an_unsynchronised_recording(rng, tmp_path, out, caplog):
    truth = multipath(rng, [0.2, 1.6, 2.9], GUARDED)
    air = transmit(rng, truth, 30, GUARDED, start=20, offset_bins=0.25)
    segments = [(0, np.zeros(40_000)), (1, air.samples), (2, air.samples[:40_000])]
    write_sigmf(recording := tmp_path / "x.sigmf-meta", segments, 20e6)
    printed = run(recording, "-o", out, "--occupied=-58:-2,2:58", "--decide", "--plot", tmp_path / "x.png")
    assert printed == "2 of 3 blocks are reliable.\n"
    assert "zero or not finite: 1" in caplog.text
    with np.load(out) as result:
        assert result["reliable"].tolist() == [False, True, True]
        assert result["time_s"].tolist() == [0, 1, 2]
        assert result["subcarriers"].tolist() == GUARDED.subcarriers.tolist()
        assert result["carrier_offset_hz"][1] == pytest.approx(0.25 * 20e6 / 128, abs=50)
        assert error_db(result["channels"][1], truth, GUARDED) < -50
        assert (result["symbols"] == -1).all(axis=(1, 3)).sum(axis=1).tolist() == [250, 0, 1]
        decided = result["constellation"][result["symbols"][1, :, :-1]]
    agreement = abs(np.einsum("tnk,unk->tu", decided, air.sent[:, 1:].conj())) / decided[0].size
    assert (agreement.max(axis=0) > 0.97).all()
    assert imread(tmp_path / "x.png").std() > 0.05


def test_the_moment_method_is_the_papers_algorithms_alone(raw, out):
    run(raw, "-o", out, "--aligned", "--method", "moments")
    grid = np.fft.fft(np.fromfile(raw, np.complex64).reshape(250, 160)[:, 32:].astype(complex), norm="ortho")
    roots = sort_roots(moment_roots(np.fft.fftshift(grid, axes=1)))
    with np.load(out) as result:
        np.testing.assert_allclose(result["channels"][0] ** 4, roots, rtol=1e-3, atol=1e-4)


def test_a_block_without_signal_can_be_drawn(tmp_path, out):
    (tmp_path / "x.dat").write_bytes(bytes(160_000))
    assert run(tmp_path / "x.dat", "--format", "ci16", "-o", out, "--plot", tmp_path / "x.png").startswith(
        "0 of 1"
    )
    assert imread(tmp_path / "x.png").std() > 0.05


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--symbols", 300], "lower --symbols"),
        (["--method", "moments", "--transmitters", 3], "two QPSK"),
        (["--occupied", "9"], "occupied"),
        (["--format", "wav"], "sample type"),
        (["--plot", "{out}"], "another name"),
        (["-o", "{raw}"], "another name"),
        (["-o", "{out}/deeper.npz"], "cannot be written"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(raw, out, options, named):
    before = raw.read_bytes()
    with pytest.raises(WavefixError, match=named):
        run(raw, "-o", out, *(str(option).format(out=out, raw=raw) for option in options))
    assert list(raw.parent.iterdir()) == [raw]
    assert raw.read_bytes() == before


def test_plotting_without_matplotlib_names_the_extra(raw, out, monkeypatch):
    monkeypatch.setattr(terminal, "find_spec", lambda name: None)
    with pytest.raises(WavefixError, match="`plot` extra"):
        run(raw, "-o", out, "--plot", out.with_suffix(".png"))


def test_an_independent_generator_and_scorer_agree(shared, tmp_path, out):
    def tool(*arguments):
        line = [sys.executable, shared / "tools" / "blind_cases.py", *arguments]
        return subprocess.run(line, check=True, capture_output=True).stdout

    tool("make", tmp_path / "case", "--taps", "10", "--blocks", "15", "--seed", "11")
    run(tmp_path / "case.sigmf-meta", "-o", out, "--aligned")
    score = json.loads(tool("score", tmp_path / "case", out))
    assert score["median_error_db"] < score["bound_db"] + 2
    assert (score["failed"], score["called_reliable"]) == (0, 1)
    assert score["ser_ratio_unfailed"] < 1.1
