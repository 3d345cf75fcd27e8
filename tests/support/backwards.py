"""Samples in which one verifier votes backwards, with gains that can be worked out by hand.

With k = 3, a pivotal row is worth 2/3. `weak` spoils six barely right panels and saves neither of two
barely wrong ones: −6 · (2/3) / 8 = −50.0 pp. `strong` saves those two: +16.7 pp.
"""

import json

TALLIES = [2] * 6 + [1] * 2 + [3] * 2
WEAK, STRONG = "−50.0", "+16.7"


def samples(*, weak="weak", prefix="t", preamble="", replications=1):
    lines = []
    for number, tally in enumerate(TALLIES):
        ballots = [("panel", position < tally) for position in range(3)] + [(weak, False), ("strong", True)]
        task = {"task": f"{prefix}{number}", "problem": f"{preamble}What is $3 \\cdot 4$?", "reference": "12"}
        for replication in range(replications):
            for arm, right in ballots:
                text = f"{preamble}So it is $\\boxed{{{12 if right else 7}}}$."
                lines.append(task | {"arm": arm, "replication": replication, "text": text})
    return "\n".join(map(json.dumps, lines)).encode()


async def imported(api, name="backwards", **options):
    query = {"name": name, "filename": "samples.jsonl", "k": 3}
    response = await api.post("/experiments/import", params=query, content=samples(**options))
    assert response.status_code == 201, response.text
    return response.json()["id"]
