"""Prints good positions, and each zone event once. Usage: python subscriber.py HOST [PORT]"""

import json
import sys
from collections import deque

from paho.mqtt.client import CallbackAPIVersion, Client

seen = deque(maxlen=1000)


def on_message(client, userdata, message):
    payload = json.loads(message.payload)
    if message.topic.endswith("/position"):
        if payload["quality"] == "good":
            print(f"{payload['target']} is at {payload['x']}, {payload['y']}", flush=True)
    elif payload["id"] not in seen:  # an event may come twice
        seen.append(payload["id"])
        print(payload["time"], payload["target"], payload["type"], payload["zone"] or "", flush=True)


# A lasting session makes the broker keep events while this program is away.
client = Client(CallbackAPIVersion.VERSION2, "example-subscriber", clean_session=False)
client.on_connect = lambda *_: client.subscribe(
    [("wavefix/target/+/position", 0), ("wavefix/target/+/event", 1)]
)
client.on_message = on_message
client.connect(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1883)
client.loop_forever()
