"""Ballotbank from Python: a running service, or the local store with no server."""

from app.client.client import Client
from app.client.experiment import Experiment
from app.domain.errors import (
    AuditFailed,
    BallotbankError,
    Conflict,
    InvalidInput,
    NotFound,
    TooLarge,
    Unavailable,
)

__all__ = [
    "AuditFailed",
    "BallotbankError",
    "Client",
    "Conflict",
    "Experiment",
    "InvalidInput",
    "NotFound",
    "TooLarge",
    "Unavailable",
]
