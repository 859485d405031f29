import gzip
import json
import tarfile
from collections import Counter

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.errors import WavefixError
from firmware_bridge.iq import sigmf_files
from firmware_bridge.iq.blocks import BlockShape
from firmware_bridge.iq.recording import IqRecording
from firmware_bridge.iq.sigmf_files import write_sigmf

RAMP = (np.arange(100) * (1 - 2j)).astype(np.complex64)


def save(folder, data=RAMP, captures=({"sample_start": 0},), **fields):
    def prefixed(entries):
        return {f"core:{key}": value for key, value in entries.items()}

    metadata = {
        "global": prefixed({"datatype": "cf32_le", "version": "1.0.0", **fields}),
        "captures": list(map(prefixed, captures)),
        "annotations": [],
    }
    (folder / "x.sigmf-data").write_bytes(bytes(data))
    (folder / "x.sigmf-meta").write_text(json.dumps(metadata))
    return folder / "x.sigmf-meta"


def read(path, length=100, spare=0, sample_type=None):
    return list(IqRecording(path, 1000.0, sample_type).blocks(BlockShape(length, spare), Counter()))


@pytest.mark.parametrize(
    ("datatype", "part"),
    [
        ("cf32_le", "<f4"),
        ("cf32_be", ">f4"),
        ("cf64_le", "<f8"),
        ("ci32_le", "<i4"),
        ("ci16_le", "<i2"),
        ("ci16_be", ">i2"),
        ("cu16_le", "<u2"),
        ("ci8", "i1"),
        ("cu8", "u1"),
    ],
)
def test_sample_types_agree_with_the_sigmf_library(tmp_path, datatype, part):
    path = save(tmp_path, np.random.default_rng(0).integers(0, 2**31, 200).astype(part), datatype=datatype)
    half_step = (
        0.75 / 2 ** (8 * int(part[-1]) - 1) if "u" in part else 0
    )  # the library centres on a whole step
    np.testing.assert_allclose(read(path)[0].samples, sigmf.fromfile(path).read_samples(), 1e-6, half_step)


@pytest.mark.parametrize(("name", "given_type"), [("x.ci16", None), ("x.dat", "ci16")])
def test_raw_samples_with_a_torn_tail(tmp_path, name, given_type):
    (tmp_path / name).write_bytes(np.array([16384, -8192] * 7, "<i2").tobytes() + b"\1")
    blocks = read(tmp_path / name, 3, sample_type=given_type)
    assert [(block.time_s, block.samples.tolist()) for block in blocks] == [
        (t, [0.5 - 0.25j] * 3) for t in (0, 0.003)
    ]


def test_blocks_and_their_spare_samples_stay_within_a_segment(tmp_path):
    path = save(tmp_path, captures=[{"sample_start": start} for start in (0, 42, 50)])
    skipped = Counter()
    blocks = list(IqRecording(path, 1000.0).blocks(BlockShape(20, 5), skipped))
    assert [(block.samples[0].real, len(block.samples)) for block in blocks] == [
        (0, 25),
        (20, 22),
        (50, 25),
        (70, 25),
    ]
    assert skipped == {"segment shorter than a block": 1}


@pytest.mark.parametrize(
    ("key", "values", "time_s"),
    [
        ("global_index", (1000, 1400), 4.0),
        ("datetime", ("2027-01-01T00:00:00Z", "2027-01-01T00:00:02.5Z"), 2.5),
        ("datetime", ("2027-01-01T00:00:09Z", "2027-01-01T00:00:00Z"), 0.5),
        ("frequency", (1e9, 2e9), 0.5),
    ],
)
def test_segment_times_are_steady(tmp_path, key, values, time_s):
    captures = [{"sample_start": start, key: value} for start, value in zip((0, 50), values, strict=True)]
    assert [block.time_s for block in read(save(tmp_path, captures=captures, sample_rate=100), 50)] == [
        0,
        time_s,
    ]


