import gzip
import json

import numpy as np
import pytest

from edge.model.zones import ZoneMap
from firmware_bridge.errors import WavefixError
from training.survey.recency import session_ranks
from training.survey.survey import read_survey
from training.survey.zones import read_zones, zones_from_survey

CLEAN = "file,x,y,split,zone\nday/a.dat,1.5,-2,train,Küche\nday/b.dat,0.25,10.125,test,Küche\n"
SEMICOLONS = CLEAN.replace(",", ";").replace("1.5", "1,5").replace("0.25;10.", "0,25;10,")


@pytest.fixture
def read(tmp_path):
    (tmp_path / "day").mkdir()
    for name in "abcdefghijklmnopqrst":
        (tmp_path / "day" / f"{name}.dat").touch()

    def read(content):
        (tmp_path / "survey.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_survey(tmp_path / "survey.csv")

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        "sep=;\r\n" + SEMICOLONS.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        SEMICOLONS.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("file,x,y,split", "File, X (m), Y [m], SPLIT").replace("test,Küche", "TEST,KÜCHE"),
        "Survey of floor 2, east wing\n,,,,\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("day/a", "Day\\A").replace("day/b", "C:\\Users\\me\\site\\day\\b"),
        CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"').replace("10.125", '"10,125"'),
        CLEAN.replace("-2", "\N{MINUS SIGN}2"),
        CLEAN + CLEAN,
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(read, tmp_path, content):
    assert [(each.file, each.place, each.is_test, each.zone) for each in read(content).recordings] == [
        (tmp_path / "day/a.dat", (1.5, -2), False, "Küche"),
        (tmp_path / "day/b.dat", (0.25, 10.125), True, "Küche"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.25", "0.2S"), "line 3: x is '0.2S', which is not a number"),
        (CLEAN.replace("0.25", "nan"), "line 3: x is 'nan'"),
        (CLEAN.replace("0.25", ""), "line 3: x is empty"),
        (CLEAN.replace("1.5", "1,5"), "line 2: has more cells than the header"),
        ("file,x,y,split,zone,note\nday/a.dat,1,5,2\n", "split is '2'"),
        (CLEAN.replace("1.5", '"1,500"'), "could be 1.5 or 1500"),
        (SEMICOLONS.replace("1,5", "1.500"), "could be 1.5 or 1500"),
        (CLEAN.replace("day/b", "day/gone"), "line 3: no such file"),
        (CLEAN.replace("day/b", "day/a"), "already listed"),
        (CLEAN.replace("test", "tset"), "Write train or test"),
        (CLEAN.replace(",y,", ",why,"), "needs columns x and y"),
        (CLEAN.replace(",y,", ",x,"), "two columns are named 'x'"),
        ("file,x,y,floor\nday/a.dat,0,0,0\nday/b.dat,0,0,1.5\n", "line 3: floor is '1.5'"),
        ("file,x,y,floor\nday/a.dat,0,0,0\nday/b.dat,0,0,1\nday/b.dat,0,0,\n", "line 4: floor is empty"),
        ("file,x,y,receiver\nday/a.dat,0,0,hall\nday/b.dat,0,0,\n", "line 3: receiver is the board's"),
        ("file,x,y\n", "lists no captures"),
        ("", "no header row"),
        (b"PK\x03\x04\x00\x00\x08\x00\x81\x9d", "Save the table as CSV"),
    ],
)
def test_a_mistake_is_named(read, content, message):
    with pytest.raises(WavefixError, match=message):
        read(content)


def test_without_a_split_whole_points_are_held_out_whatever_the_order(read):
    rows = [f"day/{name}.dat,{index // 2},0" for index, name in enumerate("abcdefghijklmnopqrst")]
    survey, backwards = (read("\n".join(["file,x,y", *order])) for order in (rows, rows[::-1]))
    held_out = {each.place for each in survey.test}
    assert len(held_out) == 2
    assert held_out == {each.place for each in backwards.test}
    assert not held_out & {each.place for each in survey.train}


def test_a_path_gives_the_truth_between_its_waypoints_only(read, tmp_path):
    (tmp_path / "path.csv").write_text("time_s,x,y\n10,0,0\n12,4,2\n")
    (walk,) = read("file,path\nday/a.dat,path.csv\n").recordings
    known, xy = walk.truth(np.array([9, 10.5, 13]))
    assert (known.tolist(), xy.tolist()) == ([1], [[1, 0.5]])
    with pytest.raises(WavefixError, match="on the capture's clock"):
        walk.check_clock(np.array([500.0, 600]))


def test_zones_of_one_name_are_joined_and_other_shapes_are_refused(tmp_path):
    def written(*geometries):
        features = [{"properties": {"name": 101}, "geometry": geometry} for geometry in geometries]
        (tmp_path / "zones").write_text(json.dumps({"features": features}), "utf-8-sig")
        return tmp_path / "zones"

    rings = [[[0, 0, 9], [1, 0, 9], [1, 1, 9]]]
    (zone,) = read_zones(
        written({"type": "Polygon", "coordinates": rings}, {"type": "MultiPolygon", "coordinates": [rings]})
    )
    assert (zone.name, zone.polygons) == ("101", [[[(0, 0), (1, 0), (1, 1)]]] * 2)
    with pytest.raises(WavefixError, match=r"features\.0\.geometry"):
        read_zones(written({"type": "Point", "coordinates": [0, 0]}))


def test_no_zone_is_held_out_whole(read):
    rows = [
        f"day/{name}.dat,{x},0,{name if x < 10 else 'hall'}" for x, name in enumerate("abcdefghijklmnopqrst")
    ]
    survey = read("\n".join(["file,x,y,zone", *rows]))
    assert {each.zone for each in survey.train} == {*"abcdefghij", "hall"}
    assert {each.zone for each in survey.test} == {"hall"}


def test_a_named_walk_is_its_zone_all_along(read, tmp_path):
    (tmp_path / "leg.csv").write_text("time_s,x,y\n0,0,0\n20,20,0\n")
    survey = read("file,x,y,path,zone\nday/a.dat,,,leg.csv,corridor\nday/b.dat,10,3,,lab\n")
    assert ZoneMap(zones_from_survey(survey)).names_at(np.array([[10, 1], [10, 2]])) == ["corridor", "lab"]


def test_a_survey_its_paths_and_its_zones_may_be_gzipped(read, tmp_path):
    (tmp_path / "leg.csv.gz").write_bytes(gzip.compress(b"time_s,x,y\n0,0,0\n20,20,0\n"))
    packed = gzip.compress("file;path\nday/a.dat;leg.csv.gz\n".encode("utf-16"))
    assert read(packed).recordings[0].place.xy.tolist() == [[0, 0], [20, 0]]
    with pytest.raises(WavefixError, match="cut short"):
        read(packed[:-12])
    triangle = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1]]]}
    zones = json.dumps({"features": [{"properties": {"name": "lab"}, "geometry": triangle}]})
    (tmp_path / "zones.gz").write_bytes(gzip.compress(zones.encode()))
    assert [zone.name for zone in read_zones(tmp_path / "zones.gz")] == ["lab"]


def test_sessions_keep_their_order_when_a_spreadsheet_respells_their_dates():
    for later, earlier in [
        ("13.02.2027", "20.01.2027"),
        ("2/13/2027", "1/20/2027"),
        ("3 feb 2027", "4 jan 2027"),
    ]:
        assert session_ranks([later, earlier]).tolist() == [1, 0]
    with pytest.raises(WavefixError, match="day or the month first"):
        session_ranks(["01/02/2027", "02/01/2027", "01/01/2027"])
