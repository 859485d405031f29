import pytest

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import refuse_to_overwrite, write_whole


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
