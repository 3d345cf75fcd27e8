"""The symbolic grader: exact rationals and text first, then algebra in processes that can be killed."""

import asyncio
import multiprocessing
from collections.abc import Collection, Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from app.domain.errors import InvalidInput
from app.domain.grades import Grade, GraderFault
from app.domain.tasks import Task
from app.grading.notation import text_identity
from app.grading.numeric import grade_number, is_number

if TYPE_CHECKING:
    from pebble import ProcessPool

VERSION = "1"


def check_task(task: Task) -> None:
    if not (task.reference or "").strip():
        raise InvalidInput(f"Task {task.key!r} has no reference. Give it one in an `answer` column.")


class SymbolicGrader:
    def __init__(self, *, processes: int) -> None:
        self._processes = processes

    async def grade(self, answers: Collection[str], reference: str) -> dict[str, Grade | GraderFault]:
        return {answer: GraderFault("The symbolic grader is not built yet.") for answer in answers}

    async def close(self) -> None:
        pass
