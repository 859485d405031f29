import json
from contextlib import closing

import pytest

from edge.model.manifest import Zone
from firmware_bridge.errors import WavefixError
from training.recorder import journal
from training.recorder.folder import SurveyFolder
from training.recorder.sheet import Entry, read_entries, stays_text
from training.recorder.site_editor import SiteEditor
from training.survey.site import FloorPlan, read_site
from training.survey.survey import read_survey

PLAN = FloorPlan(b"\x89PNG\r\n\x1a\n", "image/png", (0, 0, 8, 6))
DOUBLE = (2, 0, 0, 2, 0, 0)
FROM_A_SPREADSHEET = (
    "The annex\r\nFile;X (m);Y (m);Path;Notes;Floor\r\na.dat;1,5;2;;by the café;2\r\nb.dat;;;Walks\\B.csv;;\r\n"
).encode("cp1252")


def entry(x, floor=0, session="2027-01-02", file="new.dat"):
    return Entry((), floor, (), ({"file": file, "session": session, "floor": str(floor)},)).at([(x, 1.0)], "")


def triangle(name, floor):
    return Zone(name=name, floor=floor, polygons=[[[(0, 0), (1, 0), (1, 1), (0, 0)]]])


@pytest.fixture
def folder(tmp_path):
    for name in ("a.dat", "b.dat", "new.dat", "newer.dat"):
        (tmp_path / name).touch()
    (tmp_path / "walks").mkdir()
    (tmp_path / "walks/b.csv").write_text("time_s,x,y\n0,0,0\n5,3,0\n9,3,2\n")
    (tmp_path / "survey.csv").write_bytes(FROM_A_SPREADSHEET)
    with closing(SurveyFolder(tmp_path)) as opened:
        yield opened


def test_a_spreadsheets_table_is_added_to_without_losing_anything(folder):
    folder.add(entry(4.0, floor=3))
    point, walk, new = read_survey(folder.table_file).recordings
    assert (point.place, point.floor, walk.floor, new.place, new.floor) == ((1.5, 2), 2, 2, (4, 1), 3)
    assert walk.place.xy.tolist() == [[0, 0], [3, 0], [3, 2]]
    assert "by the café" in folder.table_file.read_text("utf-8")
    assert (folder.path / "survey.original.csv").read_bytes() == FROM_A_SPREADSHEET


def test_a_take_replaces_only_that_of_its_own_day(folder):
    assert not folder.add(entry(4.0))
    assert not folder.add(entry(4.0, session="2027-01-03", file="newer.dat"))
    assert folder.add(entry(4.0, session="2027-01-03", file="newest.dat"))
    assert [each["file"] for each in folder.entries()[2:]] == ["new.dat", "newest.dat"]
    folder.undo()
    assert [each.file.name for each in read_survey(folder.table_file).recordings[2:]] == [
        "new.dat",
        "newer.dat",
    ]


def test_a_new_take_keeps_the_mark_that_a_sender_was_moved(folder):
    folder.add(entry(4.0).with_cells(moved="hall"))
    folder.add(entry(4.0, file="newer.dat"))
    assert [(each["file"], each["moved"]) for each in folder.entries()[2:]] == [("newer.dat", "hall")]


def test_an_edit_made_during_the_survey_is_kept(folder):
    folder.add(entry(4.0))
    folder.table_file.write_text(folder.table_file.read_text("utf-8").replace("1.5", "17.25"), "utf-8")
    folder.add(entry(5.0, file="newer.dat"))
    assert read_survey(folder.table_file).recordings[0].place == (17.25, 2)


def test_rows_that_an_open_spreadsheet_saves_over_can_be_had_back(folder, caplog):
    folder.add(entry(4.0))
    folder.add(entry(5.0, file="newer.dat"))
    saved_again = FROM_A_SPREADSHEET.replace(b"1,5", b"7,5") + b"# ask about the lift\r\n"
    folder.table_file.write_bytes(saved_again)
    assert folder.undo() == "Restored 2 recordings."
    assert "An edit took 2 recording(s) out" in caplog.text
    edited, _, *new = read_survey(folder.table_file).recordings
    assert [each.place for each in (edited, *new)] == [(7.5, 2), (4, 1), (5, 1)]
    assert {path.name: path.read_bytes() for path in folder.path.glob("*.original*")} == {
        "survey.original.csv": FROM_A_SPREADSHEET,
        "survey.original-2.csv": saved_again,
    }


