"""Real board and locator processes, around a real broker."""

import json
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from edge.building.messages import shard_of
from edge.building.survey_source import BoardsSource
from edge.settings import BrokerSettings
from tests.commands import daemon, eventually, json_lines, refusal, wavefix
from tests.edge.building.air import TAG, in_reverse, topic, windows_at
from tests.mosquitto import Mosquitto, free_port, program
from wavefix import read_capture

DOCS = Path(__file__).parents[3] / "docs"
POSITION = "wavefix/target/trolley/position"
STRANGER = "de:ad:be:ef:00:01"


def assert_fit_schema(heard, kind):
    validator = jsonschema.Draft202012Validator(json.loads((DOCS / f"schemas/{kind}.json").read_text()))
    messages = [
        each
        for each in list(heard.messages)
        if kind in each["topic"].split("/") and "/other/" not in each["topic"]
    ]
    assert messages
    for message in messages:
        validator.validate(json.loads(message["payload"]))


@pytest.fixture
def start(broker):
    with ExitStack() as running:
        yield lambda *arguments: running.enter_context(daemon("--broker", broker.url, *arguments))


def start_locator(start, broker, heard, model_file, name="locator", *more):
    process = start(model_file, "--source", broker.url, "--name", name, *more)
    eventually(lambda: "online" in heard.texts(f"wavefix/node/{name}/status"), 60)
    return process


def start_boards(start, files, *more):
    return [
        start("--name", name, "--source", file, "--tag", f"{TAG}=trolley", *more)
        for name, file in files.items()
    ]


