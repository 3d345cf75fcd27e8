"""From a command's options to a client."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.client import Client, Experiment, InvalidInput
from app.logs import start_logging


def connect(url: str | None, config: Path | None = None) -> Client:
    if not url:
        start_logging(logging.WARNING)
        return Client.local(config=config)
    if config:
        raise InvalidInput("A service uses its own config. Leave out --config, or --url.")
    return Client(url, os.environ.get("BALLOTBANK_TOKEN"))


@contextmanager
def experiment_at(url: str | None, which: str, config: Path | None = None) -> Iterator[Experiment]:
    with connect(url, config) as client:
        yield client.experiment(which)
