import csv
import io
import json
from collections import Counter

import pyarrow.parquet as pq
import pytest

from tests.support.eventful import AWKWARD, ODD, collect, fetch
from tests.support.service import eventually, select, start

CONTRACT = "task arm replication position state text answer correct reference budget finish_reason"
FORMATS = ("jsonl", "csv", "parquet")
OPEN_SNAPSHOTS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND xact_start IS NOT NULL AND pid <> pg_backend_pid()
      AND backend_type = 'client backend'
"""


@pytest.fixture
async def experiment(api, context, model):
    return await collect(api, context, model)


async def table(api, experiment, route, format="jsonl", **parameters):
    content = (await fetch(api, experiment, route, format=format, **parameters)).content
    if format == "parquet":
        return pq.read_table(io.BytesIO(content)).to_pylist()
    if format == "csv":
        return list(csv.DictReader(io.StringIO(content.decode(), newline="")))
    return [json.loads(line) for line in content.splitlines()]


async def test_samples_hold_every_planned_draw_with_its_original_text(api, experiment):
    samples = await table(api, experiment, "samples")
    draws = (await fetch(api, experiment, "completion")).json()["draws"]
    assert " ".join(samples[0]).startswith(CONTRACT)
    assert len(samples) == draws.pop("planned") == 12 * 2 * (3 + 3 + 1 + 1)
    assert Counter(sample["state"] for sample in samples) == Counter(draws)
    assert {sample["state"] for sample in samples} == {"banked", "exhausted", "failed", "skipped"}
    assert {sample["text"] for sample in samples} >= set(AWKWARD)
    exhausted = {name: samples[0][name] for name in CONTRACT.split()}
    assert list(exhausted.values()) == [
        "t0",
        "panel",
        0,
        0,
        "exhausted",
        None,
        None,
        None,
        "12",
        32768,
        "length",
    ]


async def test_no_csv_cell_can_run_as_a_formula(api, experiment):
    for route in ("samples", "attempts", "row-results"):
        cells = {cell.lstrip() for row in await table(api, experiment, route, "csv") for cell in row.values()}
        assert "'-three votes" in cells
        assert all(float(cell) < 0 for cell in cells if cell.startswith(("=", "+", "-", "@")))


async def test_attempts_hold_every_call(api, experiment, model):
    attempts = await table(api, experiment, "attempts")
    assert len(attempts) == len(model.requests)
    assert [(a["attempt"], a["budget"]) for a in attempts[:3]] == [(0, 4096), (1, 16384), (2, 32768)]
    assert attempts[0]["sent"]["temperature"] == 0.8
    assert ODD in {attempt["reasoning"] for attempt in attempts}
    for format in FORMATS:
        assert len(await table(api, experiment, "attempts", format)) == len(attempts)


@pytest.mark.parametrize("voting", ["majority", "plurality"])
async def test_row_results_average_to_the_reported_gain(api, experiment, voting):
    verifiers = (await fetch(api, experiment, "pivotal", voting=voting)).json()["verifiers"]
    rows = await table(api, experiment, "row-results", "parquet", voting=voting)
    assert len(rows) == 12 * 2 * len(verifiers)
    for verifier in verifiers:
        own = [row for row in rows if row["verifier"] == verifier["name"]]
        gains = [row["gain"] for row in own if row["pivotal"] and row["status"] == "complete"]
        assert sum(gains) / len(gains) == pytest.approx(verifier["pivotal"]["gain"])


async def outcome(api, experiment):
    samples = await table(api, experiment, "samples")
    return {
        # Only JSON Lines keeps NUL, and only a banked draw's import has a call to describe.
        "ballots": [
            sample
            | {
                "text": sample["text"]
                and sample["text"].replace("\x00", "\ufffd").replace("\ud83d", "\ufffd")
            }
            | ({} if sample["state"] == "banked" else {"budget": None, "finish_reason": None})
            for sample in samples
        ],
        "accounting": (await fetch(api, experiment, "accounting")).json()["verifiers"],
        "majority": (await fetch(api, experiment, "pivotal")).json()["verifiers"],
        "plurality": (await fetch(api, experiment, "pivotal", voting="plurality")).json()["verifiers"],
    }


@pytest.mark.parametrize("format", FORMATS)
async def test_an_export_imports_to_the_same_ballots_and_gains(api, experiment, format):
    exported = await fetch(api, experiment, "samples", format=format)
    assert exported.headers["content-disposition"] == f'attachment; filename="trial.samples.{format}"'
    options = {"name": "again", "filename": f"trial.samples.{format}", "k": 3}
    imported = await api.post("/experiments/import", params=options, content=exported.content)
    assert imported.status_code == 201, imported.text
    assert await outcome(api, imported.json()["id"]) == await outcome(api, experiment)


async def test_a_refusal_comes_before_the_stream(api):
    for route in ("samples", "attempts", "row-results", "bundle"):
        assert (await api.get(f"/experiments/99/{route}")).status_code == 404
    response = await api.get(f"/experiments/{await start(api)}/samples?format=xml")
    assert (response.status_code, "parquet" in response.json()["detail"]) == (422, True)


async def test_a_download_shows_one_moment_and_is_released_when_abandoned(api, database):
    experiment = await start(api, 50, replications=10)
    # More than the sockets can buffer, so the server must wait for the reader.
    await select(database, "UPDATE draws SET reason = repeat('x', 10000) RETURNING 1")

    async with api.stream("GET", f"/experiments/{experiment}/samples") as response:
        await select(database, "UPDATE draws SET state = 'failed' RETURNING 1")
        assert {json.loads(line)["state"] async for line in response.aiter_lines()} == {"pending"}

    async def snapshots_are(count):
        return await select(database, OPEN_SNAPSHOTS) == [(count,)]

    async with api.stream("GET", f"/experiments/{experiment}/samples"):
        await eventually(lambda: snapshots_are(1))
    await eventually(lambda: snapshots_are(0))
