"""An MQTT broker for the demo alone. It is neither complete nor secure: deploy Mosquitto."""

import asyncio
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from firmware_bridge.errors import WavefixError

HOST = "127.0.0.1"
_START_S = 20


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Yields its port. It runs as a child process, since amqtt does not stop while clients are connected."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", __name__, str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            _await_port(port, child)
            yield port
        finally:
            child.kill()


def _await_port(port: int, child: "subprocess.Popen[bytes]") -> None:
    deadline_s = time.monotonic() + _START_S
    while child.poll() is None and time.monotonic() < deadline_s:
        with suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.05)
    raise WavefixError(f"the demo's broker did not start on {HOST}:{port}.")


async def _serve(port: int) -> None:
    from amqtt.broker import Broker

    listeners = {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
    await asyncio.to_thread(sys.stdin.read)  # ends with the demo, however that ends


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
