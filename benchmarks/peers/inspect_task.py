"""Inspect, with one call for each epoch of each sample. The arguments are `bare.py`'s."""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match

_, tasks, repeats, in_flight = sys.argv[1:]
task = Task(json_dataset(tasks, FieldSpec("problem", "answer")), scorer=match(numeric=True))
[log] = eval(
    task, model="openai-api/local/engine", epochs=int(repeats), max_connections=int(in_flight), display="none"
)
assert log.status == "success"
