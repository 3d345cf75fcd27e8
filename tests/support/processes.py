"""Real `ballotbank` processes, and other servers on loopback."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.service import eventually

BALLOTBANK = Path(sys.executable).with_name("ballotbank")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(*command, environ=None, **options):
    with subprocess.Popen(list(map(str, command)), env=os.environ | (environ or {}), **options) as process:
        try:
            yield process
        finally:
            process.kill()


async def answers(client, path="/healthz"):
    """Wait until a server that is starting answers there."""

    async def is_up():
        with suppress(httpx.TransportError):
            return (await client.get(path)).is_success

    await eventually(is_up)
