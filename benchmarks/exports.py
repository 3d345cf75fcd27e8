"""The service's time and peak memory for each export, and for loading a bundle.

    python benchmarks/exports.py --samples 1000000

The samples are simulated. Each step gets a new `ballotbank serve`, so each peak is its own.
"""

import argparse
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from app.store.embedded import embedded_postgres

ARMS = ["panel"] * 7 + ["verifier"]
REPLICATIONS = 25
EXPORTS = [
    *(f"samples?format={format}" for format in ("jsonl", "csv", "parquet")),
    *("attempts?format=parquet", "row-results?format=csv", "bundle"),
]


def write_samples(path: Path, count: int, reply_bytes: int) -> None:
    chance = random.Random(0)
    with path.open("w") as file:
        for index in range(count):
            task, replication = divmod(index // len(ARMS), REPLICATIONS)
            answer = chance.choice("1112")
            sample = {"task": task, "arm": ARMS[index % len(ARMS)], "replication": replication}
            sample |= {"text": chance.randbytes(reply_bytes // 2).hex(), "answer": answer}
            print(json.dumps(sample | {"correct": answer == "1"}), file=file)


@contextmanager
def measured(step: str, database_url: str) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("ballotbank"), "serve", "--no-worker", "--port", str(port)]
    environment = {"BALLOTBANK_DATABASE_URL": database_url}
    server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None) as client:
            while server.poll() is None and not is_up(client):
                time.sleep(0.1)
            started = time.perf_counter()
            yield client
            seconds = time.perf_counter() - started
    finally:
        server.terminate()
    peak = os.wait4(server.pid, 0)[2].ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{step:<26}{seconds:>8.1f} s{peak:>8.0f} MiB", flush=True)


def is_up(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/healthz").is_success
    return False


def upload(client: httpx.Client, route: str, path: Path) -> None:
    with path.open("rb") as file:
        client.post(route, content=file).raise_for_status()


def download(client: httpx.Client, route: str, path: Path) -> None:
    with client.stream("GET", route) as response, path.open("wb") as file:
        file.writelines(response.raise_for_status().iter_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--reply-bytes", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, embedded_postgres(Path(folder)) as url:
        path = Path(folder, "file")
        write_samples(path, options.samples, options.reply_bytes)
        with measured("idle", url):
            pass
        with measured("import", url) as client:
            upload(client, "/experiments/import?name=large&filename=samples.jsonl", path)
        for route in EXPORTS:
            with measured(route, url) as client:
                download(client, f"/experiments/1/{route}", path)
        with measured("load the bundle", url) as client:
            upload(client, "/experiments/bundle?name=loaded", path)


if __name__ == "__main__":
    main()
