import bz2
import gzip
import lzma
import re
import shutil

import numpy as np
import pytest

from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.foreign_files import HOW_TO_CONVERT
from tests.firmware_bridge.samples import by_layout, only, records, stream


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"MATLAB 5.0 MAT-file".ljust(128) + stream("feitcsi"), "a MATLAB file.*numpy.savez"),
        (b'{"time": 1, "csi": [1, 2]}\n', "JSON.*numpy.savez"),
        (b"1.5,2.5,3.5\n", "another program's export.*numpy.savez"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lzma.compress(stream("esp32")), "xz. Unpack it"),
        (bz2.compress(stream("esp32")), "bzip2. Unpack it"),
        (gzip.compress(gzip.compress(stream("esp32"))), "gzip twice"),
        (b"".join(record[:272] + bytes(4) + record[272:] for record in records("feitcsi")), "not a CSI"),
    ],
    ids=["MATLAB", "JSON", "table", "LFS", "xz", "bzip2", "gzip twice", "another tool for the AX210"],
)
def test_a_refusal_says_what_the_file_is(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(WavefixError, match=message):
        Capture(tmp_path / "file")


@pytest.mark.parametrize("kind", ["tar", "gztar", "zip"])
def test_an_archive_of_captures_is_not_read_as_one_capture(tmp_path, kind):
    (folder := tmp_path / "survey").mkdir()
    for name in "ab":
        (folder / name).write_bytes(stream("intel5300"))
    archive = tmp_path / shutil.make_archive(tmp_path / "all", kind, folder)
    with pytest.raises(WavefixError, match=r"archive\. Unpack it"):
        list(Capture(archive))


def test_the_arrays_of_a_foreign_npz_are_listed(tmp_path):
    np.savez(tmp_path / "file.npz", amplitude=[1], label=[2])
    with pytest.raises(WavefixError, match=r"has 'amplitude', 'label'.*numpy\.savez"):
        list(Capture(tmp_path / "file.npz"))


def test_the_advised_line_makes_a_capture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    csi = np.full((2, 1, 1, 3), 1 + 2j)
    line = re.search(r"numpy\.savez\(.*?\)", HOW_TO_CONVERT)[0]
    exec(line, {"numpy": np, "csi": csi, "bins": [-1, 1, 2], "times": [0, 0.1]})
    np.testing.assert_array_equal(only(by_layout(Capture(tmp_path / "point.npz"))).csi, csi)
