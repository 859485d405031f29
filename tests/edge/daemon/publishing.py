"""A node's publisher and connection in this process, fed with made-up fixes."""

from contextlib import closing, contextmanager
from pathlib import Path

from edge.fix import Fix
from edge.loading import load_model
from edge.mqtt.broker import Broker
from edge.mqtt.publisher import Publisher
from edge.settings import Settings

STORED = Path(__file__).parents[1] / "model/format_1"
MODEL, CAPTURE = STORED / "csi.wavefix", STORED / "capture.dat"


def fix_in(zone, x_m=0.0):
    return Fix(time_s=0.0, x_m=x_m, y_m=0.0, floor=0, radius_m=1.0, zone=zone, quality="good", missing=())


@contextmanager
def publishing(name="cart7", source="intel5300://", **more):
    """Yields the publisher and its connection, which has been started."""
    settings = Settings(model=MODEL, source=source, name=name, **more)
    with closing(Broker(settings)) as connection:
        connection.retain(f"{settings.node_topic}/info", "{}")
        with closing(Publisher(settings, load_model(MODEL), connection)) as publisher:
            connection.start()
            yield publisher, connection
