"""An experiment's answers as arrays: what the store reads from one snapshot and the analyses take."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from app.domain.spec import Gate

ABSTAINS = 0


class Standing(IntEnum):
    """A draw's state, with `banked` told apart by whether it has been graded."""

    PENDING = 0
    GRADED = 1
    UNGRADED = 2
    EXHAUSTED = 3
    FAILED = 4
    SKIPPED = 5


@dataclass(frozen=True, slots=True)
class ArmBallots:
    """Every array has the shape (rows, width). Row `task * replications + replication` is that row."""

    name: str
    model: str | None
    same_source: bool
    gate: Gate
    standing: NDArray[np.int8]
    correct: NDArray[np.bool_]
    """False unless graded and correct."""
    identity: NDArray[np.int64]
    """Equal for equivalent answers to one task, else different; `ABSTAINS` where there is none."""
    unreadable: NDArray[np.bool_]
    escalated: NDArray[np.bool_]
    calls: NDArray[np.int32]
    tokens: NDArray[np.float64]
    """Prompt and completion tokens over all the draw's attempts. NaN where unknown."""
    cost: NDArray[np.float64]
    """US dollars. NaN where unknown."""
    score: NDArray[np.float64]
    """An imported reward-model score. NaN where there is none."""


@dataclass(frozen=True, slots=True)
class Ballots:
    tasks: Sequence[str]
    """Task ids, in the order of the rows."""
    replications: int
    panel: ArmBallots
    verifiers: Sequence[ArmBallots]
    has_identities: bool
    """False for code, and for labels imported without answers: plurality is then undefined."""
    provisional: bool

    @property
    def k(self) -> int:
        return int(self.panel.correct.shape[1])
