from dataclasses import replace

import numpy as np
import pytest

from edge.model.manifest import Zone
from firmware_bridge.errors import WavefixError
from tests.signals import flat_packets, save
from training.survey.recency import recency
from training.survey.site import geojson_of
from training.survey.survey import read_survey
from training.survey.zones import read_zones


@pytest.fixture
def read(tmp_path):
    for name, start_s in (("a", 0), ("b", 500), ("c", 0), ("d", 0)):
        save(tmp_path / f"{name}.npz", flat_packets(start_s + np.arange(5.0), "tag"))
    mixed = replace(flat_packets(np.arange(4.0)), sender=np.array(["24:0a:c4:00:00:01", "phone"] * 2))
    save(tmp_path / "mixed.npz", mixed)
    for start_s in (1, 501):
        (tmp_path / f"{start_s}.csv").write_text(f"time_s,x,y\n{start_s},0,0\n{start_s + 2},2,0\n")

    def read(text):
        (tmp_path / "survey.csv").write_text(text)
        return read_survey(tmp_path / "survey.csv")

    return read


def times_by_board(recording):
    times_s = {}
    for batch in recording.open(None):
        for packets in batch:
            times_s.setdefault(packets.sender[0], []).extend(packets.time_s.tolist())
    return times_s


def test_rows_of_one_place_are_one_recording_whatever_the_clocks(read):
    survey = read(
        "file,x,y,receiver,floor\na.npz,1,1,Hall,0\nc.npz,1,1,HALL,0\nb.npz,1,1,lab,0\nd.npz,1,1,lab,1\n"
    )
    assert [[file.stem for file in each.files] for each in survey.recordings] == [["a", "b"], ["c"], ["d"]]
    assert times_by_board(survey.recordings[0]) == {"Hall": [0, 1, 2, 3, 4], "lab": [0, 1, 2, 3, 4]}


def test_a_walk_is_timed_by_each_boards_own_path(read):
    (walk,) = read("file,path,receiver\na.npz,1.csv,hall\nb.npz,501.csv,lab\n").recordings
    assert times_by_board(walk) == {"hall": [0, 1, 2, 3, 4], "lab": [0, 1, 2, 3, 4]}
    (walk,) = read("file,path,receiver\na.npz,1.csv,hall\nb.npz,1.csv,lab\n").recordings
    with pytest.raises(WavefixError, match=r"b\.npz: its clock runs from 500"):
        times_by_board(walk)


def test_a_file_of_several_senders_needs_the_tag_named(read):
    rows = "file,x,y,receiver,tag\nmixed.npz,1,1,hall,{}\na.npz,2,2,lab,\n"
    assert times_by_board(read(rows.format("24-0A-C4-00-00-01")).recordings[0]) == {"hall": [0, 2]}
    with pytest.raises(WavefixError, match="column `tag`"):
        times_by_board(read(rows.format("")).recordings[0])


def test_one_receiver_throughout_is_a_board_that_locates_itself(read):
    assert not read("file,x,y,receiver\na.npz,1,1,cart\nb.npz,2,1,Cart\n").has_boards


@pytest.mark.parametrize(
    ("sessions", "oldest_first"),
    [(["mon", "tue", "fri"], [0, 1, 2]), (["2027-03-01", "", "2027-01-02t10:00"], [1, 2, 0])],
)
def test_sessions_age_by_their_dates_or_else_by_their_order(sessions, oldest_first):
    assert np.argsort(recency(sessions)).tolist() == oldest_first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,x,y,floor\na.npz,1,1,\nb.npz,1,1,1\n", "line 2: floor is empty"),
        ("file,x,y,floor\na.npz,1,1,G\n", "floor is 'G'. Write a whole number"),
        ("file,x,y,receiver,split\na.npz,1,1,hall,test\nb.npz,1,1,lab,\n", "the same split"),
    ],
)
def test_what_would_be_merged_or_parted_wrongly_is_refused(read, text, message):
    with pytest.raises(WavefixError, match=message):
        read(text)


def test_zones_must_number_their_floors_as_the_survey_does(tmp_path):
    square = [[[(0, 0), (1, 0), (1, 1), (0, 0)]]]
    (path := tmp_path / "zones").write_bytes(
        geojson_of([Zone(name="a", polygons=square, floor=n) for n in (1, 2)])
    )
    assert [zone.floor for zone in read_zones(path, [0, 1, 2])] == [1, 2]
    assert [zone.floor for zone in read_zones(path, [2])] == [2]
    for surveyed in ([0], [0, 1]):
        with pytest.raises(WavefixError, match="Number them alike"):
            read_zones(path, surveyed)
