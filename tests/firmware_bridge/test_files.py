import gzip
import tracemalloc

import pytest

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import open_decompressed, reading, refuse_to_overwrite, write_whole

TEXT = b"".join(b"row %d\n" % row for row in range(20_000))
PACKED = gzip.compress(TEXT)


@pytest.mark.parametrize(
    "content",
    [TEXT, PACKED, gzip.compress(TEXT[:999]) + gzip.compress(TEXT[999:])],
    ids=["plain", "gzip", "appended to"],
)
def test_gzip_is_known_by_content(tmp_path, content):
    (tmp_path / "table.csv").write_bytes(content)
    with open_decompressed(tmp_path / "table.csv") as file:
        assert file.read() == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PACKED[:5000], "cut short"),
        (PACKED[:5], "cut short"),
        (PACKED[:-8] + bytes(8), "damaged"),
        (PACKED[:10] + b"\xff" * 50, "damaged"),
    ],
    ids=["in the data", "in the header", "checksum", "data"],
)
def test_a_broken_gzip_is_named(tmp_path, content, message):
    (path := tmp_path / "table").write_bytes(content)
    expected = pytest.raises(WavefixError, match=f"table: cannot be read: the gzip file is {message}")
    with expected, reading(path), open_decompressed(path) as file:
        file.read()


def test_a_gzip_bomb_is_refused_in_little_memory(tmp_path):
    (path := tmp_path / "bomb").write_bytes(gzip.compress(bytes(2**22)) * 64)
    tracemalloc.start()
    with pytest.raises(OSError, match="over 200 times its size"), open_decompressed(path) as file:
        sum(map(len, iter(lambda: file.read(2**19), b"")))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2**22


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with write_whole(path) as file:
        file.write(b"new")
        assert path.read_bytes() == b"old"
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"new"]


def test_an_interruption_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), write_whole(tmp_path / "out"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_missing_folder_is_named(tmp_path):
    with (
        pytest.raises(WavefixError, match="nowhere/out: cannot be written"),
        write_whole(tmp_path / "nowhere/out"),
    ):
        pass


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(WavefixError, match="Name a file"), write_whole(tmp_path):
        pass


def test_two_outputs_may_not_be_one_file(tmp_path):
    with pytest.raises(WavefixError, match="the other output"):
        refuse_to_overwrite([tmp_path / "out", None, tmp_path / "sub/../out"], [])
