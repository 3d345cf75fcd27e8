"""Do logs that Inspect and lm-evaluation-harness really wrote give the gain of the same answers in a CSV?

python -m benchmarks.other_tools [--keep FOLDER]

The tools call a simulated endpoint on loopback. Each CSV is written from the tool's own reading of its log.
"""

import argparse
import json
import random
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from benchmarks import peers, rig

TASKS, SAMPLES = 40, 16

INSPECT = """
import csv, sys
from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.log import read_eval_log
from inspect_ai.scorer import match

ending, epochs = sys.argv[1], int(sys.argv[2])
task = Task(json_dataset("tasks.jsonl", FieldSpec("question", "answer")), scorer=match(numeric=True))
model = "openai-api/local/engine"
[log] = eval(task, model=model, epochs=epochs, log_dir=ending, log_format=ending, display="none")
with open(f"{ending}.csv", "w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["task", "text", "reference"])
    for sample in sorted(read_eval_log(log.location).samples, key=lambda sample: (sample.id, sample.epoch)):
        table.writerow([sample.id, sample.output.completion, sample.target])
"""

# Two filters, as GSM8K has: the harness then writes every reply twice.
HARNESS = """
import csv, sys
from lm_eval import simple_evaluate
from lm_eval.loggers import EvaluationTracker

url, repeats = sys.argv[1], int(sys.argv[2])
last_number = {"function": "regex", "regex_pattern": "(-?[0-9]+)", "group_select": -1}
task = {
    "task": "sums", "dataset_path": "json", "dataset_kwargs": {"data_files": {"test": "tasks.jsonl"}},
    "test_split": "test", "output_type": "generate_until",
    "doc_to_text": "question", "doc_to_target": "answer",
    "repeats": repeats, "generation_kwargs": {"do_sample": True, "temperature": 0.8, "until": ["Q:"]},
    "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    "filter_list": [
        {"name": "first", "filter": [last_number, {"function": "take_first"}]},
        {"name": "vote", "filter": [last_number, {"function": "majority_vote"}, {"function": "take_first"}]},
    ],
}
tracker = EvaluationTracker(output_path="harness")
results = simple_evaluate(
    "local-chat-completions", f"model=engine,base_url={url}/chat/completions", tasks=[task],
    apply_chat_template=True, log_samples=True, evaluation_tracker=tracker,
)
samples = results.pop("samples")["sums"]
with open("harness.csv", "w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["task", "text", "reference"])
    for sample in samples:
        if sample["filter"] == "first":
            table.writerows([sample["doc_id"], reply, sample["target"]] for reply in sample["resps"][0])
tracker.save_results_aggregated(results=results, samples={"sums": samples})
tracker.save_results_samples(task_name="sums", samples=samples)
"""


class Coin(BaseHTTPRequestHandler):
    """A simulated model that is right a little over half the time."""

    chance = random.Random(0)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        message = {
            "role": "assistant",
            "content": f"The answer is {self.chance.choice([12, 12, 12, 13, 14])}",
        }
        reply = {"id": "1", "object": "chat.completion", "created": 0, "model": "engine"}
        body = json.dumps(reply | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def coin() -> Iterator[rig.Endpoint]:
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Coin) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{server.server_port}") as client,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield rig.Endpoint(client)
        server.shutdown()


def write_logs(folder: Path, url: str) -> None:
    tasks = ({"question": f"What is {n} + {12 - n}?", "answer": "12"} for n in range(TASKS))
    (folder / "tasks.jsonl").write_text("".join(f"{json.dumps(task)}\n" for task in tasks))
    runs = [("inspect", INSPECT, "eval"), ("inspect", INSPECT, "json"), ("lm-eval", HARNESS, url)]
    for peer, script, argument in runs:
        command = [peers.programs(peer).absolute() / "python", "-c", script, argument, str(SAMPLES)]
        subprocess.run(command, cwd=folder, env=peers.confined(folder, url), check=True)


def gain(api: httpx.Client, file: Path) -> tuple[int, float]:
    query = {"name": file.name, "filename": file.name}
    imported = (
        api.post("/experiments/import", params=query, content=file.read_bytes()).raise_for_status().json()
    )
    assert imported["samples"]["used"] == TASKS * SAMPLES, imported
    [control] = api.get(f"/experiments/{imported['id']}/pivotal").raise_for_status().json()["verifiers"]
    return control["pivotal"]["rows"], control["pivotal"]["gain"]


def compare(api: httpx.Client, folder: Path) -> None:
    for name, pattern in {"eval": "*.eval", "json": "*_task_*.json", "harness": "*/samples_*.jsonl"}.items():
        [log] = (folder / name).glob(pattern)
        of_log, of_table = gain(api, log), gain(api, folder / f"{name}.csv")
        print(f"{log.name}: (pivotal rows, gain) {of_log} from the log, {of_table} from the CSV")
        assert of_log == of_table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="an empty folder in which to leave the logs")
    options = parser.parse_args()
    with coin() as endpoint, rig.store(endpoint) as store:
        logs = (options.keep or store.folder).absolute()
        write_logs(logs, endpoint.url)
        with store.serve("--no-worker") as service:
            compare(service.api, logs)
