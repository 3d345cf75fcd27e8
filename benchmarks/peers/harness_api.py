"""lm-evaluation-harness by its Python API, with no task around it. The arguments are `bare.py`'s."""

import json
import sys
from pathlib import Path

from lm_eval.api.instance import Instance
from lm_eval.models.openai_completions import LocalChatCompletion

url, tasks, repeats, in_flight = sys.argv[1:]
model = LocalChatCompletion(base_url=f"{url}/chat/completions", model="engine", num_concurrent=int(in_flight))
problems = [json.loads(line)["problem"] for line in Path(tasks).read_text().splitlines()] * int(repeats)
sampling = {"do_sample": True, "temperature": 0.8, "max_gen_toks": 4096}
requests = [
    Instance(
        "generate_until", {}, (model.apply_chat_template([{"role": "user", "content": text}]), sampling), n
    )
    for n, text in enumerate(problems)
]
assert all(model.generate_until(requests, disable_tqdm=True))
