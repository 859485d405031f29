"""Who is let in. Each request goes to a server that the test has started, on this machine."""

import os
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.commands import refusal
from tests.running import running
from training.survey.site import MAX_IMAGE_BYTES

PNG = b"\x89PNG\r\n\x1a\n"
UPLOAD = "/api/plan?floor=0&extent=[0,0,4,3]"


def ask(port, path, body=None, **headers):
    connection = HTTPConnection("127.0.0.1", port)
    try:
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        return response
    finally:
        connection.close()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("guarded")


@pytest.fixture(scope="module")
def port(folder):
    with running("survey", "--out", folder, "--listen", "127.0.0.1:0") as survey:
        assert "token" not in survey.line()
        yield urlsplit(survey.line()).port


def test_another_site_can_neither_read_nor_change_nor_frame_the_page(port, folder):
    assert ask(port, "/api/site", Host=f"elsewhere.example:{port}").status == 403
    assert ask(port, "/api/site", Host="[:x").status == 400
    for origin in (
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {},
    ):
        assert ask(port, "/api/plan?floor=7&extent=[0,0,4,3]", PNG, **origin).status == 403
    assert not list(folder.glob("plans/floor7*"))
    page = ask(port, "/", Host=f"localhost:{port}")
    assert page.status == 200
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        (UPLOAD, lambda: PNG.ljust(MAX_IMAGE_BYTES), 200, ""),
        (UPLOAD, lambda: PNG.ljust(MAX_IMAGE_BYTES + 1), 413, "exceeded"),
        (UPLOAD, lambda: b"<svg/>", 400, "not a PNG or JPEG"),
        ("/api/plan?floor=0&extent=[0,0,NaN,3]", lambda: PNG, 400, "extent"),
        ("/api/zone", lambda: b" " * 2**21, 413, "exceeded"),
        ("/api/zone", lambda: b"{", 400, "Invalid JSON"),
        ("/api/zone", lambda: b'{"new": {"name": " ", "floor": 0, "polygons": []}}', 400, "name"),
        ("/api/zone", lambda: b'{"old": ["gone", 0]}', 400, "changed elsewhere"),
        ("/api/undo", lambda: b"{}", 400, "nothing to undo"),
    ],
)
def test_what_is_sent_is_limited_and_checked(port, path, body, status, cause):
    answer = ask(port, path, body(), Origin=f"http://127.0.0.1:{port}")
    assert answer.status == status
    assert cause in answer.text


def test_any_other_address_needs_the_printed_token(tmp_path):
    with running("survey", "--out", tmp_path, "--listen", "0.0.0.0:0") as survey:
        link = urlsplit(survey.line())
        for path in ("/", "/api/site", "/static/survey.js", "/?token=wrong", "/?token=%C3%A9", "/?token="):
            assert ask(link.port, path).status == 403
        welcome = ask(link.port, f"/?{link.query}")
        assert (welcome.status, welcome.headers["Location"]) == (303, "/")
        cookie = welcome.headers["Set-Cookie"].partition(";")[0]
        assert ask(link.port, "/api/site", Cookie=cookie).status == 200
        assert ask(link.port, UPLOAD, PNG, Cookie=cookie, Origin="http://elsewhere.example").status == 403


@pytest.mark.slow
def test_a_browser_gets_in_by_a_link_with_a_lasting_token(browse, tmp_path):
    lasting = os.environ | {"WAVEFIX_TOKEN": "a-token-for-the-wall-display"}
    with running("survey", "--out", tmp_path, "--listen", "0", env=lasting) as survey:
        assert survey.line().endswith("/?token=a-token-for-the-wall-display")
        page = browse(survey.line())
        page.get_by_text("Add a floor plan").wait_for()
        assert "token" not in page.url


@pytest.mark.slow
def test_a_port_or_a_folder_in_use_is_refused(port, folder, tmp_path):
    assert "already in use" in refusal("survey", "--out", tmp_path / "new", "--listen", port)
    assert not (tmp_path / "new").exists()
    assert "another `wavefix survey` is using it" in refusal("survey", "--out", folder, "--listen", 0)
