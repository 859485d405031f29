import numpy as np
import pytest

from edge.separation.acquisition import acquire, match_prefixes, take_aligned
from edge.separation.ofdm import modulate
from edge.separation.separator import Separator
from edge.separation.waveform import Waveform
from tests.edge.separation.air import GUARDED, PLAIN, error_db, gaussian, multipath, transmit


def test_modulating_and_demodulating_keeps_the_grid_and_its_power(rng):
    grid = gaussian(rng, 250, 114)
    samples = modulate(grid, GUARDED)
    assert np.mean(abs(samples) ** 2) == pytest.approx(114 / 128, rel=0.03)
    np.testing.assert_allclose(take_aligned(samples, GUARDED).received, grid, atol=1e-5)


@pytest.mark.parametrize("skipped", [0, 1, 16, 90, 159])
def test_the_window_starts_where_no_echo_of_the_last_symbol_reaches(rng, skipped):
    echoes = gaussian(rng, 20)
    echoes /= np.linalg.norm(echoes)
    clean = np.convolve(modulate(gaussian(rng, 252, 128), PLAIN), echoes)[skipped:][: 251 * 160]
    start, _, noise = match_prefixes(clean + 0.05 * gaussian(rng, len(clean)), PLAIN)
    assert 19 <= (start + skipped) % 160 <= 32
    assert noise == pytest.approx(0.05**2, rel=0.3)


@pytest.mark.parametrize("offset_bins", [-0.49, 0.0, 0.3, 0.5, 1.2, -3.4])
def test_the_carrier_offset_also_by_whole_bins(rng, offset_bins):
    air = transmit(rng, multipath(rng, range(4), GUARDED), 15, GUARDED, start=50, offset_bins=offset_bins)
    assert acquire(air.samples, GUARDED).offset_bins == pytest.approx(offset_bins, abs=3e-4)


@pytest.mark.parametrize(
    "impairment", [{"clock": 20e-6}, {"clock": -45e-6}, {"wander": 0.1}, {"wander": 1.0}]
)
def test_drift_within_a_block_is_followed(rng, impairment):
    truth = multipath(rng, [0.3, 1.5, 3.1], GUARDED)
    air = transmit(rng, truth, 25, GUARDED, start=70, offset_bins=0.17, **impairment)
    separation = Separator(GUARDED).separate(air.samples)
    assert separation.reliable
    assert error_db(separation.channels, truth, GUARDED) < -48


def test_channels_whose_fourth_powers_cancel(rng):
    truth = np.ones((2, 128)) * np.exp([[0], [0.25j * np.pi]])
    separation = Separator(PLAIN).separate(transmit(rng, truth, 22, start=11, offset_bins=0.23).samples)
    assert error_db(separation.channels, truth, PLAIN) < -45


@pytest.mark.parametrize(
    ("name", "first", "last", "preamble_khz"),
    [
        ("conducted_11a_6mbps", 0, 20_000, -35),
        ("conducted_11a_24mbps", 0, 20_000, -35),
        ("radiated_11n_19.5mbps", 0, 20_000, -32),
        ("radiated_11n_26mbps", 100, 2200, -31),  # this file has two senders; here is a frame of each
        ("radiated_11n_26mbps", 2500, 6300, -18),
    ],
)
def test_real_recordings_give_their_preambles_offset(shared, name, first, last, preamble_khz):
    samples = np.fromfile(shared / "iq" / f"{name}.dat", "<i2").astype(np.float32).view(np.complex64)
    wifi = Waveform(transmitters=1, fft_size=64, cp=16, occupied="-26:-1,1:26")
    assert acquire(samples[first:last], wifi).offset_bins * 312.5 == pytest.approx(preamble_khz, abs=2.5)
