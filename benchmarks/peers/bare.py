"""The ceiling: an aiohttp loop that stores nothing. `bare.py URL TASKS_FILE DRAWS_PER_TASK IN_FLIGHT`"""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(url: str, tasks: str, repeats: int, in_flight: int) -> None:
    problems = iter([json.loads(line)["problem"] for line in tasks.splitlines()] * repeats)

    async def caller(session: aiohttp.ClientSession) -> None:
        for problem in problems:
            body = {"model": "engine", "messages": [{"role": "user", "content": problem}], "max_tokens": 4096}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                assert (await response.json())["choices"][0]["message"]["content"]

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(caller(session) for _ in range(in_flight)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], Path(sys.argv[2]).read_text(), int(sys.argv[3]), int(sys.argv[4])))
