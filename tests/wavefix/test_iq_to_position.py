"""From an SDR's samples to a position on the broker."""

import json

import numpy as np
import zmq

from firmware_bridge.iq.sigmf_files import write_sigmf
from tests.commands import daemon, eventually, refusal, wavefix
from training.simulator.sdr import Sdr
from training.simulator.site import SimulatedSite

DESKS = [(4.5, 1.5), (6.5, 3.5), (8.5, 1.0), (7.0, 0.5)]


def test_iq_streamed_over_zeromq_gives_the_right_position(tmp_path, broker):
    rng = np.random.default_rng(0)
    sdr, rows = Sdr(SimulatedSite((12, 4), 2, rng), rng), ["file,x,y,session,split"]
    for day, split in enumerate(["train", "train", "train", "test"]):
        for x, y in DESKS:
            near = np.add([x, y], rng.normal(0, 0.002, (2, 2)))
            write_sigmf(tmp_path / f"{len(rows)}.sigmf-meta", sdr.record(near), sdr.waveform.assumed_rate_hz)
            rows.append(f"{len(rows)}.sigmf-meta,{x},{y},{day},{split}")
    (survey := tmp_path / "survey.csv").write_text("\n".join(rows))
    wavefix("train", survey, "-o", tmp_path / "model", "--epochs", 2)
    assert json.loads(wavefix("evaluate", tmp_path / "model", survey, "--json").stdout)["mean_m"] < 0.5

    heard = broker.subscribe()
    with zmq.Context() as context, context.socket(zmq.PUB) as radio:
        radio.linger = 0
        source = f"iq+zmq://127.0.0.1:{radio.bind_to_random_port('tcp://127.0.0.1')}"
        for desk, xy in enumerate(DESKS[:2]):
            # A block that training never saw, over and over.
            samples = next(sdr.record(np.array([xy])))[1][: 250 * 160].astype("<c8").tobytes()
            topic = f"wavefix/target/desk{desk}/position"
            with daemon(
                tmp_path / "model", "--source", source, "--broker", broker.url, "--name", f"desk{desk}"
            ):
                eventually(
                    lambda data=samples, topic=topic: radio.send(data) or len(heard.texts(topic)) > 1, 60
                )
            position = heard.payloads(topic)[-1]
            assert np.hypot(position["x"] - xy[0], position["y"] - xy[1]) < 0.5


def test_the_simulator_writes_iq_that_a_model_of_csi_refuses(tmp_path, model_file):
    wavefix("simulate", "-o", tmp_path, "--format", "sigmf", "--width", 2, "--depth", 2, "--test-points", 0)
    recording = tmp_path / "train/0000.sigmf-meta"
    assert "3 of 3 blocks are reliable" in wavefix("separate", recording, "-o", tmp_path / "out.npz").stdout
    assert "trained on a card's CSI" in refusal("locate", model_file, recording)
