"""Gated verifiers are called on close votes and on no others."""

import random
import re
from collections import Counter

import pytest

from tests.support.model import FINAL, prompt_of
from tests.support.service import completion_when, finished, load_sums, select, start

GATED = {"name": "gated", "model": "judge", "gate": "pivotal"}


def task_of(body):
    return int(re.search(r"is (\d+) \+", prompt_of(body))[1])


def is_close(answers):
    top, second, *_ = [n for _, n in Counter(filter(None, answers)).most_common()] + [0, 0]
    return abs(2 * answers.count("12") - len(answers)) == 1 or top - second <= 2


@pytest.mark.parametrize("added_later", [False, True])
async def test_the_gate_agrees_with_brute_force_and_the_gain_stays_exact(model, api, worker, added_later):
    chance = random.Random(11)
    panels = [chance.choices(["12", "5", "8", ""], [chance.random() * 9, 2, 1, 1], k=7) for _ in range(40)]
    left = [list(panel) for panel in panels]

    def answer(body):
        if body["model"] == "judge":
            return f"Answer: {12 if task_of(body) % 3 else 5}"
        return f"Answer: {ballot}" if (ballot := left[task_of(body)].pop()) else "No idea."

    model.answer_with(answer)
    verifiers = [{"name": "always", "model": "judge"}] + [GATED] * (not added_later)
    experiment = await start(api, 40, same_source=False, verifiers=verifiers)
    if added_later:
        await finished(api, experiment)
        await api.post(f"/experiments/{experiment}/verifiers", json=GATED)
    gated = (await finished(api, experiment))["arms"][2]

    close = sum(map(is_close, panels))
    assert 10 < close < 30
    assert (gated["usage"]["calls"], gated["banked"], gated["skipped"]) == (close, close, 40 - close)
    for voting in ("majority", "plurality"):
        result = await api.get(f"/experiments/{experiment}/pivotal", params={"voting": voting})
        always, gated = (
            (v["rows"], v["pivotal"]["gain"], v["overall"]["gain"]) for v in result.json()["verifiers"]
        )
        assert always == gated


async def test_an_incomplete_panel_skips_the_verifier_until_a_retry_completes_it(
    model, api, worker, database
):
    model.script(FINAL["filtered"], "Answer: 5")
    experiment = await start(api, k=3, same_source=False, verifiers=[GATED])
    await finished(api, experiment)
    verdicts = "SELECT state, reason FROM ballots WHERE arm = 'gated'"
    assert await select(database, verdicts) == [("skipped", "panel_incomplete")]

    await api.post(f"/experiments/{experiment}/retry")
    await finished(api, experiment)
    assert await select(database, verdicts) == [("banked", None)]
    assert len(model.requests) == 5


async def test_new_replications_are_gated_too(model, api, worker):
    experiment = await start(api, k=3, same_source=False, verifiers=[GATED])
    await finished(api, experiment)
    model.script("Answer: 5")
    await api.post(f"/experiments/{experiment}/replications", json={"total": 2})
    gated = (await finished(api, experiment))["arms"][1]
    assert (gated["skipped"], gated["banked"]) == (1, 1)


async def test_a_gate_does_not_wait_for_an_imported_draw_that_nobody_will_make(api, worker):
    samples = "task,arm,replication,text,state\nt0,panel,0,Answer: 12,banked\nt1,panel,0,,pending\n"
    query = {"name": "half", "filename": "half.csv", "k": 1, "dataset": await load_sums(api, 2)}
    experiment = (await api.post("/experiments/import", params=query, content=samples)).json()["id"]
    await api.post(f"/experiments/{experiment}/verifiers", json=GATED | {"endpoint": "local"})
    gated = (await completion_when(api, experiment, lambda c: c["state"] == "paused"))["arms"][1]
    assert (gated["banked"], gated["skipped"]) == (1, 1)