def test_another_programs_file_with_headers_and_two_channels(tmp_path):
    both = np.stack([RAMP, -RAMP], axis=1)
    (tmp_path / "other.bin").write_bytes(
        b"abc" + both[:50].tobytes() + b"de" + both[50:].tobytes() + bytes(800)
    )
    captures = [{"sample_start": 0, "header_bytes": 3}, {"sample_start": 50, "header_bytes": 2}]
    path = save(tmp_path, b"", captures, dataset="other.bin", num_channels=2, trailing_bytes=800)
    np.testing.assert_array_equal(np.concatenate([block.samples for block in read(path, 50)]), RAMP)


def test_an_archive_and_either_file_of_a_pair(tmp_path):
    meta = save(tmp_path)
    with tarfile.open(tmp_path / "x.sigmf", "w") as archive:
        for file in (meta.with_suffix(".sigmf-data"), meta):
            archive.add(file, f"x/{file.name}")
    for suffix in (".sigmf", ".sigmf-data", ".sigmf-meta"):
        np.testing.assert_array_equal(read(meta.with_suffix(suffix))[0].samples, RAMP)


def test_a_written_recording_is_valid_and_keeps_its_times(tmp_path):
    write_sigmf(path := tmp_path / "x.sigmf-meta", [(0.0, RAMP), (1.25, -RAMP)], 1e6, 5e9)
    theirs = sigmf.fromfile(path)
    theirs.validate()
    np.testing.assert_array_equal(theirs.read_samples_in_capture(1), -RAMP)
    assert [(block.time_s, block.carrier_hz) for block in read(path)] == [(0, 5e9), (1.25, 5e9)]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"datatype": "rf32_le"}, "complex"),
        ({"datatype": 5}, "datatype"),
        ({"sample_rate": 0}, "sample.rate"),
        ({"sample_rate": float("nan")}, "sample rate"),
        ({"num_channels": 10**6}, "64 channels"),
        ({"dataset": "absent.bin"}, "absent.bin"),
        ({"captures": [{"sample_start": 50}, {"sample_start": 0}]}, "order"),
        ({"captures": [{}]}, "sample_start"),
    ],
)
def test_bad_metadata_is_named(tmp_path, settings, named):
    with pytest.raises(WavefixError, match=named):
        read(save(tmp_path, **settings))


@pytest.mark.parametrize("name", ["x.sigmf-meta", "x.sigmf", "x.dat"])
@pytest.mark.parametrize(
    "content", [None, b"", b"\xff{", b"[]", b'{"global": 1, "captures": 2}', b"[" * 10**5]
)
def test_what_is_no_recording_gets_a_message(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(WavefixError, match=name):
        read(tmp_path / name)


_VALUES = (
    st.none() | st.integers(-5, 2**70) | st.floats() | st.text(max_size=4) | st.just("2027-13-01T00:00:00Z")
)


@pytest.mark.slow
@given(
    fields=st.dictionaries(st.sampled_from(sigmf_files._GLOBAL_KEYS), _VALUES, max_size=1),
    capture=st.dictionaries(st.sampled_from(sigmf_files._CAPTURE_KEYS), _VALUES, max_size=2),
)
def test_any_metadata_is_read_or_refused(tmp_path_factory, fields, capture):
    path = save(tmp_path_factory.mktemp("any"), captures=[{"sample_start": 0, **capture}], **fields)
    try:
        blocks = read(path, 10)
    except WavefixError:
        return
    assert all(len(block.samples) == 10 and np.isfinite(block.time_s) for block in blocks)


def test_without_the_library_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sigmf_files, "find_spec", lambda name: None)
    with pytest.raises(WavefixError, match="`iq` extra"):
        read(save(tmp_path))


def test_gzipped_samples_are_refused_whatever_their_name(tmp_path):
    (tmp_path / "air.cf32").write_bytes(gzip.compress(RAMP.tobytes()))
    with pytest.raises(WavefixError, match="gunzip"):
        read(tmp_path / "air.cf32")
