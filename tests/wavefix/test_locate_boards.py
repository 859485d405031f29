"""`wavefix locate` on the files of boards that heard one tag."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.commands import json_lines, refusal, wavefix
from tests.signals import save
from wavefix import read_capture

STORED = Path(__file__).parents[1] / "edge/model/format_2"
MODEL, ALL_BOARDS = STORED / "tags.wavefix", STORED / "boards.npz"


def point(folder, number=1, *, listed=False, raw=False):
    """One file for each board, as `survey` writes them; if raw, with the tag as sender and clocks that differ."""
    heard, files = read_capture(ALL_BOARDS), []
    (folder / "captures").mkdir(exist_ok=True)
    for board in range(1, 5):
        own = heard[heard.sender == f"board-{board}"]
        if raw:
            own = replace(own, sender=np.full(len(own), "02:00:00:01:00:01"), time_s=own.time_s + 100 * board)
        files.append(save(folder / f"captures/{number:05}-{board}.npz", own))
        if listed:
            with (folder / "survey.csv").open("a") as table:
                table.write("file,x,y,receiver\n" * (table.tell() == 0))
                table.write(f"captures/{files[-1].name},{number},4,board-{board}\n")
    return files


def answers(*files):
    return json_lines(wavefix("locate", MODEL, *files, "--no-track").stdout)


@pytest.fixture(scope="module")
def expected():
    fixes = answers(ALL_BOARDS)
    assert {fix["quality"] for fix in fixes} == {"good"}
    return fixes


@pytest.mark.slow
@pytest.mark.parametrize("kind", [{}, {"listed": True}, {"listed": True, "raw": True}])
def test_each_points_files_give_the_answer_of_all_the_boards_together(tmp_path, expected, kind):
    first, second = (point(tmp_path, number, **kind) for number in (1, 2))
    fixes = answers(*first[:2], *second, *first[2:], first[0])
    assert [fix["files"] for fix in fixes] == [
        list(map(str, each)) for each in (first, second) for _ in expected
    ]
    for fix, together in zip(fixes, expected * 2, strict=True):
        assert (fix["x"], fix["y"]) == pytest.approx((together["x"], together["y"]), abs=0.1)
        assert fix["quality"] == "good"


def test_a_listed_point_is_refused_without_all_its_files(tmp_path):
    *files, last = point(tmp_path, listed=True)
    assert f"Also give {last}." in refusal("locate", MODEL, *files)


def test_one_boards_file_alone_is_refused(tmp_path):
    assert "holds only what board-1 heard" in refusal("locate", MODEL, point(tmp_path)[0])


@pytest.mark.slow
def test_no_fix_is_good_while_a_board_is_unaccounted_for(tmp_path):
    files = point(tmp_path)
    for left_out in files:
        qualities = {fix["quality"] for fix in answers(*(file for file in files if file != left_out))}
        assert qualities
        assert "good" not in qualities


@pytest.mark.slow
def test_files_with_other_names_are_joined_only_where_that_is_clear(tmp_path, expected):
    first, second = (
        [file.rename(file.with_name(f"take {file.name}")) for file in point(tmp_path, n)] for n in (1, 2)
    )
    assert [fix["x"] for fix in answers(*first)] == pytest.approx([fix["x"] for fix in expected], abs=0.1)
    assert "which belong together is unclear" in refusal("locate", MODEL, *first, *second)
    own = read_capture(first[0])
    save(first[0], replace(own, time_s=own.time_s + 60))
    assert "times do not overlap" in refusal("locate", MODEL, *first)


def test_joining_needs_only_the_base_install(tmp_path):
    absent = ["scipy", "tensorflow", "keras", "sklearn", "matplotlib", "aiohttp"]
    script = f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}))\n"
    script += "runpy.run_module('wavefix', run_name='__main__')"
    command = [sys.executable, "-c", script, "locate", MODEL, *point(tmp_path, listed=True, raw=True)]
    assert len(json_lines(subprocess.check_output(command, text=True))[0]["files"]) == 4
