"""An MQTT broker for the demo alone. It is neither complete nor secure: deploy Mosquitto."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from firmware_bridge.errors import WavefixError
from wavefix.polling import wait_until
from wavefix.processes import RUN_MODULE

HOST = "127.0.0.1"
_START_S = 20


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Yields its port. It runs as a child process, since amqtt does not stop while clients are connected."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = [*RUN_MODULE, __name__, str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            wait_until(lambda: child.poll() is not None or _is_listening(port), _START_S)
            if not _is_listening(port):
                raise WavefixError(f"the demo's broker did not start on {HOST}:{port}.")
            yield port
        finally:
            child.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


async def _serve(port: int) -> None:
    from amqtt.broker import Broker

    listeners = {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}}
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    await Broker({"listeners": listeners, "plugins": plugins}).start()
    await asyncio.to_thread(sys.stdin.read)  # ends with the demo, however that ends


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