def test_a_short_name_in_another_script_survives_resuming(folder):
    folder.table_file.write_text(
        "file,x,y,zone\na.dat,1,2,弗畸库僵弗畸\n" + "b.dat,2,2,store\n" * 20, "utf-8"
    )
    folder.add(entry(4.0))
    assert "弗畸库僵弗畸" in folder.table_file.read_text("utf-8")


def test_new_files_never_take_the_name_of_old_ones(folder):
    (folder.path / "captures").mkdir()
    (folder.path / "captures/00001.npz").touch()
    (folder.path / "captures/00002-1.npz").touch()
    assert folder.new_name() == "00003"


@pytest.mark.parametrize("writes_before_the_crash", range(6))
def test_a_change_of_scale_moves_one_floor_wholly_or_not_at_all(folder, monkeypatch, writes_before_the_crash):
    editor = SiteEditor(folder)
    folder.add(entry(4.0, floor=3))
    editor.set_plan(2, PLAN)
    for zone in (triangle("lab", 2), triangle("lab", 3), triangle("stairs", None)):
        editor.change_zone(None, zone)
    write, left = journal.write_into, iter(range(writes_before_the_crash))
    with monkeypatch.context() as patch:
        patch.setattr(journal, "write_into", lambda *arguments: (next(left), write(*arguments)))
        try:
            editor.set_plan(2, FloorPlan(PLAN.image, "image/png", (0, 0, 16, 12)), DOUBLE)
        except StopIteration:
            assert writes_before_the_crash < 5
    folder.close()
    with closing(SurveyFolder(folder.path)) as reopened:
        corners = {zone.floor: zone.polygons[0][0][2] for zone in SiteEditor(reopened).zones()}
    point, walk, upstairs = read_survey(folder.table_file).recordings
    scale = 2 if writes_before_the_crash else 1
    assert read_site(folder.path).plan(2).extent == (0, 0, 8 * scale, 6 * scale)
    assert (point.place, tuple(walk.place.xy[-1])) == ((1.5 * scale, 2 * scale), (3 * scale, 2 * scale))
    assert (walk.place.time_s.tolist(), upstairs.place) == ([0, 5, 9], (4, 1))
    assert corners == {2: (scale, scale), 3: (1, 1), None: (1, 1)}


def test_zones_from_elsewhere_are_adopted_and_their_file_is_kept(folder):
    ring = [[0, 0], [4, 0], [4, 4], [0, 0]]
    feature = {
        "properties": {"Name": "hall", "owner": "x"},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }
    (folder.path / "zones.geojson").write_text(original := json.dumps({"features": [feature]}))
    (editor := SiteEditor(folder)).set_plan(2, PLAN)
    assert read_site(folder.path).zones_file.read_text() == original
    editor.change_zone(("hall", None), None)
    assert (editor.zones(), read_site(folder.path).zones_file) == ([], None)
    assert (folder.path / "zones.original.geojson").read_text() == original


def test_nothing_outside_the_folder_is_written(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/.changes.json").write_text('{"../outside": "text"}')
    with pytest.raises(WavefixError, match="outside the survey's folder"):
        SurveyFolder(tmp_path / "site")
    assert not (tmp_path / "outside").exists()


def test_names_that_a_spreadsheet_would_run_are_known():
    assert [stays_text(name) for name in ("Büro 2-a", "=1+1", " @x", "-1", "a\tb")] == [True] + [False] * 4


def test_no_floor_is_invented_for_a_row_that_names_none(tmp_path):
    (tmp_path / "survey.csv").write_text("file,x,y,floor\na,0,0,1\nb,0,0,2\nc,1,1,\n")
    with pytest.raises(WavefixError, match="floor is empty"):
        read_entries(tmp_path / "survey.csv")
