"""A finished collection in which everything that an export must carry has happened."""

import itertools
import random

from tests.support.model import FINAL, RETRIED, Completion, prompt_of
from tests.support.service import finished, start, working

ODD = "NUL \x00, half a pair \ud83d, \u2028 é 🗳"
AWKWARD = [
    '=HYPERLINK("x") Answer: 12',
    "'=1+1\r\nAnswer: 12",
    '  @a;=b,"c"\r\\boxed{-\\frac{3}{4}}\t',
    "- Answer: -5",
    f"{ODD} Answer: 12",
]
REPLIES = [
    *AWKWARD,
    *["Answer: 12"] * 4,
    "Answer: 7",
    "I cannot say.",
    "",
    Completion("Answer: 7, or else", "length"),
    Completion("Answer: 12", message={"reasoning_content": ODD}),
    RETRIED["500"],
]
VERIFIERS = [
    {"name": "-three votes", "model": "strong", "votes": 3},
    {"name": "gated", "model": "strong", "gate": "pivotal"},
]


async def collect(api, context, model):
    replies = itertools.cycle(random.Random(0).sample(REPLIES * 7, len(REPLIES) * 7))

    def answer(body):
        task = prompt_of(body)
        if "What is 0 +" in task:
            return ""
        if "What is 1 +" in task:
            return "Answer: 12"
        if "What is 2 +" in task and body["model"] == "strong":
            return FINAL["filtered"]
        return next(replies)

    model.answer_with(answer)
    experiment = await start(api, 12, k=3, replications=2, verifiers=VERIFIERS)
    async with working(context):
        await finished(api, experiment)
    return experiment


async def fetch(api, experiment, route, **parameters):
    response = await api.get(f"/experiments/{experiment}/{route}", params=parameters)
    assert response.status_code == 200, response.text
    return response
