"""From an SDR's samples to a position on the broker."""

import json

import numpy as np
import zmq

from tests.commands import daemon, eventually, refusal, wavefix
from training.survey.survey import Walk, read_survey


def test_iq_streamed_over_zeromq_gives_the_right_position(tmp_path, broker, model_file):
    size = ("--width", 12, "--depth", 2, "--packets", 2, "--test-points", 8)
    wavefix("simulate", "-o", tmp_path / "site", "--format", "sigmf", *size)
    survey, model = tmp_path / "site/survey.csv", tmp_path / "model"
    wavefix("train", survey, "-o", model, "--epochs", 3)
    result = json.loads(wavefix("evaluate", model, survey, "--json").stdout)
    assert result["still"]["mean_m"] < 0.5 * result["baselines"]["centre"]["mean_m"]
    points = [each for each in read_survey(survey).test if not isinstance(each.place, Walk)]
    assert "trained on a card's CSI" in refusal("locate", model_file, points[0].file)

    heard, topic = broker.subscribe(), "wavefix/target/cart7/position"
    with zmq.Context() as context, context.socket(zmq.PUB) as radio:
        radio.linger = 0
        source = f"iq+zmq://127.0.0.1:{radio.bind_to_random_port('tcp://127.0.0.1')}"
        for point in (min(points, key=lambda each: each.place), max(points, key=lambda each: each.place)):
            # One block over and over, cut to whole symbols so that they stay in step.
            samples = np.fromfile(point.file.with_suffix(".sigmf-data"), "<c8")[: 250 * 160].tobytes()
            heard.messages.clear()
            with daemon(model, "--source", source, "--broker", broker.url, "--name", "cart7"):
                eventually(lambda samples=samples: radio.send(samples) or len(heard.texts(topic)) > 1, 60)
            position = heard.payloads(topic)[-1]
            assert np.hypot(position["x"] - point.place[0], position["y"] - point.place[1]) < 2