def test_four_boards_track_a_walk_as_one_process_does_and_outlive_one(
    site, model_file, broker, start, tmp_path
):
    heard = broker.subscribe()
    start_locator(start, broker, heard, model_file)
    alone = json_lines(wavefix("locate", model_file, site / "walk.dat").stdout)
    boards = start_boards(start, in_reverse(site / "walk.dat", tmp_path, (TAG, STRANGER)), "--speed", 2)
    first = next(iter(windows_at(site / "walk.dat")))
    eventually(lambda: len(heard.texts(topic(first, "trolley"))) > len(alone) // 2, 60)
    boards[0].kill()
    assert [board.wait() for board in boards[1:]] == [0, 0, 0]
    eventually(lambda: len(heard.texts(POSITION)) >= len(alone) - 2)

    positions = heard.payloads(POSITION)
    assert len(positions) <= len(alone) + 2
    apart_m = [np.hypot(a["x"] - b["x"], a["y"] - b["y"]) for a, b in zip(positions, alone, strict=False)]
    assert np.median(apart_m[: len(alone) // 2]) < 0.3
    assert {each["node"] for each in positions} == {"locator"}
    after = [each["quality"] for each in positions[-10:]]
    assert "good" not in after
    assert after.count("degraded") >= 7
    assert heard.payloads("wavefix/target/trolley/event")[0]["type"] == "found"
    everything = json.dumps(heard.messages)
    assert TAG not in everything
    assert STRANGER not in everything
    for kind in ("moments", "info", "state"):
        assert_fit_schema(heard, kind)


def test_two_locators_cover_each_tag_once_and_skip_bad_messages(site, model_file, broker, start, tmp_path):
    heard, tags = broker.subscribe(), [f"tag {index}" for index in range(8)]
    (config := tmp_path / "locator.toml").write_text("stats_interval_s = 0.2")
    locators = [
        start_locator(start, broker, heard, model_file, f"l{k}", "--share", f"{k}/2", "--config", config)
        for k in (1, 2)
    ]
    board, message = next(iter(windows_at(site / "test/0000.dat").items()))
    for bad in ("{", "x" * 100_000, '{"schema": 9}'):
        broker.publish(topic(board, tags[0]), bad)
    for tag in tags:
        broker.publish(topic(board, tag), message.to_json())
    wanted = {f"{reason}: {board}": 1 for reason in ("malformed", "oversized", "another version")}
    stats = f"wavefix/node/l{shard_of(tags[0]) % 2 + 1}/stats"
    eventually(lambda: any(each["drops"] == wanted for each in heard.payloads(stats)))
    eventually(lambda: all(heard.texts(f"wavefix/target/{tag}/position") for tag in tags))
    for locator in locators:
        locator.terminate()
        assert locator.wait() == 0
    eventually(lambda: all("offline" in heard.texts(f"wavefix/node/l{k}/status") for k in (1, 2)))
    nodes = [[each["node"] for each in heard.payloads(f"wavefix/target/{tag}/position")] for tag in tags]
    assert sorted(set(map(tuple, nodes))) == [("l1",), ("l2",)]
    for tag in tags:
        assert heard.payloads(f"wavefix/target/{tag}/event")[-1]["type"] == "lost"


def test_a_survey_gets_its_tags_packets_whole_and_only_while_it_asks(site, broker, start, tmp_path):
    heard = broker.subscribe()
    files = dict(list(in_reverse(site / "walk.dat", tmp_path, (TAG, STRANGER)).items())[:2])
    start_boards(start, files, "--loop")
    eventually(lambda: all(heard.texts(topic(board, "trolley")) for board in files), 60)
    assert not any("/packets/" in message["topic"] for message in list(heard.messages))
    groups = []
    with closing(BoardsSource(BrokerSettings(broker=broker.url), "trolley")) as source:
        broker.publish("wavefix/node/other/packets/trolley", "{}")
        eventually(
            lambda: groups.extend(source.read(0.2)) or len({each.sender[0] for each in groups[10:]}) == 2
        )
    for kind in ("packets", "survey"):
        assert_fit_schema(heard, kind)
    for packets in groups:
        recorded = read_capture(files[packets.sender[0]])
        assert packets.layout == recorded.layout
        assert (recorded.csi == packets.csi[0]).all(axis=(1, 2, 3)).any()
    for board in files:
        assert (
            np.diff(np.concatenate([each.time_s for each in groups if each.sender[0] == board])) > 0
        ).all()


def test_a_capture_without_the_tag_is_refused(site, broker):
    assert "no packet of a listed tag" in refusal(
        "run",
        "--source",
        site / "test/0000.dat",
        "--tag",
        f"{TAG}=trolley",
        "--broker",
        broker.url,
        "--speed",
        0,
    )


def test_under_the_documented_rules_a_board_writes_only_its_own_topics(site, model_file, tmp_path):
    hall, other = list(windows_at(site / "test/0000.dat"))[:2]
    users, port = tmp_path / "users", free_port()
    users.write_text("".join(f"{user}:secret\n" for user in ("hall", "locator", "viewer")))
    subprocess.run([program("mosquitto_passwd"), "-U", users], check=True)
    (tmp_path / "password").write_text("secret")

    def logged_in(user, more=""):
        (config := tmp_path / f"{user}.toml").write_text(
            f'broker = "mqtt://127.0.0.1:{port}"\nname = "{user}"\n'
            f'username = "{user}"\npassword_file = "password"\n{more}'
        )
        return "--config", config

    listener = (
        f"listener {port} 127.0.0.1\npassword_file {users}\nacl_file {DOCS / 'examples/mosquitto.acl'}\n"
    )
    source = ["--source", f"mqtt://127.0.0.1:{port}"]
    with (
        Mosquitto(tmp_path, listener) as broker,
        daemon(model_file, *source, *logged_in("locator", f'aliases = {{hall = "{hall}"}}')),
    ):
        heard = broker.subscribe()
        eventually(lambda: "online" in heard.texts("wavefix/node/locator/status"), 60)
        forged = [POSITION, topic(other, "trolley"), "wavefix/node/locator/info", "wavefix/survey/trolley"]
        for each in forged:
            login = ["-h", "127.0.0.1", "-p", str(port), "-u", "hall", "-P", "secret"]
            subprocess.run([program("mosquitto_pub"), *login, "-t", each, "-m", "forged"], check=True)
        file = in_reverse(site / "test/0000.dat", tmp_path)[hall]
        wavefix("run", "--source", file, "--tag", f"{TAG}=trolley", "--speed", 0, *logged_in("hall"))
        eventually(lambda: heard.texts(POSITION) and heard.texts("wavefix/target/trolley/state"))
        assert "forged" not in json.dumps(heard.messages)


def test_a_tag_lost_while_the_broker_was_away_does_not_stay_present(site, model_file, broker, start):
    heard, state = broker.subscribe(), "wavefix/target/trolley/state"
    locator = start_locator(start, broker, heard, model_file)
    board, message = next(iter(windows_at(site / "test/0000.dat").items()))
    broker.publish(topic(board, "trolley"), message.to_json())
    eventually(lambda: heard.texts(state))
    broker.kill()
    locator.terminate()
    locator.wait()
    broker.start()
    heard = broker.subscribe()
    start_locator(start, broker, heard, model_file)
    assert {each["present"] for each in heard.payloads(state)} == {False}


def test_a_locator_that_hears_from_no_board_names_them_all(model, model_file, broker, start, tmp_path):
    heard = broker.subscribe()
    (tmp_path / "settings.toml").write_text("stats_interval_s = 0.2")
    start_locator(start, broker, heard, model_file, "locator", "--config", tmp_path / "settings.toml")
    stats = eventually(lambda: heard.payloads("wavefix/node/locator/stats"))[0]
    assert stats["missing_senders"] == sorted(link.sender for link in model.manifest.links)
