import numpy as np
import pytest
from pydantic import TypeAdapter, ValidationError

from edge.separation.waveform import Waveform
from firmware_bridge.errors import WavefixError


def test_ranges_are_inclusive_and_may_overlap():
    assert Waveform(occupied="20:30, -8:-2,+5,25:31").subcarriers.tolist() == [
        *range(-8, -1),
        5,
        *range(20, 32),
    ]
    assert Waveform().subcarriers.tolist() == list(range(-64, 64))


@pytest.mark.parametrize(("modulation", "points"), [("qpsk", 4), ("16qam", 16), ("64qam", 64)])
def test_constellations_have_unit_power(modulation, points):
    constellation = Waveform(1, modulation).constellation
    assert len(set(constellation)) == points
    assert np.mean(abs(constellation) ** 2) == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"transmitters": 0}, "transmitters"),
        ({"modulation": "64qam"}, "transmitters of 64qam"),
        ({"modulation": "bpsk"}, "modulation"),
        ({"fft_size": 10**9}, "FFT size"),
        ({"cp": 100}, "cp"),
        ({"symbols": 10**6}, "symbols"),
        ({"occupied": "5:-5"}, "rising"),
        ({"occupied": "-64:64"}, "-64:63"),
        ({"occupied": ""}, "occupied"),
        ({"occupied": "1:5"}, "at least 16"),
        ({"sample_rate_hz": float("nan")}, "sample rate"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(WavefixError, match=named):
        Waveform(**settings)


def test_pydantic_checks_and_keeps_it():
    adapter, waveform = TypeAdapter(Waveform), Waveform(1, "16qam", occupied="-20:20")
    assert adapter.validate_json(adapter.dump_json(waveform)) == waveform
    with pytest.raises(ValidationError, match="cp must be"):
        adapter.validate_python({"cp": 0})
